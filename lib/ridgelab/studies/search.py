"""Searching probes against a gallery of any size, in blocks that bound the memory and run on any worker."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, product
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ridgelab.analysis.cache import Arrays, load_or_compute
from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.analysis.reading import read_row
from ridgelab.core.errors import RidgelabError, add_path_to_errors
from ridgelab.core.files import hash_file
from ridgelab.core.parallel import MAX_THREAD_COUNT, cache_results, keep_freed_memory, run_jobs
from ridgelab.core.progress import track_progress
from ridgelab.formats.parts import split_part
from ridgelab.formats.resolution import parse_ppi_from_name
from ridgelab.studies.comparisons import enrol_row
from ridgelab.studies.dataset import Row, map_rows

GALLERY_BLOCK_SIZE, PROBE_BLOCK_SIZE = 240, 1000
ROW_COLUMNS = ["image", "ppi", "polarity", "latent"]
MINUTIA_COLUMNS = ["x", "y", "angle", "quality"]


@dataclass(frozen=True)
class TemplateBlock:
    """Prints that each process enrols for itself, as some matchers' templates cannot be pickled."""

    pipeline: MatchingPipeline
    prints: list[Row | Arrays] = field(compare=False)  # rows, or their minutiae
    key: uuid.UUID = field(default_factory=uuid.uuid4)


def enrol_rows(rows: pd.DataFrame, pipeline: MatchingPipeline, description: str) -> list[Row | Arrays | RidgelabError]:
    """Each row's minutiae, or the error that it gave. A matcher that enrols images gets the rows themselves."""
    if not pipeline.enrols_minutiae:
        return map_rows(_check_row, rows[ROW_COLUMNS], description)
    return map_rows(partial(_read_minutiae, pipeline), rows[ROW_COLUMNS], description)


def to_minutia_arrays(minutiae: pd.DataFrame) -> Arrays:
    return {"values": minutiae[MINUTIA_COLUMNS].to_numpy(float), "types": np.array(minutiae["type"].tolist(), str)}


def search_gallery(
    probes: list[Row | Arrays], exemplars: list[Row | Arrays], pipeline: MatchingPipeline
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The scores of every pair, in blocks of (probe indices, exemplar indices, scores)."""
    # A small gallery is still divided, so that every core has a job.
    gallery_block_size = min(GALLERY_BLOCK_SIZE, max(24, len(exemplars) // (2 * MAX_THREAD_COUNT)))
    probe_blocks, gallery_blocks = (
        [
            (np.array(indices), TemplateBlock(pipeline, [prints[index] for index in indices]))
            for indices in batched(range(len(prints)), size, strict=False)
        ]
        for prints, size in ((probes, PROBE_BLOCK_SIZE), (exemplars, gallery_block_size))
    )
    pairs = list(product(probe_blocks, gallery_blocks))
    results = run_jobs((partial(_compare_blocks, first[1], second[1]) for first, second in pairs), jobs_per_task=1)
    # Each core has a job of its own, so more threads in a matrix product would only contend.
    with (
        threadpool_limits(1, "blas"),
        track_progress(
            None,
            f"Searching with {pipeline.name}",
            len(probes) * len(exemplars),
            unit="pair",
            unit_scale=True,
            leave=False,
        ) as progress,
    ):
        for ((rows, _), (columns, _)), scores in zip(pairs, results, strict=True):
            progress.update(scores.size)
            yield rows, columns, scores


def _check_row(row: Row) -> Row | RidgelabError:
    try:
        read_row(row)
    except RidgelabError as error:
        return error
    return row


def _read_minutiae(pipeline: MatchingPipeline, row: Row) -> Arrays | RidgelabError:
    """Cached under the hash of the file, so that an enrolled image is not even decoded."""

    def extract_columns() -> Arrays:
        with _mark_read_errors():
            image = read_row(row).image
        return to_minutia_arrays(pipeline.extract_minutiae(image, row["latent"]))

    path, part_number = split_part(row["image"])
    try:
        with _mark_read_errors(), add_path_to_errors(row["image"]):
            identity = hash_file(path), part_number, parse_ppi_from_name(path.name), row["ppi"], row["polarity"]
        key = pipeline.cache_key and f"enrolment {pipeline.cache_key} {bool(row['latent'])} {identity}"
        return load_or_compute(pipeline.cache, key, np.zeros(0), extract_columns)
    except UnreadableImageError as error:
        return RidgelabError(str(error))


class UnreadableImageError(Exception):
    """Unlike an extractor's fault, it leaves out one image and does not stop the study."""


@contextmanager
def _mark_read_errors() -> Iterator[None]:
    try:
        yield
    except RidgelabError as error:
        raise UnreadableImageError(str(error)) from error


def _enrol_block(block: TemplateBlock) -> list[Any]:
    if not block.pipeline.enrols_minutiae:
        return [enrol_row(block.pipeline, row) for row in block.prints]
    tables = (
        {**dict(zip(MINUTIA_COLUMNS, item["values"].T, strict=True)), "type": item["types"]} for item in block.prints
    )
    return [block.pipeline.enrol_minutiae(pd.DataFrame(columns)) for columns in tables]


_enrol_probes = cache_results(2)(_enrol_block)


def _compare_blocks(probes: TemplateBlock, exemplars: TemplateBlock) -> np.ndarray:
    keep_freed_memory()
    return probes.pipeline.compare_all(_enrol_probes(probes), _enrol_block(exemplars))
