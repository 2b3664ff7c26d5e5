"""The global-hallucination study: the expected mask against one segmented from the image alone."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgelab.analysis.labelled_prints import RowFiles
from ridgelab.analysis.measures import measure_latent, segment_image
from ridgelab.analysis.segmentation import Segmenter
from ridgelab.core.registry import ComponentChoice
from ridgelab.core.units import pixels_to_mm2
from ridgelab.studies import paper
from ridgelab.studies.dataset import Row, map_rows, tabulate_results
from ridgelab.studies.inputs import select_impressions
from ridgelab.studies.statistics import estimate_mean, estimate_means

MIN_IOU = 0.8
MEASURES = ["error_rate", "iou", "invented", "faded"]


@dataclass(frozen=True)
class Segmentation:
    """How the study segments. Without a `segmenter`, SUFS segments sensor prints and ridgelab's network latents."""

    cache_directory: Path | None = None
    device: str | None = None
    segmenter: ComponentChoice[Segmenter] | None = None

    def segment_print(self, image: np.ndarray, is_latent: bool) -> np.ndarray:
        if is_latent and self.segmenter is None:  # shares its cached result with the other studies
            return measure_latent(image, self.cache_directory, self.device)[0]
        segmenter = "sufs" if self.segmenter is None else self.segmenter
        return segment_image(image, self.cache_directory, segmenter, self.device)

    def compute_masks(self, files: RowFiles) -> tuple[np.ndarray, np.ndarray]:
        """Expected and segmented. Further prints and dirt are not invented, so their own area is left out."""
        expected, detected = files.read_mask("mask"), self.segment_print(files.image, files.row["latent"])
        return expected, detected & (expected | ~files.read_further_mask())


def compute_overlap(expected: np.ndarray, detected: np.ndarray) -> dict[str, float]:
    """IoU, and the two parts of the rest of the union in per cent."""
    union = max((expected | detected).sum(), 1)
    invented, faded = (detected & ~expected).sum() / union, (expected & ~detected).sum() / union
    return {"iou": 1 - invented - faded, "invented": 100 * invented, "faded": 100 * faded}


def measure_overlaps(rows: pd.DataFrame, segmentation: Segmentation | None = None) -> pd.DataFrame:
    """A row for each impression with a mask. `error_rate` says whether its IoU is under MIN_IOU."""
    rows = select_impressions(rows).query("mask != ''")
    results = map_rows(partial(_measure_row, segmentation or Segmentation()), rows, "Segmenting")
    table = tabulate_results(rows, results, ["mask_area", "iou", "invented", "faded", "ridge_map_iou"])
    return table.assign(error_rate=table["iou"] < MIN_IOU)


def _measure_row(segmentation: Segmentation, row: Row) -> dict[str, float]:
    files = RowFiles(row)
    expected, detected = segmentation.compute_masks(files)
    result = compute_overlap(expected, detected) | {"mask_area": pixels_to_mm2(expected.sum())}
    if row["guidance"] and not row["latent"]:  # the segmenter's own error, on an image that fills the mask exactly
        ridge_map_mask = segmentation.segment_print(files.read_map("guidance"), False)
        result["ridge_map_iou"] = compute_overlap(expected, ridge_map_mask)["iou"]
    return result


def tabulate_sensors(table: pd.DataFrame) -> pd.DataFrame:
    """The paper's table: a row for each sensor style, and one for all latents."""
    pooled = table.assign(style=table["style"].mask(table["prints"] == "latent", "all latents"))
    rates = estimate_means(pooled, [*MEASURES, "ridge_map_iou"], ["prints", "style"])
    return rates.assign(paper_error_rate=rates["style"].map(paper.HALLUCINATION))


def load_worst_examples(
    table: pd.DataFrame, rows: pd.DataFrame, segmentation: Segmentation, count: int = 4
) -> list[dict[str, Any]]:
    """The prints with the lowest IoU among sensor prints and among latents, with their images and masks."""
    worst = table.sort_values("iou").groupby("prints").head(count).sort_values("prints", kind="stable")
    return [
        {"style": files.row["style"], "iou": iou, "image": files.image, "masks": segmentation.compute_masks(files)}
        for files, iou in zip(map(RowFiles, rows.loc[worst.index].to_dict("records")), worst["iou"], strict=True)
    ]


def list_notes(
    rows: pd.DataFrame, table: pd.DataFrame, stress_table: pd.DataFrame, segmenter_name: str = ""
) -> list[str]:
    notes, total = [], len(select_impressions(rows))
    if unmeasured_count := total - len(table):
        notes.append(
            f"{unmeasured_count} of {total} images cannot be measured: they need the column `mask`, the requested area."
        )
    if segmenter_name:
        notes.append(f"All images are segmented by {segmenter_name}.")
    elif (table["prints"] == "latent").any():
        notes.append(
            "Latents are segmented by ridgelab's own network, which learned from simulated latents. Sensor prints are "
            "segmented by SUFS, which is independent of ridgelab."
        )
    if stress_table.empty:
        notes.append("The stress case is absent. Give `small_masks`: a data set of sensor prints with small masks.")
    return notes


def summarize_overlaps(table: pd.DataFrame, stress_table: pd.DataFrame) -> dict[str, Any]:
    figures = {name: value for column in MEASURES for name, value in estimate_mean(table, column).items()}
    return figures | {f"small_mask_{name}": value for name, value in estimate_mean(stress_table, "error_rate").items()}
