"""Finding minutiae, cores and deltas in maps at 500 ppi. A minutia is a singularity of the ridge phase."""

import math

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels
from ridgelab.image_processing.filters import blur_image, compute_riesz_transform, sample_at_points

CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])  # (row, column), clockwise on the screen
ORIENTATION_SIGMA_MM = 0.3048
SINGULAR_POINT_RADIUS_MM = 0.3556  # phase singularities this near a core or delta are part of it
MIN_PAIR_DISTANCE_MM = 0.3556  # two opposite phase singularities any closer are a bend in one ridge
TYPE_SAMPLE_DISTANCES_MM = (0.1016, 0.1524, 0.2032, 0.254)
CORE_DIRECTION_RADIUS_MM = 0.6096
# A ridge ending at a core: where ridge and furrow are sampled, and its least distance from another minutia.
CORE_RIDGE_DISTANCES_MM, CORE_FURROW_RADIUS_MM, CORE_ENDING_CLEARANCE_MM = (0, 0.1524, 0.3048), 0.2286, 0.5588


def _compute_winding_numbers(angles: np.ndarray) -> np.ndarray:
    """The first axis of `angles` runs around each cell."""
    steps = np.roll(angles, -1, 0) - angles
    return np.rint(((steps + np.pi) % (2 * np.pi) - np.pi).sum(0) / (2 * np.pi)).astype(int)


def find_singular_points(
    orientation_field: np.ndarray, valid: np.ndarray, sigma: float = mm_to_pixels(ORIENTATION_SIGMA_MM)
) -> tuple[np.ndarray, np.ndarray]:
    """Cores and deltas as (x, y) rows from the top down, by the Poincaré index after a blur of `sigma` pixels."""
    sine, cosine = (blur_image(function(2 * orientation_field) * valid, sigma) for function in (np.sin, np.cos))
    doubled = np.arctan2(sine[::2, ::2], cosine[::2, ::2])
    height, width = doubled.shape
    index = _compute_winding_numbers(np.stack([doubled[y : height - 1 + y, x : width - 1 + x] for y, x in CORNERS]))
    cores, deltas = (2.0 * np.argwhere(index == sign)[:, ::-1] + 1 for sign in (1, -1))
    return cores[sample_at_points(valid, cores)], deltas[sample_at_points(valid, deltas)]


