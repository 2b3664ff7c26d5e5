"""The deformation of the skin in a contact, and the motion that smears it."""

import numpy as np
from numpy.random import Generator

from ridgelab.core.units import mm_to_pixels
from ridgelab.formats.warp import Warp
from ridgelab.synthesis.contact.shape_banks import WARP_KNOTS, sample_skin_shifts

MAX_STRAIN = 0.5  # a warp whose strain is under 1 cannot fold
KNOT_RADIUS_MM, KNOT_COUNT = 11.0, 7
PAD_RADIUS_MM = 7.5  # `distortion_mm` is measured within it
# Skin sticks to the surface inside the first radius, and moves with the finger outside the second.
STICK_RADIUS_RANGE_MM, TRANSITION_WIDTH_MM = (1.5, 4.0), 8.0
SKIN_COMPLIANCE = 0.35  # the part of a motion that deforms the skin before it slides
TWIST_RADIUS_MM = 7.0  # at which a twist moves the skin by `motion_length_mm`


def create_point_grid(width: float, height: float, count: int) -> np.ndarray:
    """`count` by `count` rows of (x, y), from (0, 0) to (`width`, `height`)."""
    return np.stack(np.meshgrid(np.linspace(0, width, count), np.linspace(0, height, count)), -1).reshape(-1, 2)


def compute_motion(offsets: np.ndarray, motion_type: str, length_mm: float, direction: complex) -> np.ndarray:
    """How far the finger moves at each of `offsets` from the contact's centre. Both are complex, in pixels."""
    if motion_type == "twist":
        return offsets * (1j * np.sign(direction.real) * length_mm / TWIST_RADIUS_MM)
    return np.full(offsets.shape, mm_to_pixels(length_mm) * direction * (motion_type == "drag"))


def sample_skin_warp(
    contact_point: np.ndarray,
    spread: float,
    distortion_mm: float,
    motion: tuple[str, float, complex],
    rng: Generator,
) -> Warp:
    """A warp that takes the finger's `contact_point` to the origin. `spread` enlarges the deformed area.

    It adds up the warps of real prints, and traction on skin that sticks at the centre. `distortion_mm` is
    the root mean square of the displacement that no rigid motion explains, before `motion` and the limit on strain.
    """
    radius = mm_to_pixels(KNOT_RADIUS_MM)
    knots = create_point_grid(2 * radius, 2 * radius, KNOT_COUNT) - radius
    points = knots @ [1, 1j]
    stick_distance = np.abs(points - mm_to_pixels(1.5) * complex(*rng.normal(size=2)))
    stick_distance -= mm_to_pixels(rng.uniform(*STICK_RADIUS_RANGE_MM))
    slip = 0.5 - 0.5 * np.cos(np.pi * np.clip(stick_distance / mm_to_pixels(TRANSITION_WIDTH_MM), 0, 1))
    traction = slip * (complex(*rng.normal(size=2)) + 1j * rng.normal() * points / mm_to_pixels(TWIST_RADIUS_MM))
    sampled = Warp(knots=WARP_KNOTS, shifts=sample_skin_shifts(rng)).compute_shifts(knots) @ [1, 1j]
    # The bank's warps are small, and larger ones come from traction.
    shifts = _normalize_shifts(sampled, points) + 3 * distortion_mm * _normalize_shifts(traction, points)
    shifts = mm_to_pixels(distortion_mm) * _normalize_shifts(shifts, points)
    shifts += SKIN_COMPLIANCE * _remove_rigid_motion(slip * compute_motion(points, *motion), points)

    knots, shifts = spread * knots, spread * np.column_stack([shifts.real, shifts.imag])
    shifts *= min(1, MAX_STRAIN / (_compute_max_strain(Warp(knots=knots, shifts=shifts)) + 1e-9))
    scale = rng.uniform(0.985, 1.015)
    return Warp(scale * np.column_stack([np.eye(2), -contact_point]), knots, shifts)


def _remove_rigid_motion(shifts: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Without the translation and the small rotation that fit best on the pad. All values are complex."""
    is_on_pad = np.abs(points) < mm_to_pixels(PAD_RADIUS_MM)
    angle = (shifts * points.conj())[is_on_pad].imag.sum() / np.square(np.abs(points[is_on_pad])).sum()
    return shifts - shifts[is_on_pad].mean() - 1j * angle * points


def _normalize_shifts(shifts: np.ndarray, points: np.ndarray) -> np.ndarray:
    shifts = _remove_rigid_motion(shifts, points)
    return shifts / np.sqrt(np.mean(np.abs(shifts[np.abs(points) < mm_to_pixels(PAD_RADIUS_MM)]) ** 2) + 1e-12)


def _compute_max_strain(warp: Warp) -> float:
    """The largest singular value of the Jacobian of the warp's shifts, at its knots and between them."""
    radius = warp.knots.max()
    grid = create_point_grid(2 * radius, 2 * radius, 2 * KNOT_COUNT - 1) - radius
    points = grid + np.array([[[0, 0]], [[1, 0]], [[0, 1]]])
    shifts, *neighbour_shifts = warp.compute_shifts(points.reshape(-1, 2)).reshape(points.shape)
    (a, c), (b, d) = ((neighbour - shifts).T for neighbour in neighbour_shifts)
    return float((np.hypot(a + d, b - c) + np.hypot(a - d, b + c)).max() / 2)
