"""Sampling contact outlines and skin warps from the banks that were derived from real prints.

A region is a map in cells of the approximate signed distance from its edge, in millimetres and positive inside, so
that it can be upsampled smoothly.
"""

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from ridgelab.assets import load_shapes
from ridgelab.core.units import mm_to_pixels
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import compute_masked_mean, compute_masked_quantile

OUTLINE_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)  # of an outline's radii
WARP_EXTENT_MM = (6.096, 7.62)  # in x and y, from the centre
# In the finger's pixels, as the bank's shifts are.
WARP_KNOTS = np.stack(np.meshgrid(*(mm_to_pixels(mm) * np.linspace(-1, 1, 5) for mm in WARP_EXTENT_MM)), -1).reshape(
    -1, 2
)
FULL_CONTACT_AREA_MM2 = 206.5  # of a firm plain print
OUTLINE_SIGMA_MM = 0.61


def sample_skin_shifts(rng: Generator) -> np.ndarray:
    """The skin's displacement at each of WARP_KNOTS: a random combination of two real warps."""
    warps = load_shapes()["warps"]
    phase = rng.uniform(0, 2 * np.pi)
    first, second = warps[rng.integers(len(warps), size=2)].astype(float)
    return np.cos(phase) * first + np.sin(phase) * second


def sample_contact_outline(cells: RenderContext, area_fraction: float, stretch: float = 1) -> Tensor:
    """The region of a real print's outline at the centre of `cells`, with `area_fraction` of a full contact's area.

    Its height is multiplied by `stretch`, and its width divided by it.
    """
    outlines, rng = load_shapes()["outlines"], cells.rng
    radii = outlines[rng.integers(len(outlines))].astype(float)
    radius = cells.to_pixels(np.sqrt(area_fraction * FULL_CONTACT_AREA_MM2 / np.pi)) / cells.stride
    radii = radii * radius / np.sqrt(np.mean(radii**2)) - 0.5  # cells on the edge are filled completely
    angles = OUTLINE_ANGLES if rng.random() < 0.5 else np.pi - OUTLINE_ANGLES
    vertices = (
        np.array(cells.shape[::-1]) / 2
        - 0.5
        + radii[:, None] * np.column_stack([np.cos(angles) / stretch, np.sin(angles) * stretch])
    )
    outline = cv2.fillPoly(np.zeros(cells.shape, np.uint8), [(16 * vertices).astype(np.int32)], 255, cv2.LINE_AA, 4)
    # Near the edge, a blurred step is linear with a slope of 1 / (2.5 sigma).
    distance_mm = 2.5 * OUTLINE_SIGMA_MM * (cells.blur_image(cells.upload_drawing(outline), OUTLINE_SIGMA_MM) - 0.5)
    return distance_mm + 0.1 * cells.generate_smooth_noise(1.78)


def sample_partial_region(cells: RenderContext, mask: Tensor, fraction: float) -> Tensor:
    """A region with an irregular edge that holds `fraction` of `mask`: one side, a band or a patch."""
    coordinates = cells.compute_coordinates_mm(cells.rng.uniform(0, 2 * np.pi))
    tangent, normal = (axis - compute_masked_mean(axis, mask) for axis in coordinates)
    side, band, patch = tangent, 1.5 * tangent.abs(), (tangent - 3.05).hypot(0.7 * normal)
    distance_mm = [side, band, patch][cells.rng.choice(3, p=[0.45, 0.15, 0.4])]
    distance_mm = distance_mm + 0.81 * cells.generate_smooth_noise(4.57) + 0.2 * cells.generate_smooth_noise(1.12)
    return compute_masked_quantile(distance_mm, mask, fraction) - distance_mm
