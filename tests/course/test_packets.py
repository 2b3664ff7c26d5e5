import json
import re
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ridgelab as rl
from ridgelab.cli import main
from ridgelab.core.errors import RidgelabError
from ridgelab.core.output_directory import OutputDirectory
from ridgelab.course import cases as case_module
from ridgelab.course import packet_creation
from ridgelab.course.difficulty import classify_difficulty, select_visible_minutiae
from ridgelab.course.key import Key
from ridgelab.course.packet import NOTEBOOK_PATH, get_image_name
from ridgelab.course.packet_creation import assign_case_types, create_packet
from ridgelab.course.settings import Settings
from ridgelab.image_processing.filters import filter_ridge_band, sample_at_points, to_unit_range
from ridgelab.synthesis.finger.close_non_match import create_close_non_match
from ridgelab.synthesis.finger.new_fingers import sample_finger_specification, synthesize_finger

RECORD = str(Path(".ridgelab", "record.json"))


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_close_non_match_shares_only_the_cluster():
    specification, rng = sample_finger_specification("left loop", 3)
    finger = synthesize_finger(specification, rng)
    minutiae = finger.minutiae
    distance = np.hypot(minutiae["x"] - 400, minutiae["y"] - 420)
    cluster = minutiae["id"][distance.argsort()[:10]].to_numpy()
    non_match = create_close_non_match(finger, specification, cluster, rng)
    assert non_match.pattern == finger.pattern and np.array_equal(non_match.cores, finger.cores)
    assert np.isin(cluster, non_match.minutiae["id"]).sum() >= 8
    assert minutiae["id"][distance > 130].isin(non_match.minutiae["id"]).mean() < 0.25
    y, x = np.mgrid[:750, :800]
    near_mask, far_mask = (
        np.hypot(x - 400, y - 420) < 25,
        (np.hypot(x - 400, y - 420) > 130) & finger.mask & non_match.mask,
    )
    assert np.corrcoef(finger.ridges[near_mask], non_match.ridges[near_mask])[0, 1] > 0.8
    assert abs(np.corrcoef(finger.ridges[far_mask], non_match.ridges[far_mask])[0, 1]) < 0.3


def test_close_non_match_scores_above_unrelated_fingers(original_directory, case_numbers):
    def get_path(kind, side):
        return original_directory / "packet" / get_image_name(case_numbers[kind], side)

    probe = rl.extract_minutiae(get_path("close non-match", "latent"))
    scores = {kind: rl.match(probe, get_path(kind, "exemplar")) for kind in case_numbers}
    assert scores.pop("close non-match") > 1.5 * np.mean(list(scores.values()))


def test_key_lists_cases_and_embeds_examples(key):
    table = key.to_table()
    assert table["case"].tolist() == [1, 2, 3, 4]
    assert dict(zip(table["kind"], table["right_answer"], strict=True)) == {
        "mate": "identification",
        "close non-match": "exclusion",
        "unrelated": "exclusion",
        "no value": "no value",
    }
    assert key.render_examples().data.count("data:image/jpeg") == 2 * 4


def test_ground_truth_agrees_with_images(original_directory, key, case_numbers):
    for truth in key.cases:
        assert classify_difficulty(truth.clear_area, truth.to_row()["visible_minutiae"]) == truth.difficulty
    mate, close, unrelated = (key.cases[case_numbers[kind] - 1] for kind in ("mate", "close non-match", "unrelated"))
    assert len(mate.correspondences) >= 10 and len(close.correspondences) >= 9 and not mate.differences
    assert not {feature.id for feature in unrelated.latent} & {feature.id for feature in unrelated.exemplar}
    visible_points = np.array([(feature.x, feature.y) for feature in close.latent if feature.visible])
    latent_differences = [difference for difference in close.differences if difference.only_in == "latent"]
    assert len(latent_differences) >= 3
    for difference in latent_differences:
        assert np.linalg.norm(visible_points - difference.latent, axis=1).min() < 0.3
        assert (
            min(
                np.hypot(feature.x - difference.exemplar[0], feature.y - difference.exemplar[1])
                for feature in close.exemplar
            )
            > 8
        )

    # Around corresponding minutiae the images show the same ridges, after rotation.
    pairs = np.array([[complex(feature.x, feature.y) for feature in pair] for pair in mate.correspondences]).T
    rotation = np.exp(1j * np.angle(np.vdot(*(pairs - pairs.mean(1, keepdims=True)))))
    offsets = (np.arange(-8, 9)[:, None] + 1j * np.arange(-8, 9)).ravel()
    patches = []
    for side, points in (("latent", pairs[0, :, None] + offsets), ("exemplar", pairs[1, :, None] + rotation * offsets)):
        band = filter_ridge_band(
            to_unit_range(
                rl.read_print(original_directory / "packet" / get_image_name(case_numbers["mate"], side)).image
            )
        )
        patches.append(sample_at_points(band, points.ravel().view(float).reshape(-1, 2)).reshape(len(points), -1))
    assert np.median([abs(np.corrcoef(*pair)[0, 1]) for pair in zip(*patches, strict=True)]) > 0.5


