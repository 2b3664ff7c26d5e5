"""The inputs of the ridge diffusion model, computed in one way for real prints and for planned fingers."""

import numpy as np
import pandas as pd

from ridgelab.core.units import mm_to_pixels
from ridgelab.image_processing.filters import (
    blur_image,
    compute_distance_transform,
    compute_weighted_mean,
    resize_image,
)
from ridgelab.image_processing.ridges import compute_structure_tensor
from ridgelab.synthesis.finger.minutiae import find_minutiae, find_singular_points

PIXELS_PER_MM = mm_to_pixels(1)
CELL_SIZE = 8  # pixels at 500 ppi for each conditioning value
CHANNEL_COUNT = 7
COSINE, SINE, PERIOD, CONFIDENCE, CLARITY, DENSITY, ENDING_FRACTION = range(CHANNEL_COUNT)
# Finer maps would disclose the positions of a real print's minutiae, which a planned finger's maps do not have.
ORIENTATION_SIGMA_MM, PERIOD_SIGMA_MM = 0.6, 1.2
REFERENCE_PERIOD, PERIOD_GAIN = 9, 5  # the period channel is PERIOD_GAIN * log(ridge_period / REFERENCE_PERIOD)
DEFAULT_CLARITY, DEFAULT_MINUTIA_DENSITY, DEFAULT_ENDING_FRACTION = 0.93, 0.06, 0.75


def pad_to_multiple(image: np.ndarray) -> np.ndarray:
    """Extend the bottom and right edges to a multiple of the denoiser's total stride."""
    return np.pad(image.astype(np.float32), [(0, -length % (2 * CELL_SIZE)) for length in image.shape], "edge")


def average_cells(image: np.ndarray) -> np.ndarray:
    padded = pad_to_multiple(image)
    return resize_image(padded, tuple(length // CELL_SIZE for length in padded.shape))


def build_conditioning(
    orientation_field: np.ndarray,
    ridge_period: np.ndarray,
    confidence: np.ndarray | float = 1.0,
    *,
    clarity: np.ndarray | float = DEFAULT_CLARITY,
    minutia_density: np.ndarray | float = DEFAULT_MINUTIA_DENSITY,
    ending_fraction: np.ndarray | float = DEFAULT_ENDING_FRACTION,
) -> np.ndarray:
    """Encode maps at 500 ppi as CHANNEL_COUNT channels, with one value per cell.

    `orientation_field` is in radians with y down, and `ridge_period` in pixels, from 6.5 to 13. The ridges are
    undefined where `confidence` is 0. `clarity` is the correlation of a print with its ridge map: lower values give
    the artefacts of poor prints. `minutia_density` counts minutiae per squared ridge period.
    """

    def convert_to_cells(values: np.ndarray | float) -> np.ndarray:
        return average_cells(np.broadcast_to(values, orientation_field.shape))

    weight = convert_to_cells(confidence)

    def smooth_map(values: np.ndarray, sigma_mm: float) -> np.ndarray:
        return compute_weighted_mean(convert_to_cells(values), weight, sigma_mm * PIXELS_PER_MM / CELL_SIZE)

    cosine, sine = (smooth_map(function(2 * orientation_field), ORIENTATION_SIGMA_MM) for function in (np.cos, np.sin))
    # The length decreases slightly at each minutia, so it is kept only near singular points.
    length = np.maximum(np.hypot(cosine, sine), 0.7)
    channels = [
        cosine / length,
        sine / length,
        PERIOD_GAIN * smooth_map(np.log(ridge_period / REFERENCE_PERIOD), PERIOD_SIGMA_MM),
        weight,
        (convert_to_cells(clarity) - 0.8) / 0.1,
        (convert_to_cells(minutia_density) - 0.05) / 0.02,
        (convert_to_cells(ending_fraction) - 0.5) / 0.15,
    ]
    return np.stack(channels, dtype=np.float32)


def estimate_orientation_field(ridge_map: np.ndarray) -> np.ndarray:
    """The orientation of a clean ridge map's own ridges, which follow the conditioning only to within its blur."""
    return np.angle(compute_structure_tensor(ridge_map, 3)) / 2


def label_ridge_map(ridge_map: np.ndarray, mask: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The minutiae, cores and deltas of a clean `ridge_map` inside `mask`, from its phase."""
    orientation_field = estimate_orientation_field(ridge_map)
    cores, deltas = find_singular_points(orientation_field, compute_distance_transform(mask) > 8, 4)
    smooth_field = (
        np.arctan2(blur_image(np.sin(2 * orientation_field), 2), blur_image(np.cos(2 * orientation_field), 2)) / 2
    )
    return find_minutiae(ridge_map, smooth_field, mask, cores, deltas), cores, deltas
