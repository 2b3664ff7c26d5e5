"""Generating a data set."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ridgelab.core.devices import ACCELERATOR_BATCH_SIZE, choose_device, get_batch_size
from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.parallel import connect_scheduler, run_jobs
from ridgelab.core.progress import track_progress
from ridgelab.core.registry import ComponentChoice, get_component_name, is_plugin_path
from ridgelab.core.units import PPI
from ridgelab.datasets.finger_sources import (
    EXEMPLAR,
    PATTERN_FREQUENCIES,
    FingerSource,
    list_new_fingers,
    list_subject_fingers,
    read_exemplar_fingers,
)
from ridgelab.datasets.generation_config import GenerationConfig, SampleRequest, compute_provenance
from ridgelab.datasets.samples import Sample, to_file_name
from ridgelab.datasets.splits import SplitPlan, create_split_plan
from ridgelab.datasets.style_selection import select_styles
from ridgelab.formats.dataset import DatasetWriter, get_image_path
from ridgelab.formats.fingers import assign_fingers
from ridgelab.formats.hashing import hash_table
from ridgelab.formats.manifest import read_manifest
from ridgelab.formats.manifest_columns import PATH_COLUMNS
from ridgelab.formats.targets import DEFAULT_STORED_TARGETS, OPTIONAL_TARGETS, parse_targets
from ridgelab.synthesis.factors import QUALITIES, parse_factors
from ridgelab.synthesis.finger.patterns import FINGER_POSITIONS
from ridgelab.synthesis.impression import FACTOR_NAMES
from ridgelab.synthesis.render import REFERENCE_STYLE
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers.registry import Renderer
from ridgelab.synthesis.renderers.weights import load_denoiser
from ridgelab.synthesis.styles.bank import StyleBank, load_user_bank
from ridgelab.synthesis.styles.bank_building import embed_images

MAX_IMAGE_COUNT = 2_000_000
DEFAULT_FINGER_COUNT = 5


def generate(
    out: str | Path,
    *,
    fingers: int | None = None,
    subject_count: int | None = None,
    pattern_frequencies: str = "natural",
    exemplars: str | Path | None = None,
    styles: str | Iterable[str] | None = None,
    reference: str | Path | None = None,
    impressions: int = 1,
    quality: str = "mixed",
    method: ComponentChoice[Renderer] = "diffusion",
    backgrounds: str = "style",
    seed: int = 0,
    output_ppi: int = PPI,
    ppi: float | None = None,
    reference_ppi: float | None = None,
    light_ridges: bool | None = None,
    reference_light_ridges: bool | None = None,
    bank: str | Path | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    contact_area: float = 1.0,
    image_mode: str | None = None,
    factors: Mapping[str, Any] | None = None,
    targets: str | Iterable[str] = DEFAULT_STORED_TARGETS,
    split_percentages: str | Sequence[float] | None = None,
    held_out_surfaces: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Write a data set to the directory `out`, or finish or extend one there, and return its manifest.

    It holds an exemplar of each finger, and `impressions` in each of `styles`: "all", "sensors", "none", or names in a
    list or joined by ";". The fingers are `fingers` new ones, by default five; or the ten of each of `subject_count`
    subjects; or those of `exemplars`. The `pattern_frequencies` of `fingers` are "natural" or "equal".

    A larger `fingers`, `subject_count` or `impressions` extends a data set; any other difference is refused.

    `factors` sets those of `simulate_contact` and `render` to a value or a (low, high) range, but not for exemplars.
    `targets` are the dense ones to store: "orientation_field", "ridge_period_map", "ridge_skeleton" and
    "correspondence_map", or "all" or "none". `split_percentages`, such as "80/10/10", divides the subjects into train,
    validation and test; `held_out_surfaces` are then rendered only for the last.

    `exemplars` and `reference` are an image, a directory or a manifest; `ppi` and `light_ridges` state their resolution
    and polarity, and the `reference_` parameters those of the references alone. `scheduler` is the address of a Dask
    scheduler. The other parameters are those of `render`. Nothing is written until all of them are validated.

    >>> manifest = rl.generate("latents", fingers=1, styles="glass + black powder", method="simulation")
    >>> manifest["kind"].tolist()
    ['rolled', 'latent']
    """
    bank, weights = (Path(path).expanduser().resolve() if path else None for path in (bank, weights))
    method = Path(str(method)).expanduser().resolve() if is_plugin_path(method) else method  # for the workers
    factor_choices = parse_factors(factors or {})
    if (
        image_mode
        and factor_choices.setdefault("image_mode", parse_factors({"image_mode": image_mode})["image_mode"])
        != image_mode
    ):
        raise RidgelabError(f"{image_mode=} contradicts the factor image_mode {factor_choices['image_mode']!r}")
    options = RenderOptions(method, backgrounds, contact_area, weights, device, None, output_ppi, factor_choices)
    stored_targets = tuple(name for name in parse_targets(targets) if name in OPTIONAL_TARGETS)
    if quality not in (*QUALITIES, "mixed"):
        raise create_unknown_name_error("quality", quality, (*QUALITIES, "mixed"))
    choices = {"fingers": fingers, "subject_count": subject_count, "exemplars": exemplars}
    if len(provided := [name for name, value in choices.items() if value is not None]) > 1:
        raise RidgelabError(f"give {provided[0]} or {provided[1]}, not both")
    if pattern_frequencies not in PATTERN_FREQUENCIES:
        raise create_unknown_name_error("pattern_frequencies", pattern_frequencies, PATTERN_FREQUENCIES)
    if pattern_frequencies != "natural" and provided not in ([], ["fingers"]):
        raise RidgelabError(f"{pattern_frequencies=} applies to fingers, not to {provided[0]}")
    prints = references = None
    finger_count = DEFAULT_FINGER_COUNT if fingers is None else fingers
    if subject_count is not None:
        finger_count = subject_count * len(FINGER_POSITIONS)
    if exemplars is not None:
        prints = assign_fingers(read_manifest(exemplars, ppi=ppi, light_ridges=light_ridges), exemplars)
        finger_count = prints["finger"].nunique()
    if reference is not None:
        references = read_manifest(
            reference,
            ppi=ppi if reference_ppi is None else reference_ppi,
            light_ridges=light_ridges if reference_light_ridges is None else reference_light_ridges,
        ).assign(style=REFERENCE_STYLE)
    is_exemplars_only = isinstance(styles, str) and styles.strip().casefold() == "none"
    if is_exemplars_only and references is not None:
        raise RidgelabError("styles 'none' renders only exemplars, so reference would be unused")
    prompts = {} if is_exemplars_only else select_styles(styles, load_user_bank(bank), references is not None, options)
    splits = create_split_plan(split_percentages, held_out_surfaces, prompts)
    if min(finger_count, impressions) < 1 or finger_count * (len(prompts) * impressions + 1) > MAX_IMAGE_COUNT:
        raise RidgelabError(f"fingers={finger_count}, {impressions=}: a data set holds 1 to {MAX_IMAGE_COUNT} images")

    parameters = {
        "exemplars": None if prints is None else hash_table(prints, PATH_COLUMNS),
        "reference": None if references is None else hash_table(references, PATH_COLUMNS),
        **{"fingers": finger_count, "styles": list(prompts), "impressions": impressions, "quality": quality},
        **{"method": get_component_name(options.renderer), "backgrounds": backgrounds, "seed": seed},
        **{"contact_area": contact_area, "ppi": ppi, "output_ppi": output_ppi},
        **{"subject_count": subject_count, "pattern_frequencies": pattern_frequencies},
        "factors": {name: list(value) if isinstance(value, tuple) else value for name, value in factor_choices.items()},
        **{"targets": list(stored_targets), "split_percentages": splits.percentages and list(splits.percentages)},
        "held_out_styles": sorted(splits.held_out_styles),
    }
    provenance = compute_provenance(options, bank)
    hashes = {name: digest for name, digest in provenance.items() if name != "package"}
    with DatasetWriter(
        Path(out), {"parameters": parameters, "package": provenance["package"], "weights": hashes}, FACTOR_NAMES
    ) as writer:
        writer.load_finished_rows()
        local_device = choose_device(None if scheduler else device)  # the workers' device need not be on this machine
        load_denoiser(weights, local_device)
        if scheduler:
            connect_scheduler(scheduler).close()
        reference_bank = StyleBank(() if references is None else embed_images(references, local_device))
        config = GenerationConfig(prompts, quality, seed, options, bank, reference_bank, provenance, stored_targets)
        if prints is not None:
            sources = read_exemplar_fingers(prints, seed, scheduler, splits)
            list_sources: Callable[[], Iterable[FingerSource]] = sources.__iter__
        elif subject_count:
            list_sources = partial(list_subject_fingers, subject_count, seed, splits)
        else:
            list_sources = partial(list_new_fingers, finger_count, seed, pattern_frequencies, splits)
        image_count = sum(
            max(1, len(source.rows)) + impressions * len(splits.list_styles(prompts, source.split))
            for source in list_sources()
        )
        batch_size = ACCELERATOR_BATCH_SIZE if scheduler else get_batch_size(local_device)
        batches = itertools.batched(
            _list_requests(list_sources(), prompts, impressions, splits), batch_size, strict=False
        )
        _write_samples(writer, config, batches, image_count, scheduler)
    return read_manifest(out)


