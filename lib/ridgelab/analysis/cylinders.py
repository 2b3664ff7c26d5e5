"""Minutia Cylinder-Codes (Cappelli, Ferrara and Maltoni 2010): each minutia's neighbourhood, in its own frame."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from ridgelab.core.units import mm_to_pixels

RADIUS_MM = 3.556
BASE_CELL_COUNT = 10  # along the base's diameter
SECTION_COUNT = 6  # along the height, which spans the relative directions
SPATIAL_SIGMA_MM = 0.3556
NEIGHBOUR_SIGMAS = 4.5  # beyond the base, a neighbour adds less than 0.0001 of a cell's range
DIRECTION_SIGMA = 2 * np.pi / 9
SIGMOID_SLOPE, SIGMOID_MIDPOINT = 400.0, 0.01  # of the sigmoid that caps a cell's value
HULL_MARGIN_MM = 0.762  # a cell further than this outside the minutiae's convex hull is invalid, not empty
MAX_MINUTIA_COUNT = 300  # more than a rolled print holds; beyond it the best are kept, as the cost is quadratic


@dataclass(frozen=True, eq=False)
class Cylinders:
    """One row for each minutia. Positions are complex, with y pointing up so that angles run anticlockwise."""

    position: np.ndarray
    direction: np.ndarray  # unit complex numbers
    code: np.ndarray  # (minutiae, base cells × sections), zero where invalid
    energy: np.ndarray  # (minutiae, base cells): the squared code, summed over sections
    validity: np.ndarray  # (minutiae, base cells): 1 for a valid cell

    def __len__(self) -> int:
        return len(self.position)


def _create_base_cells() -> np.ndarray:
    radius = mm_to_pixels(RADIUS_MM)
    steps = (np.arange(BASE_CELL_COUNT) - (BASE_CELL_COUNT - 1) / 2) * 2 * radius / BASE_CELL_COUNT
    cells = (steps[:, None] + 1j * steps).ravel()
    return cells[np.abs(cells) <= radius].astype(np.complex64)


def _is_near_hull(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    if len(points) < 3:
        return np.zeros(cells.shape, bool)
    corners = points[cv2.convexHull(np.column_stack([points.real, points.imag]), returnPoints=False).ravel()]
    edges = np.roll(corners, -1) - corners
    is_near = (((cells - corners[:, None, None]) * edges.conj()[:, None, None]).imag > 0).all(0)
    offsets, edges = cells[~is_near] - corners[:, None], edges[:, None]
    nearest = np.clip((offsets * edges.conj()).real / np.maximum(np.abs(edges) ** 2, 1e-9), 0, 1) * edges
    is_near[~is_near] = np.abs(offsets - nearest).min(0, initial=np.inf) <= mm_to_pixels(HULL_MARGIN_MM)
    return is_near


def encode_cylinders(minutiae: pd.DataFrame) -> Cylinders:
    """The cylinders of a table of `x`, `y` and `angle` at 500 ppi."""
    if len(minutiae) > MAX_MINUTIA_COUNT and "quality" in minutiae:
        minutiae = minutiae.nlargest(MAX_MINUTIA_COUNT, "quality")
    x, y, degrees = minutiae[["x", "y", "angle"]].to_numpy(float).T
    position, direction = (x - 1j * y).astype(np.complex64), np.exp(1j * np.radians(degrees)).astype(np.complex64)
    cells = position[:, None] + direction[:, None] * _create_base_cells()

    # Only neighbours near the base contribute, so each minutia keeps a short list of them, padded with zero weights.
    sigma, distances = mm_to_pixels(SPATIAL_SIGMA_MM), np.abs(position[:, None] - position)
    is_neighbour = (distances < mm_to_pixels(RADIUS_MM) + NEIGHBOUR_SIGMAS * sigma) & ~np.eye(len(x), dtype=bool)
    neighbours = np.argsort(~is_neighbour, 1, stable=True)[:, : is_neighbour.sum(1).max(initial=0)]
    dx, dy = (part(cells)[..., None] - part(position)[neighbours][:, None] for part in (np.real, np.imag))
    spatial = np.exp(np.maximum((dx * dx + dy * dy) * (-0.5 / sigma**2), -50)) / np.float32(sigma * (2 * np.pi) ** 0.5)
    step = 2 * np.pi / SECTION_COUNT
    sections = np.exp(1j * step * (np.arange(SECTION_COUNT) + 0.5)).astype(np.complex64)
    difference = np.angle((direction[:, None] * direction[neighbours].conj())[..., None] * sections)
    directional = ndtr((difference + step / 2) / DIRECTION_SIGMA) - ndtr((difference - step / 2) / DIRECTION_SIGMA)
    directional *= np.take_along_axis(is_neighbour, neighbours, 1)[..., None]

    validity = _is_near_hull(position, cells)
    value = 1 / (1 + np.exp(SIGMOID_SLOPE * (SIGMOID_MIDPOINT - spatial @ directional)))
    value -= expit(-SIGMOID_SLOPE * SIGMOID_MIDPOINT)
    code = (value * validity[..., None]).astype(np.float32)
    flat_code = code.reshape(len(x), cells.shape[1] * SECTION_COUNT)
    return Cylinders(position, direction, flat_code, (code**2).sum(-1), validity.astype(np.float32))
