"""The fingers of a data set: new ones, or those in the user's prints."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from ridgelab.analysis.print_detection import find_prints
from ridgelab.analysis.reading import read_row
from ridgelab.core.errors import RidgelabError
from ridgelab.core.parallel import MAX_THREAD_COUNT, cache_results, run_jobs
from ridgelab.core.prints import Print
from ridgelab.core.progress import track_progress
from ridgelab.core.seeds import derive_seed
from ridgelab.datasets.samples import to_file_name
from ridgelab.datasets.splits import SplitPlan
from ridgelab.formats.manifest import create_unique_stems, report_skipped_inputs
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.from_print import finger_from_print
from ridgelab.synthesis.finger.new_fingers import new_finger
from ridgelab.synthesis.finger.patterns import FINGER_POSITIONS, PATTERNS
from ridgelab.synthesis.finger.subjects import create_subject_finger

EXEMPLAR = "exemplar"
PATTERN_FREQUENCIES = ("natural", "equal")
Row = dict[str, Any]


@dataclass(frozen=True)
class FingerSource:
    """How to create a finger, in whichever process needs it. `rows` are the user's own prints of it, by label."""

    name: str
    quality_offset: int  # where the cycle of mixed qualities starts
    pattern: str | None = None
    seed: int = 0  # the subject's, if `finger_position` is set
    finger_position: int | None = None
    rows: dict[str, Row] = field(default_factory=dict, compare=False)
    slap_index: int | None = None  # from the left, where the prints show several fingers
    is_known: bool = True  # whether the input said which prints share a finger
    split: str = ""
    run_id: str = ""  # part of the cache key, as a file may have changed since its finger was last created

    @property
    def finger(self) -> Finger:
        return _create_finger(self)

    def read_print(self, label: str) -> Print:
        scan = read_row(self.rows[label])
        return scan if self.slap_index is None else find_prints(scan)[self.slap_index]


@cache_results(MAX_THREAD_COUNT + 2)
def _create_finger(source: FingerSource) -> Finger:
    if source.finger_position:
        return create_subject_finger(source.seed, source.finger_position)
    if not source.rows:
        return new_finger(source.pattern, source.seed)
    identity = source.rows[EXEMPLAR].get("identity") or "real"
    return replace(finger_from_print(source.read_print(EXEMPLAR)), identity=identity)


def list_new_fingers(
    finger_count: int, seed: int, pattern_frequencies: str, splits: SplitPlan
) -> Iterator[FingerSource]:
    """Qualities cycle, so that three fingers hold every one. Equal patterns cycle too."""
    for index in range(finger_count):
        name, pattern = f"s{seed}-f{index:05d}", PATTERNS[index % len(PATTERNS)]
        yield FingerSource(
            name,
            index,
            pattern if pattern_frequencies == "equal" else None,
            derive_seed(seed, name),
            split=splits.assign_index(index),
        )


def list_subject_fingers(subject_count: int, seed: int, splits: SplitPlan) -> Iterator[FingerSource]:
    for index, (subject_index, position) in enumerate(product(range(subject_count), FINGER_POSITIONS)):
        name = f"s{seed}-p{subject_index:05d}"
        yield FingerSource(
            f"{name}-f{position:02d}",
            index,
            seed=derive_seed(seed, name),
            finger_position=position,
            split=splits.assign_index(subject_index),
        )


def read_exemplar_fingers(
    prints: pd.DataFrame, seed: int, scheduler: str | None, splits: SplitPlan
) -> list[FingerSource]:
    """The fingers in `prints`, a table from `assign_fingers`. Unusable images are reported and left out."""
    groups = prints.assign(stem=create_unique_stems(prints["name"])).groupby("finger", sort=False)
    jobs = (partial(_read_finger_group, rows.to_dict("records")) for _, rows in groups)
    results = list(track_progress(run_jobs(jobs, scheduler), "Reading prints", len(groups), unit="finger", leave=False))
    sources = [source for group_sources, _ in results for source in group_sources]
    errors = [error for _, group_errors in results for error in group_errors]
    report_skipped_inputs(errors, max(len(prints), len(errors) + len(sources)))
    names = pd.Index([source.name for source in sources])
    if names.has_duplicates:
        raise RidgelabError(f"{names[names.duplicated()][0]!r} names both a finger and one of a slap; rename the first")
    run_id = uuid.uuid4().hex
    # The fingers of a slap, and of a stated subject, stay together.
    subjects = [source.rows[EXEMPLAR].get("subject_id") or source.rows[EXEMPLAR]["finger"] for source in sources]
    return [
        replace(source, quality_offset=derive_seed(seed, source.name), split=splits.assign_name(subject), run_id=run_id)
        for source, subject in zip(sources, subjects, strict=True)
    ]


def _read_finger_group(rows: list[Row]) -> tuple[list[FingerSource], list[RidgelabError]]:
    """The exemplar is the first readable print, preferring one that is no latent and has no mate."""
    sources: list[FingerSource] = []
    errors: list[RidgelabError] = []
    slap_size = 0
    for row in sorted(rows, key=lambda row: (row.get("kind") == "latent", bool(row["mate"]))):
        try:
            scan = read_row(row)
            if not sources:
                fingertips = find_prints(scan) if row.get("kind") != "latent" else [scan]
                slap_size = len(fingertips)
                sources = _create_sources(row, fingertips or [scan], errors)
                continue
            if slap_size > 1 and len(find_prints(scan)) != slap_size:
                raise RidgelabError(f"{scan.source}: does not show {slap_size} fingers, as its exemplar does")
            for source in sources:
                source.rows[f"print-{to_file_name(row['stem'])}"] = row
        except RidgelabError as error:
            errors.append(error)
    return sources, errors


def _create_sources(row: Row, fingertips: list[Print], errors: list[RidgelabError]) -> list[FingerSource]:
    """A source for each readable print in `fingertips`. The others' errors are appended to `errors`."""
    sources = []
    for index, fingertip in enumerate(fingertips):
        try:
            finger_from_print(fingertip)
        except RidgelabError as error:
            errors.append(error)
            continue
        source = FingerSource(row["finger"], 0, rows={EXEMPLAR: row}, is_known=bool(row["finger_known"]))
        if len(fingertips) > 1:
            source = replace(source, name=f"{source.name}-{index + 1}", slap_index=index)
        sources.append(source)
    return sources
