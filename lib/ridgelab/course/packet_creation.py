"""Writing a class's directory: the key, which contains everything, and the packet, which is copied from it."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ridgelab.core.errors import RidgelabError
from ridgelab.core.output_directory import OutputDirectory, OutputRecord, create_legacy_record
from ridgelab.core.parallel import run_in_threads
from ridgelab.core.progress import track_progress
from ridgelab.core.seeds import create_rng
from ridgelab.core.validation import validate_values
from ridgelab.course.cases import Case, create_case
from ridgelab.course.difficulty import DIFFICULTY_MINIMUMS
from ridgelab.course.key import KEY_FILE, Key
from ridgelab.course.packet import NOTEBOOK_PATH, PACKET_FILE, Packet, get_answers_directory, get_image_name
from ridgelab.course.pages import render_template
from ridgelab.course.settings import NON_MATED_KINDS, Difficulty, NonMatedKind, Settings, split_names
from ridgelab.course.terms import IMAGE_SIZES, NO_VALUE, NOTICE, Kind, Scale
from ridgelab.datasets.style_selection import select_styles
from ridgelab.formats.images import encode_png
from ridgelab.formats.tables import format_csv
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.styles.bank import StyleBank
from ridgelab.synthesis.styles.prompts import Prompt

KEY_COMMAND, PACKET_COMMAND = "examiner_training (key)", "examiner_training (packet)"
KEY_TABLE, KEY_PAGE, PACKET_PAGE = "key.csv", "key.html", "packet.html"
MAX_FINGER_COUNT = 16  # attempts before a case fails
FINGERS_PER_DIFFICULTY = 4  # attempts before a mixed packet falls back to the next harder difficulty


def create_packet(
    output_directory: str | Path,
    *,
    cases: int = 12,
    styles: str | Sequence[str] = "all",
    difficulty: Difficulty = "mixed",
    mates: float = 0.5,
    others: str | Sequence[NonMatedKind] = NON_MATED_KINDS,
    shared_minutiae: int = 12,
    scale: Scale = 3,
    seed: int | None = None,
) -> Key:
    """Write a practice packet for latent print examiners, and its answer key.

    Give trainees the subdirectory `packet` and nothing else. `key` contains the ground truth, and `packet-answers`
    takes the files that trainees hand in, for `grade_answers`. An existing key is never replaced: a second call with
    the same arguments restores missing files of the packet and returns that key.

    Args:
        output_directory: The parent of `packet`, `key` and `packet-answers`.
        cases: The number of cases, from 1 to 500. Each is a latent and a rolled exemplar.
        styles: "all", or latent styles such as "glass + black powder", in a list or separated by semicolons.
        difficulty: "easy", "moderate", "hard" or "mixed". It is measured on each rendered latent.
        mates: The fraction of cases in which one finger made both prints, from 0 to 1.
        others: The kinds that the remaining cases cycle through: "close non-match", "unrelated" and "no value".
        shared_minutiae: The number of minutiae that a close non-match shares with the latent, from 4 to 30.
        scale: The number of conclusions that a trainee chooses from, 3 or 5.
        seed: None samples a secret seed. Anyone who knows the seed and the other arguments can reproduce the key.

    Returns:
        The key. `key.to_table()` lists the cases, `key.render_examples()` shows one case of each kind in a notebook,
        and `key.settings.seed` is the seed that was used.

    Raises:
        RidgelabError: An argument is invalid, a style is too faint for `difficulty`, or `output_directory` contains a
            packet that was created with other arguments.

    Examples:
        >>> key = rl.create_packet("class", cases=1, mates=1, difficulty="easy")
        >>> key.to_table()["right_answer"].tolist()
        ['identification']
    """
    arguments = locals()
    settings = validate_values(Settings, {name: arguments[name] for name in Settings.model_fields})
    directory = Path(output_directory).expanduser()
    packet_directory, key_directory = directory / "packet", directory / "key"
    key_path = key_directory / KEY_FILE
    with OutputDirectory(key_directory, KEY_COMMAND, settings.model_dump(exclude={"seed"})) as output:
        if not key_path.exists():
            key_names = [KEY_TABLE, KEY_PAGE, *_list_image_names(settings.cases)]
            for path in (packet_directory, *(key_directory / name for name in key_names)):
                if path.exists():
                    raise RidgelabError(
                        f"{path}: exists without its key, {key_path}; restore the key or use another output directory"
                    )
            if settings.seed is None:
                settings.seed = secrets.randbits(48)
            _write_key(output, settings)
        key = Key.read(key_path)
        _require_same_settings(directory, key.settings, settings)
        _write_packet(packet_directory, key.packet, key_directory)
    get_answers_directory(packet_directory).mkdir(exist_ok=True)
    return key


def assign_case_types(settings: Settings, seed: int) -> list[tuple[Kind, str]]:
    """Each case's kind and difficulty, shuffled. The difficulties are balanced within each kind."""
    rng, mate_count = create_rng(seed, "deal"), int(settings.cases * settings.mates + 0.5)
    kinds: list[Kind] = ["mate" for _ in range(mate_count)]
    kinds += sorted(settings.others[index % len(settings.others)] for index in range(settings.cases - mate_count))
    is_mixed = settings.difficulty == "mixed"
    difficulties = rng.permutation(list(DIFFICULTY_MINIMUMS)).tolist() if is_mixed else [settings.difficulty]
    case_types = [
        (kind, kind if kind == NO_VALUE else difficulties[index % len(difficulties)])
        for index, kind in enumerate(kinds)
    ]
    return [case_types[index] for index in rng.permutation(len(case_types))]


