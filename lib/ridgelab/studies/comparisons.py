"""Which pairs of prints are compared, and their scores.

A table of comparisons has `probe` and `exemplar`, indices into the data set's rows, and `score`, NaN for none.
"""

import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.analysis.reading import read_row
from ridgelab.core.errors import RidgelabError
from ridgelab.core.parallel import cache_results
from ridgelab.formats.tables import read_numbers, read_table
from ridgelab.studies.dataset import Row, map_rows, select_exemplars, shuffle_rows

DEFAULT_GALLERY_SIZE = 100


@dataclass(frozen=True)
class Gallery:
    """Exemplars that each process enrols for itself, as some matchers' templates cannot be pickled."""

    pipeline: MatchingPipeline
    rows: list[Row] = field(compare=False)
    key: uuid.UUID = field(default_factory=uuid.uuid4)


def split_galleries(rows: pd.DataFrame, size: int, seed: int) -> Iterator[pd.DataFrame]:
    """The exemplars in random groups of at most `size`, which keeps the time linear and the memory constant.

    Real and synthetic fingers never share a gallery, and sensors seldom do: such impostors would be too easy.
    """
    exemplars = shuffle_rows(select_exemplars(rows), seed)
    for _, pool in exemplars.sort_values("style", kind="stable").groupby(["source", "protocol"]):
        for indices in np.array_split(np.arange(len(pool)), -(-len(pool) // size)):
            yield pool.iloc[indices]


def compare_all(
    rows: pd.DataFrame, pipeline: MatchingPipeline, gallery_size: int = DEFAULT_GALLERY_SIZE, seed: int = 0
) -> pd.DataFrame:
    """Compare each row that has a mate with every exemplar in its mate's gallery."""
    tables = [pd.DataFrame({"probe": [0], "exemplar": [0], "score": [0.0]})[:0]]
    probes_by_mate = rows.groupby("mate").indices
    for exemplars in split_galleries(rows, gallery_size, seed):
        probe_indices = np.sort(np.concatenate([probes_by_mate[image] for image in exemplars.index]))
        if pipeline.caches_minutiae and pipeline.enrols_minutiae:  # in parallel; each worker then reads the cache
            map_rows(partial(_cache_minutiae, pipeline), exemplars, "Enrolling exemplars")
        gallery = Gallery(pipeline, exemplars.to_dict("records"))
        scores = map_rows(partial(_search_gallery, gallery), rows.iloc[probe_indices], f"Matching with {pipeline.name}")
        probe, exemplar = np.meshgrid(probe_indices, rows.index.get_indexer(exemplars.index), indexing="ij")
        tables.append(pd.DataFrame({"probe": probe.ravel(), "exemplar": exemplar.ravel(), "score": np.ravel(scores)}))
    return pd.concat(tables, ignore_index=True)


def read_scores(path: Path, rows: pd.DataFrame, ignored_names: Collection[str] = ()) -> pd.DataFrame:
    """Another matcher's comparisons: a CSV of `probe`, `exemplar` and `score`, with images as the manifest has them.

    Rows that have one of `ignored_names` are dropped.
    """
    table = read_table(path, ["probe", "exemplar", "score"])
    if (table["score"] == "").all():
        raise RidgelabError(f"{path}: holds no scores")
    indices = {name: index for names in (rows.index, get_unique_names(rows)) for index, name in enumerate(names)}
    scores = pd.DataFrame({side: table[side].str.replace("\\", "/").map(indices) for side in ("probe", "exemplar")})
    for side in scores:
        if len(unknown_names := table[side][scores[side].isna() & ~table[side].isin(ignored_names)]):
            line, name = unknown_names.index[0] + 1, unknown_names.iloc[0]
            raise RidgelabError(f"{path}: row {line}: {side} {name!r} is not an image of the data set")
    scores = scores.assign(score=read_numbers(table["score"], path)).dropna(subset=["probe", "exemplar"])
    scores = scores.astype({"probe": int, "exemplar": int}).drop_duplicates()
    if len(repeated := scores.index[scores.duplicated(["probe", "exemplar"])]):
        raise RidgelabError(f"{path}: row {repeated[0] + 1} gives a second score for a pair")
    scores = scores[rows["mate"].to_numpy()[scores["probe"]] != ""]
    if not (get_mate_indices(rows)[scores["probe"]] == scores["exemplar"]).any():
        raise RidgelabError(f"{path}: no row has an image as `probe` and its mate as `exemplar`")
    return scores


def label_comparisons(comparisons: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The table that `read_scores` reads."""
    names = get_unique_names(rows).to_numpy()
    return comparisons.assign(probe=names[comparisons["probe"]], exemplar=names[comparisons["exemplar"]])


def get_mate_indices(rows: pd.DataFrame) -> np.ndarray:
    """The index of each row's mate, or -1."""
    return rows.index.get_indexer(rows["mate"])


def enrol_row(pipeline: MatchingPipeline, row: Row) -> Any:
    return pipeline.enrol(read_row(row).image, row["latent"])


def get_unique_names(rows: pd.DataFrame) -> pd.Series:
    return rows["name"] if rows["name"].is_unique else rows["image"]


def _cache_minutiae(pipeline: MatchingPipeline, row: Row) -> None:
    pipeline.extract_minutiae(read_row(row).image)


@cache_results(1)
def _enrol_gallery(gallery: Gallery) -> list[Any]:
    return [enrol_row(gallery.pipeline, row) for row in gallery.rows]


def _search_gallery(gallery: Gallery, row: Row) -> np.ndarray:
    return gallery.pipeline.compare(enrol_row(gallery.pipeline, row), _enrol_gallery(gallery))
