"""Reading the real prints that are used for training."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ridgelab.analysis.reading import read_row
from ridgelab.core.errors import RidgelabError
from ridgelab.core.progress import track_progress
from ridgelab.core.units import mm2_to_pixels, mm_to_pixels
from ridgelab.formats.manifest import read_manifest
from ridgelab.image_processing.filters import compute_distance_transform
from ridgelab.image_processing.ridges import RidgeAnalysis, analyze_ridges
from ridgelab.synthesis.factors import QUALITIES

MIN_READABLE_AREA_MM2 = 20.64512
READABILITY_PRIOR_MM2 = 12.9032  # added to a print's area, so that a small print ranks lower
EDGE_MARGIN_MM = 0.4064


@dataclass(frozen=True, eq=False)
class TrainingPrint:
    image: np.ndarray
    ridges: RidgeAnalysis
    finger: str
    sensor: str
    quality: str


def read_training_rows(data_path: Path) -> pd.DataFrame:
    rows = read_manifest(data_path, required=("finger", "style", "split"))
    if not (rows["split"] == "train").any():
        raise RidgelabError(f"{data_path}: no row has `split` set to train")
    return rows[rows["split"] == "train"]


def read_training_prints(rows: pd.DataFrame) -> list[TrainingPrint]:
    """The readable prints of `rows`. `quality` is the print's tercile of readability among its sensor's prints."""
    images = [read_row(row).image for _, row in rows.iterrows()]
    analyses = [analyze_ridges(image) for image in track_progress(images, "Reading prints")]
    prior = mm2_to_pixels(READABILITY_PRIOR_MM2)
    readability = pd.Series([ridges.confidence.sum() / (ridges.mask.sum() + prior) for ridges in analyses], rows.index)
    terciles = np.ceil(readability.groupby(rows["style"]).rank(pct=True) * 3).astype(int) - 1
    return [
        TrainingPrint(image, ridges, finger, sensor, QUALITIES[tercile])
        for image, ridges, finger, sensor, tercile in zip(
            images, analyses, rows["finger"], rows["style"], terciles, strict=True
        )
        if ridges.confidence.sum() > mm2_to_pixels(MIN_READABLE_AREA_MM2)
    ]


def compute_reliable_mask(ridges: RidgeAnalysis, min_confidence: float) -> np.ndarray:
    """Where the confidence exceeds `min_confidence`, at least EDGE_MARGIN_MM inside the print."""
    is_interior = compute_distance_transform(ridges.mask) > mm_to_pixels(EDGE_MARGIN_MM)
    return is_interior & (ridges.confidence > min_confidence)
