"""Which minutiae an impression should show."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ridgelab.analysis.labelled_prints import RowFiles
from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.core.errors import RidgelabError
from ridgelab.formats.manifest import read_manifest
from ridgelab.studies.dataset import Row, select_mated_rows
from ridgelab.studies.scored_region import compute_scored_region, flag_paired_minutiae, sample_at_minutiae

# The sources of expected minutiae.
IMPRESSION_LABELS = "the impression's labels"
EXEMPLAR_LABELS = "the exemplar's ground truth"
EXTRACTED = "extracted from the exemplar"


def plan_cases(
    rows: pd.DataFrame, ground_truth: Path | None = None, ignored_names: Collection[str] = ()
) -> pd.DataFrame:
    """The rows with a mate, each with its `exemplar` row and the source of its `expected` minutiae ("" for none).

    `expected_path` is the file that holds them, unless they are extracted. `ground_truth` is a manifest of `image` and
    `minutiae`, for exemplars or impressions; its rows for `ignored_names` are dropped.
    """
    markup_paths = _read_ground_truth(ground_truth, rows, ignored_names) if ground_truth else {}
    impressions = select_mated_rows(rows)
    exemplars = rows.loc[impressions["mate"].unique()].to_dict("index")
    sources = [_choose_source(row, exemplars[row["mate"]], markup_paths) for row in impressions.to_dict("records")]
    return impressions.assign(
        exemplar=[exemplars[mate] for mate in impressions["mate"]],
        expected=[source for source, _ in sources],
        expected_path=[path for _, path in sources],
    )


def _choose_source(row: Row, exemplar: Row, markup_paths: dict[str, str]) -> tuple[str, str]:
    has_placement = row["warp"] and row["mask"]
    if row["image"] in markup_paths:
        return IMPRESSION_LABELS, markup_paths[row["image"]]
    if has_placement and row["mate"] in markup_paths:
        return EXEMPLAR_LABELS, markup_paths[row["mate"]]
    # A generator labels a real finger by its own extraction, which would hide the minutiae that it missed.
    if has_placement and row["minutiae"] and row["identity"] == "real":
        return EXTRACTED, ""
    if row["minutiae"]:
        return IMPRESSION_LABELS, row["minutiae"]
    if has_placement:
        return (EXEMPLAR_LABELS, exemplar["minutiae"]) if exemplar["minutiae"] else (EXTRACTED, "")
    return "", ""


def _read_ground_truth(path: Path, rows: pd.DataFrame, ignored_names: Collection[str]) -> dict[str, str]:
    table = read_manifest(path, ["minutiae"]).query("minutiae != ''")
    if table.empty:
        raise RidgelabError(f"{path}: its column 'minutiae' names no files")
    table = table[~table[["image", "name"]].isin(list(ignored_names)).any(axis=1)]
    images_by_name = rows.drop_duplicates("name", keep=False).set_index("name")["image"]
    images = table["image"].where(table["image"].isin(rows.index), table["name"].map(images_by_name))
    if len(unknown_names := table["name"][images.isna()]):
        raise RidgelabError(f"{path}: {unknown_names.iloc[0]!r} is not an image of the data set")
    return dict(zip(images, table["minutiae"], strict=True))


@dataclass(frozen=True, eq=False)
class Case:
    """One row of `plan_cases`, read by one extractor. All minutiae are in the impression's frame."""

    row: Row
    pipeline: MatchingPipeline

    @cached_property
    def impression(self) -> RowFiles:
        return RowFiles(self.row)

    @cached_property
    def exemplar(self) -> RowFiles:
        return RowFiles(self.row["exemplar"])

    @cached_property
    def region(self) -> np.ndarray:
        return compute_scored_region(self.impression.read_mask("mask", default=True))

    @cached_property
    def expected(self) -> pd.DataFrame:
        source, path = self.row["expected"], self.row["expected_path"]
        if source == IMPRESSION_LABELS:
            return self.impression.read_minutiae(path)
        minutiae = self.exemplar.read_minutiae(path) if path else self.pipeline.extract_minutiae(self.exemplar.image)
        return self.exemplar.transform_minutiae(minutiae, self.impression)

    @cached_property
    def extracted(self) -> pd.DataFrame:
        return self.pipeline.extract_minutiae(self.impression.image, self.row["latent"])

    @cached_property
    def is_excused(self) -> np.ndarray:
        """Which of `extracted` are unpaired and lie on a further print or on dirt. They are not spurious."""
        is_paired = flag_paired_minutiae(self.expected, self.extracted)[1]
        return ~is_paired & sample_at_minutiae(self.impression.read_further_mask(), self.extracted)

    @cached_property
    def detected(self) -> pd.DataFrame:
        return self.extracted[~self.is_excused].reset_index(drop=True)