def _write_samples(
    writer: DatasetWriter,
    config: GenerationConfig,
    batches: Iterable[tuple[SampleRequest, ...]],
    image_count: int,
    scheduler: str | None,
) -> None:
    def is_missing(sample: SampleRequest | Sample) -> bool:
        return get_image_path(sample.name) not in writer.rows

    # An interrupted batch is rendered whole again, as a device may round another batch differently.
    jobs = (partial(config.create_samples, batch) for batch in batches if any(map(is_missing, batch)))
    # Only this process writes, while the workers go on rendering: a lost worker can leave no file behind.
    with contextlib.closing(run_jobs(jobs, scheduler, 1)) as results:
        samples = filter(is_missing, itertools.chain.from_iterable(results))
        for sample in track_progress(samples, "Generating", image_count, initial=len(writer.rows), unit="image"):
            writer.add_sample(sample.name, sample.row, sample.files)
    writer.mark_complete()


def _list_requests(
    sources: Iterable[FingerSource], styles: Iterable[str], impression_count: int, splits: SplitPlan
) -> Iterator[SampleRequest]:
    """An exemplar comes one finger early, so that no thread waits while another creates the finger."""
    for source, next_source in itertools.pairwise(itertools.chain([None], sources, [None])):
        if next_source:
            yield from (SampleRequest(next_source, label) for label in next_source.rows or [EXEMPLAR])
        if source:
            for style, number in itertools.product(
                splits.list_styles(styles, source.split), range(1, impression_count + 1)
            ):
                yield SampleRequest(source, f"{to_file_name(style)}-{number}", style, number)
