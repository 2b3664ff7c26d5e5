"""Comparing a rendered image with its guidance: where it is clear, and where it contradicts it."""

import math

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional as F

from ridgelab.core.prints import CLARITY_THRESHOLD
from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import (
    RIDGE_BAND,
    apply_linear_ramp,
    blur_image,
    compute_bounding_box,
    compute_gradients,
    reduce_mask,
    sample_at_points,
)
from ridgelab.image_processing.ridges import MIN_RIDGE_CONTRAST
from ridgelab.image_processing.tensors import CELL_SIZE, downsample_image, get_shape, to_cells, to_pixels
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.finger.finger import Finger

WINDOW_SIGMA_MM = 0.3048  # the window spans a ridge and its two neighbours
CLARITY_SIGMAS_MM = (0.2032, 0.4064)  # of the correlation's window, and of the mean over those windows
WINDOW_RADIUS_MM = 0.8128
RESIDUE_SIGMA_MM = 0.2032
MIN_PATCH_CELLS = 3  # the side of the smallest patch that can hold a false ridge
BAND_STRIDE = 2  # every second pixel is enough to hold the ridge band


def measure_clarity(image: Tensor, ridges: Tensor, mask: Tensor) -> Tensor:
    """0 to 1 within `mask`, from the local correlation of `image` with the true `ridges`. All may be batches.

    It is 0.5 at a mean correlation of 0.6, where the ridges are a third of the power in their frequency band. The
    correlation is taken in small windows and without its sign, so that tonal reversal is clear.
    """
    correlation = _correlate_bands(_filter_ridge_band(image), _filter_ridge_band(ridges), CLARITY_SIGMAS_MM[0])[0]
    mean_correlation = blur_image(correlation.abs_(), mm_to_pixels(CLARITY_SIGMAS_MM[1]) / CELL_SIZE)
    return to_pixels(apply_linear_ramp(mean_correlation, 0.3, 0.9), get_shape(mask)) * mask


def count_contradictions(image: Tensor, background: Tensor, guidance: Guidance) -> int:
    """The pixel count of clear ridges in `image` that are not the finger's, the background's or a further print's.

    `guidance` is at 500 ppi. The two images, from 0 to 1, may be at a multiple of it.
    """
    image, background = (downsample_image(values, len(values) // len(guidance.mask)) for values in (image, background))
    is_changed = guidance.mask | ((image - background).abs_() > 2 * MIN_RIDGE_CONTRAST)
    box = compute_bounding_box(is_changed, mm_to_whole_pixels(WINDOW_RADIUS_MM))
    guidance, background_band = guidance[box], _filter_ridge_band(background[box])
    added_band = _filter_ridge_band(image[box]) - background_band
    correlation, contrast = _correlate_bands(added_band, _filter_ridge_band(guidance.ridges))
    background_contrast = _average_product(background_band, background_band).sqrt()
    is_strong = contrast > (1.5 * background_contrast).clip(min=4 * MIN_RIDGE_CONTRAST)
    is_residue_free = blur_image(guidance.residue, mm_to_pixels(RESIDUE_SIGMA_MM), CELL_SIZE) < 0.03
    is_unexplained = is_strong & (correlation.abs() < 0.3) & is_residue_free
    if not _count_patch_pixels(is_unexplained):  # the usual case
        return 0
    dx, dy = compute_gradients(added_band)
    xx, yy, xy = _average_product(dx, dx), _average_product(dy, dy), _average_product(dx, dy)
    is_coherent = (xx - yy).hypot(2 * xy) > 0.75 * (xx + yy)
    # The edges of the mask and of a reversed patch are lines that no ridge map predicts.
    is_edge = (to_cells(guidance.mask) - 0.5).abs().minimum((to_cells(guidance.reversal) - 0.5).abs()) < 0.45
    return _count_patch_pixels(is_unexplained & is_coherent & (F.max_pool2d(is_edge.float()[None], 5, 1, 2)[0] == 0))


def label_minutiae(minutiae: pd.DataFrame, warp: Warp, mask: np.ndarray, clarity: np.ndarray) -> pd.DataFrame:
    """`id, x, y, angle, type, clarity, visible` of the minutiae that `warp` maps into `mask`. `clarity` is 8-bit."""
    minutiae = minutiae[_flag_near_mask(minutiae, warp, mask)]
    points, angles = warp.transform_coordinates(minutiae)
    points = points.round(2)
    is_inside, clarities = sample_at_points(mask, points), np.round(sample_at_points(clarity, points) / 255, 3)
    columns = {"id": minutiae["id"].to_numpy(), "x": points[:, 0], "y": points[:, 1], "angle": angles.round(1) % 360}
    columns |= {"type": minutiae["type"].array, "clarity": clarities, "visible": clarities >= CLARITY_THRESHOLD}
    return pd.DataFrame({name: values[is_inside] for name, values in columns.items()}, copy=False)


def label_singular_points(finger: Finger, warp: Warp, mask: np.ndarray) -> pd.DataFrame:
    """`x, y, type` of the cores and deltas that `warp` maps into `mask`."""
    points = warp.to_image(np.vstack([finger.cores, finger.deltas]).astype(float)).round(2)
    types = np.repeat(["core", "delta"], [len(finger.cores), len(finger.deltas)])
    table = pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "type": types})
    return table[sample_at_points(mask, points)].reset_index(drop=True)