def test_packet_is_reproducible_and_does_not_reveal_kind_or_seed(tmp_path):
    def create_files(name, **settings):
        settings |= {"cases": 1, "styles": "glass + black powder", "difficulty": "easy", "seed": 123456789012}
        packet_id = create_packet(tmp_path / name, **settings).packet.id
        files = read_files(tmp_path / name / "packet")
        assert json.loads(files.pop(RECORD))["inputs"] == {"packet": packet_id}
        assert not any(b"123456789" in content for content in read_files(tmp_path / name / "packet").values())
        return {name: re.sub(f"{packet_id}|{packet_id[:6]}".encode(), b"", content) for name, content in files.items()}

    mate, unrelated = create_files("mate", mates=1), create_files("unrelated", mates=0, others=["unrelated"])
    close, close_again = (create_files(name, mates=0, others=["close non-match"]) for name in ("close", "again"))
    assert close == close_again and mate.keys() == unrelated.keys() == close.keys()
    assert {name for name in mate if mate[name] != unrelated[name]} == {"pictures/001-exemplar.png"}
    # The latent is sampled again if no close non-match is found for it.
    differing_names = {name for name in mate if mate[name] != close[name]}
    assert differing_names - {"pictures/001-latent.png"} == {"pictures/001-exemplar.png"}


def test_images_of_all_kinds_have_same_size_and_metadata(original_directory):
    for side in ("latent", "exemplar"):
        images = [Image.open(path) for path in original_directory.glob(f"packet/pictures/*-{side}.png")]
        assert len(images) == 4 and len({(image.size, str(image.info)) for image in images}) == 1
        assert "pores and ridge edges must not be compared" in images[0].info["Description"]


@given(st.integers(1, 60), st.floats(0, 1), st.integers(0, 2**40))
def test_case_types_have_mate_fraction_and_balanced_difficulty(cases, mates, seed):
    case_types = assign_case_types(Settings(cases=cases, mates=mates), seed)
    assert len(case_types) == cases and abs(Counter(kind for kind, _ in case_types)["mate"] - cases * mates) <= 0.5
    for kind in ("mate", "close non-match", "unrelated"):
        assert np.ptp([case_types.count((kind, difficulty)) for difficulty in ("easy", "moderate", "hard")]) <= 1


def test_case_index_is_independent_of_kind():
    mates = [[kind == "mate" for kind, _ in assign_case_types(Settings(), seed)] for seed in range(400)]
    assert np.mean(mates, 0) == pytest.approx(0.5, abs=0.1)


def test_existing_key_is_kept_and_restores_its_packet(directory, key):
    before = read_files(directory)
    with pytest.raises(RidgelabError, match="made with cases = 4"):
        create_packet(directory)
    shutil.rmtree(directory / "packet")
    create_packet(directory, **key.settings.model_dump(exclude={"seed"}))
    assert read_files(directory) == before
    shutil.rmtree(directory / "key")
    with pytest.raises(RidgelabError, match="without its key"):
        create_packet(directory, **key.settings.model_dump())


@pytest.mark.parametrize(
    "name, value", [("mates", 50), ("cases", 0), ("cases", 501), ("scale", 4), ("others", "twin"), ("others", "")]
)
def test_invalid_setting_is_named_before_any_file_is_written(tmp_path, name, value):
    with pytest.raises(RidgelabError, match=f"^parameter {name} = .*$"):
        create_packet(tmp_path / "class", **{name: value})
    assert not any(tmp_path.iterdir())


def test_sensor_style_is_rejected(tmp_path):
    with pytest.raises(RidgelabError, match="is a sensor"):
        create_packet(tmp_path, styles="CrossMatch")