def create_cases(settings: Settings) -> Iterator[Case]:
    seed, styles = settings.seed or 0, _select_latent_styles(settings.styles)
    styles = [styles[index] for index in create_rng(seed, "styles").permutation(len(styles))]
    jobs = []
    for index, (kind, difficulty) in enumerate(assign_case_types(settings, seed)):
        first_index, rng = index % len(styles), create_rng(seed, "case", index)
        attempts = _list_attempts(settings, styles[first_index:] + styles[:first_index], difficulty)
        jobs.append(partial(create_case, kind, attempts, settings.shared_minutiae, rng))
    yield from track_progress(run_in_threads(jobs), "Cases", len(jobs), unit="case")


def _list_attempts(settings: Settings, styles: list[Prompt], difficulty: str) -> list[tuple[Prompt, str]]:
    """The style and difficulty to try with each finger, for a case that was assigned `styles[0]` and `difficulty`.

    Only what `settings` does not fix may change: the style under "all", or else the difficulty under "mixed".
    """
    if any(name.strip().casefold() == "all" for name in split_names(settings.styles)):
        return [(styles[index // 2 % len(styles)], difficulty) for index in range(MAX_FINGER_COUNT)]
    names = list(DIFFICULTY_MINIMUMS)
    names = names[names.index(difficulty) :] if settings.difficulty == "mixed" and difficulty in names else [difficulty]
    easier_attempts = [(styles[0], name) for name in names[:-1] for _ in range(FINGERS_PER_DIFFICULTY)]
    return easier_attempts + [(styles[0], names[-1])] * MAX_FINGER_COUNT


def _select_latent_styles(names: str | list[str]) -> list[Prompt]:
    styles = select_styles(names, StyleBank(), False, RenderOptions())
    if sensors := [name for name, prompt in styles.items() if prompt.sensor]:
        raise RidgelabError(f"{sensors[0]!r} is a sensor, and a case needs a latent style: a surface + a technique")
    return list(styles.values())


def _require_same_settings(directory: Path, stored: Settings, requested: Settings) -> None:
    for name, value in requested:
        if value is not None and value != getattr(stored, name):
            raise RidgelabError(
                f"{directory}: contains a packet made with {name} = {getattr(stored, name)!r}; for a new packet use "
                "another output directory, and to grade this one use its settings or `ridgelab grade`"
            )


def _write_key(output: OutputDirectory, settings: Settings) -> None:
    digest, truths = hashlib.sha256(bytes([settings.scale])), []
    for case_number, case in enumerate(create_cases(settings), 1):
        for side, impression in zip(IMAGE_SIZES, (case.latent, case.exemplar), strict=True):
            png = encode_png(impression.image, text={"Description": NOTICE})
            output.stage_file(get_image_name(case_number, side), png)
            digest.update(impression.image.tobytes())
        truths.append(case.truth)
    packet = Packet(id=digest.hexdigest()[:16], scale=settings.scale, styles=[truth.style for truth in truths])
    key = Key(settings=settings, packet=packet, cases=truths)
    output.stage_file(KEY_TABLE, format_csv(key.to_table()))
    output.stage_file(KEY_PAGE, render_template("key.html", key=key, get_url=get_image_name))
    output.stage_file(KEY_FILE, key.model_dump_json())
    output.commit()


def _write_packet(directory: Path, packet: Packet, key_directory: Path) -> None:
    """Write the missing files. No argument contains ground truth or the seed, so the output record cannot leak them.

    The images are copied in one pass, as modification times would reveal which cases took longer to create.
    """
    with OutputDirectory(directory, PACKET_COMMAND, {"packet": packet.id}, _read_legacy_packet_record) as output:
        output.require_same_inputs()
        for name in _list_image_names(len(packet.styles)):
            if not (directory / name).exists():
                output.stage_file(name, (key_directory / name).read_bytes())
        page = render_template("packet.html", packet=packet, get_url=get_image_name)
        for name, content in ((PACKET_PAGE, page), (PACKET_FILE, packet.model_dump_json())):
            if not (directory / name).exists():
                output.stage_file(name, content)
        # A copy from 0.1.0 imports internal modules, and can contain a trainee's work as widget state.
        if output.is_writable(NOTEBOOK_PATH.name):
            output.stage_file(NOTEBOOK_PATH.name, NOTEBOOK_PATH.read_bytes())
        output.commit(keep_previous_files=True)


def _read_legacy_packet_record(directory: Path) -> OutputRecord | None:
    if not (directory / PACKET_FILE).is_file():
        return None
    packet = Packet.open(directory)
    names = [PACKET_FILE, PACKET_PAGE, NOTEBOOK_PATH.name, *_list_image_names(len(packet.styles))]
    return create_legacy_record(directory, PACKET_COMMAND, names, packet=packet.id)


def _list_image_names(case_count: int) -> list[str]:
    return [get_image_name(index + 1, side) for index in range(case_count) for side in IMAGE_SIZES]