def compute_quadrature(riesz_x: np.ndarray, riesz_y: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """sin ψ from the Riesz transform of cos ψ. Adding π to `orientation` changes its sign."""
    return riesz_y * np.cos(orientation) - riesz_x * np.sin(orientation)


def find_phase_singularities(
    ridge_map: np.ndarray, orientation_field: np.ndarray, valid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) of each, and the unit tangent vector towards the side that has one line more."""
    riesz_x, riesz_y = compute_riesz_transform(ridge_map)
    ridge_count = cv2.boxFilter((ridge_map > 0).astype(np.uint8), -1, (2, 2), anchor=(0, 0), normalize=False)
    # A singularity lies on a ridge's edge, where sin ψ crosses zero too. Elsewhere on an edge it is about ±1.
    sine = cv2.erode(np.abs(compute_quadrature(riesz_x, riesz_y, orientation_field)), np.ones((2, 2)), anchor=(0, 0))
    y, x = np.nonzero(((ridge_count & 3 != 0) & (sine < 0.6) & valid)[:-1, :-1])
    cell = y + CORNERS[:, :1], x + CORNERS[:, 1:]
    angle = orientation_field[cell]
    angle = np.where(np.cos(angle - angle[0]) < 0, angle + np.pi, angle)  # one direction for a cell's four corners
    phase = np.arctan2(compute_quadrature(riesz_x[cell], riesz_y[cell], angle), ridge_map[cell])
    winding = _compute_winding_numbers(phase)
    detected = winding != 0
    directions = np.column_stack([np.cos(angle[0, detected]), np.sin(angle[0, detected])]) * winding[detected, None]
    return np.column_stack([x[detected], y[detected]]) + 0.5, directions


def _pair_opposite_singularities(points: np.ndarray, directions: np.ndarray, radius_mm: float) -> np.ndarray:
    """Index pairs of singularities that cancel, within `radius_mm`. Each is in at most one pair, the closest first."""
    pairs: list[tuple[int, int]] = []
    paired: set[int] = set()
    candidates = KDTree(points).query_pairs(mm_to_pixels(radius_mm))
    for pair in sorted(candidates, key=lambda pair: (math.dist(*points[list(pair)]), pair)):
        if paired.isdisjoint(pair) and directions[pair[0]] @ directions[pair[1]] < 0:
            pairs.append(pair)
            paired.update(pair)
    return np.array(pairs, int).reshape(-1, 2)


def find_ambiguous_minutia_pairs(ridge_map: np.ndarray, orientation_field: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Pairs of (x, y): phase singularities so close that one examiner would mark two minutiae, and another none."""
    points, directions = find_phase_singularities(ridge_map, orientation_field, valid)
    return points[_pair_opposite_singularities(points, directions, 2 * MIN_PAIR_DISTANCE_MM)]


def find_minutiae(
    ridge_map: np.ndarray, orientation_field: np.ndarray, valid: np.ndarray, cores: np.ndarray, deltas: np.ndarray
) -> pd.DataFrame:
    """The minutiae of `ridge_map` within the mask `valid`, as `id, x, y, angle, type`."""
    points, directions = find_phase_singularities(ridge_map, orientation_field, valid)
    is_minutia = np.ones(len(points), bool)
    is_minutia[_pair_opposite_singularities(points, directions, MIN_PAIR_DISTANCE_MM)] = False
    for singular_point in (*cores, *deltas):
        is_minutia &= np.linalg.norm(points - singular_point, axis=1) > mm_to_pixels(SINGULAR_POINT_RADIUS_MM)
    points, directions = points[is_minutia], directions[is_minutia]

    # A ridge that ends inside the innermost recurve is a minutia, though the phase cannot separate it from the core.
    clearance = mm_to_pixels(CORE_ENDING_CLEARANCE_MM)
    for core in cores:
        direction = _find_core_direction(orientation_field, core)
        tip = _find_core_ending(ridge_map, core, direction)
        if (
            tip is not None
            and sample_at_points(valid, tip)
            and (np.linalg.norm(points - tip, axis=1) > clearance).all()
        ):
            points, directions = np.vstack([points, tip]), np.vstack([directions, direction])

    angle = np.degrees(np.arctan2(-directions[:, 1], directions[:, 0])) % 360
    types = np.where(flag_endings(ridge_map, points, directions), "ending", "bifurcation")
    return pd.DataFrame(
        {"id": np.arange(len(points)), "x": points[:, 0], "y": points[:, 1], "angle": angle, "type": types}
    )


def flag_endings(ridge_map: np.ndarray, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The line that starts at a minutia is a ridge at an ending, and a furrow at a bifurcation."""
    return _sample_rays(ridge_map, points, directions, TYPE_SAMPLE_DISTANCES_MM).sum(0) > 0


def _sample_rays(
    image: np.ndarray, points: np.ndarray, directions: np.ndarray, distances_mm: tuple[float, ...]
) -> np.ndarray:
    """The values of `image`, by distance and point."""
    return np.array([sample_at_points(image, points + mm_to_pixels(length) * directions) for length in distances_mm])


def _find_core_ending(ridge_map: np.ndarray, core: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
    """One row of (x, y) near `core`, with a ridge along `direction` and a furrow around the opposite side; or None."""
    radius = mm_to_whole_pixels(SINGULAR_POINT_RADIUS_MM)
    points = core + np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    arc = -mm_to_pixels(CORE_FURROW_RADIUS_MM) * complex(*direction) * np.exp(1j * np.radians([-80, -40, 0, 40, 80]))
    ridge = _sample_rays(ridge_map, points, direction, CORE_RIDGE_DISTANCES_MM).min(0)
    furrow = -np.max([sample_at_points(ridge_map, points + np.array([step.real, step.imag])) for step in arc], 0)
    score = np.minimum(ridge, furrow)
    return points[[score.argmax()]] if score.max() > 0.2 else None


def _find_core_direction(orientation_field: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The unit vector along which the ridges run radially from `core`."""
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    orientations = sample_at_points(orientation_field, core + mm_to_pixels(CORE_DIRECTION_RADIUS_MM) * rays)
    return rays[np.argmax(np.cos(2 * (orientations - angles)))]