def test_notebook_creates_packet_with_secret_seed(tmp_path):
    options = ["-p", "cases", "1", "-p", "scale", "5", "-p", "others", "No value; unrelated"]
    assert CliRunner().invoke(main, ["run", "examiner_training", "--out", str(tmp_path), *options]).exit_code == 0
    key = Key.read(tmp_path / "examiner_training" / "key" / "key.json")
    assert key.settings.seed > 10**6 and key.packet.scale == 5
    output_html = nbformat.read(tmp_path / "07_examiner_training.ipynb", 4).cells[-1].outputs[0].data["text/html"]
    assert "Nothing to grade yet" in output_html


def test_faded_smudged_crowded_and_edge_minutiae_are_not_visible():
    x = np.arange(400)
    image = np.tile(128 + np.where(x < 320, 80, 15) * np.cos(x * 2 * np.pi / 9), (200, 1)).astype(np.uint8)
    clarity = np.ones(image.shape, np.float32)
    clarity[:, 190:210] = 0.3
    points = {"plain": (100, 100), "edge": (100, 6), "smudge": (212, 100), "faded": (360, 100)}
    minutiae = pd.DataFrame(points | {"crowded": (50, 50), "crowding": (52, 52)}, index=["x", "y"]).T
    latent = SimpleNamespace(image=image, mask=clarity > 0, clarity=clarity, minutiae=minutiae)
    assert list(select_visible_minutiae(latent).index) == ["plain"]
    latent.image = image // 8 + 112
    assert select_visible_minutiae(latent).empty


def test_incomplete_key_is_never_replaced(directory, key):
    shutil.rmtree(directory / "packet")
    (directory / "key" / "key.json").unlink()
    before = read_files(directory)
    with pytest.raises(RidgelabError, match=r"key\.csv: exists without its key"):
        create_packet(directory, **key.settings.model_dump())
    assert read_files(directory) == before


def test_concurrent_run_is_refused_and_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    with (
        OutputDirectory(tmp_path / "key", packet_creation.KEY_COMMAND, {}),
        pytest.raises(RidgelabError, match="another run"),
    ):
        create_packet(tmp_path)

    def interrupt_after_first_case(settings):
        impression = SimpleNamespace(image=np.zeros((8, 8), np.uint8))
        yield SimpleNamespace(latent=impression, exemplar=impression, truth=None)
        raise KeyboardInterrupt

    monkeypatch.setattr(packet_creation, "create_cases", interrupt_after_first_case)
    with pytest.raises(KeyboardInterrupt):
        create_packet(tmp_path)
    assert not read_files(tmp_path)


def test_packet_of_0_1_0_is_adopted_and_packet_of_other_key_is_refused(directory, release_directory, key):
    expected = read_files(release_directory) | {str(Path("packet", NOTEBOOK_PATH.name)): NOTEBOOK_PATH.read_bytes()}
    (release_directory / "packet" / NOTEBOOK_PATH.name).write_text("saved with a trainee's widget state")
    (release_directory / "packet" / "pictures" / "002-latent.png").unlink()
    create_packet(release_directory, **Key.read(release_directory / "key" / "key.json").settings.model_dump())
    actual = read_files(release_directory)
    assert actual.pop(str(Path("packet", RECORD))) and actual == expected
    shutil.copytree(release_directory / "packet", directory / "packet", dirs_exist_ok=True)
    with pytest.raises(RidgelabError, match="was written with packet="):
        create_packet(directory, **key.settings.model_dump())


def test_faint_named_style_gets_harder_case_or_is_refused_by_name(monkeypatch):
    def render_latent(finger, prompt, **_):
        area = 40 if prompt.surface == "newspaper" else 130
        return SimpleNamespace(style=prompt.surface, further_prints=(), area=area)

    # Exhausting the attempts with the real renderer is too slow.
    for name, replacement in {
        "synthesize_finger": lambda *_: None,
        "render": render_latent,
        "measure_clear_area": lambda latent: latent.area,
        "select_visible_minutiae": lambda _: range(30),
        "_assemble_case": lambda kind, difficulty, latent, *_: (latent.impression.style, difficulty),
    }.items():
        monkeypatch.setattr(case_module, name, replacement)
    monkeypatch.setattr(packet_creation, "assign_case_types", lambda *_: [("mate", "easy")] * 2)
    settings = Settings(styles="glass + black powder; newspaper + ninhydrin", seed=1)
    assert sorted(packet_creation.create_cases(settings)) == [("glass", "easy"), ("newspaper", "hard")]
    with pytest.raises(RidgelabError, match=r"^newspaper \+ ninhydrin: gave no easy case"):
        list(packet_creation.create_cases(settings.model_copy(update={"difficulty": "easy"})))