def label_level3_features(features: pd.DataFrame, warp: Warp, mask: np.ndarray, clarity: np.ndarray) -> pd.DataFrame:
    """The columns of `label_minutiae`, with angles from 0 to 180, and `length_mm` and `width_mm`."""
    labels = label_minutiae(features, warp, mask, clarity)
    return labels.assign(angle=(labels["angle"] % 180).round(1)).merge(
        features[["id", "length_mm", "width_mm"]].round(3), on="id"
    )


def _flag_near_mask(minutiae: pd.DataFrame, warp: Warp, mask: np.ndarray) -> np.ndarray:
    """Which of a finger's `minutiae` may fall in `mask`. The inverse of a warp is too slow to apply to all."""
    stride, points = 16, minutiae[["x", "y"]].to_numpy(float)
    centres = warp.to_finger(stride * (np.argwhere(reduce_mask(mask, stride))[:, ::-1] + 0.5))
    return KDTree(centres).query(points, distance_upper_bound=2 * stride)[0] < np.inf


def _correlate_bands(band: Tensor, ridge_band: Tensor, sigma_mm: float = WINDOW_SIGMA_MM) -> tuple[Tensor, Tensor]:
    """In cells: the correlation of `band` with the true ridges, and its contrast."""
    power, ridge_power = (
        _average_product(band, band, sigma_mm),
        _average_product(ridge_band, ridge_band, sigma_mm) + 0.01,
    )
    return _average_product(band, ridge_band, sigma_mm) / (
        (power + MIN_RIDGE_CONTRAST**2) * ridge_power
    ).sqrt(), power.sqrt()


def _filter_ridge_band(image: Tensor) -> Tensor:
    fine_sigma, coarse_sigma = RIDGE_BAND
    smoothed = blur_image(image, fine_sigma, BAND_STRIDE)
    return smoothed - blur_image(smoothed, math.sqrt(coarse_sigma**2 - fine_sigma**2) / BAND_STRIDE)


def _average_product(first: Tensor, second: Tensor, sigma_mm: float = WINDOW_SIGMA_MM) -> Tensor:
    """The mean of two bands' product in the window round each cell."""
    return blur_image(first * second, mm_to_pixels(sigma_mm) / BAND_STRIDE, CELL_SIZE // BAND_STRIDE)


def _count_patch_pixels(cells: Tensor) -> int:
    """The pixel count of the cells that remain after an erosion by MIN_PATCH_CELLS."""
    return CELL_SIZE**2 * int((F.avg_pool2d(cells.float()[None], MIN_PATCH_CELLS, 1, 1) > 0.99).sum())
