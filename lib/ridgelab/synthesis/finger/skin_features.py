"""Local changes to the phase of a ridge map: ambiguous minutiae are removed, and short ridges and scars added."""

import numpy as np
import torch
from numpy.random import Generator

from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels, pixels_to_mm, pixels_to_mm2
from ridgelab.image_processing.filters import (
    Box,
    apply_linear_ramp,
    blur_image,
    compute_riesz_transform,
)
from ridgelab.image_processing.tensors import compute_gaussian_weight, compute_rotated_coordinates
from ridgelab.synthesis.finger.level3 import Feature
from ridgelab.synthesis.finger.minutiae import (
    compute_quadrature,
    find_ambiguous_minutia_pairs,
    find_phase_singularities,
    flag_endings,
)

SMOOTHING_SIGMA_MM = 0.0508
SIGMAS_PER_WIDTH = 2.355  # of a Gaussian, at half its height
# A fade is the distance at which a change of phase is zero, and that at which it is complete.
PAIR_WINDOW_RADIUS_MM, PAIR_FADE_MM, ROUGHNESS_MARGIN_MM = 1.6256, (1.4224, 0.4064), 1.016
FEATURE_WINDOW_RADIUS_MM = 2.8448
PAIR_REMOVAL_PASS_COUNT = 2  # a removal can leave a new pair beside it
SHORT_RIDGE_LENGTH_RANGE_MM, SHORT_RIDGE_FADE_MM, SHORT_RIDGE_CLEARANCE_MM = (1.1, 2.6), (1.3716, 0.1524), 0.75
CONVERSION_PROBABILITY_RANGE, CONVERSION_RADIUS_MM, ENDING_PHASE = (0.05, 0.7), 1.4224, np.radians(45)
SHORT_RIDGES_PER_CM2, SHORT_RIDGE_GAMMA_SHAPE = 2.4, 0.8  # the mean over fingers, which differ widely
SCAR_HALF_LENGTH_RANGE_MM, SCAR_SIGMA_RANGE_MM = (1.27, 2.6416), (0.06096, 0.1016)
SCAR_BEND_RADIUS_MM, SCAR_STEP_WIDTH_MM, SCAR_DISTORTION_SIGMA_MM = 16.9333333, 0.1016, 0.4572


def _get_window(x: int, y: int, radius_mm: float) -> Box:
    radius = mm_to_whole_pixels(radius_mm)
    return np.s_[y - radius : y + radius, x - radius : x + radius]


def _sample_length(range_mm: tuple[float, float], rng: Generator) -> float:
    """A uniform random length, in pixels."""
    return rng.uniform(mm_to_pixels(range_mm[0]), mm_to_pixels(range_mm[1]))


def _compute_analytic_signal(patch: np.ndarray, orientation_field: np.ndarray, direction: float) -> np.ndarray:
    """exp(iψ) of a patch of cos ψ. `direction` resolves the sign ambiguity of `orientation_field`."""
    quadrature = compute_quadrature(*compute_riesz_transform(patch), orientation_field)
    return patch + 1j * quadrature * np.sign(np.cos(orientation_field - direction))


def _shift_phase(ridge_map: np.ndarray, orientation_field: np.ndarray, x: int, y: int, shift: np.ndarray) -> None:
    """Add `shift` to the phase in the feature window around (x, y), in place. It must be zero at the border."""
    window = _get_window(x, y, FEATURE_WINDOW_RADIUS_MM)
    signal = _compute_analytic_signal(ridge_map[window], orientation_field[window], orientation_field[y, x])
    ridge_map[window] = np.clip((signal * np.exp(1j * shift)).real, -1, 1)


def _compute_feature_coordinates(angle: float) -> tuple[np.ndarray, np.ndarray]:
    """The tangent and normal coordinates in the feature window, in pixels."""
    side = 2 * mm_to_whole_pixels(FEATURE_WINDOW_RADIUS_MM)
    tangent, normal = compute_rotated_coordinates((side, side), angle)
    return tangent.numpy(), normal.numpy()


def refine_minutiae(
    ridge_map: np.ndarray, orientation_field: np.ndarray, editable: np.ndarray, site_mask: np.ndarray, rng: Generator
) -> None:
    """In place: within `editable`, remove ambiguous minutiae and make more endings; in `site_mask`, add short ridges.

    The diffusion model gives fewer minutiae than real prints have, and too few of them are endings.
    """
    for _ in range(PAIR_REMOVAL_PASS_COUNT):
        pairs = find_ambiguous_minutia_pairs(ridge_map, orientation_field, editable)
        remove_ambiguous_minutia_pairs(ridge_map, orientation_field, pairs)
    points, directions = find_phase_singularities(ridge_map, orientation_field, editable)
    _convert_bifurcations(ridge_map, orientation_field, points, directions, rng)
    _add_short_ridges(ridge_map, orientation_field, points @ [1, 1j], site_mask, rng)


def remove_ambiguous_minutia_pairs(ridge_map: np.ndarray, orientation_field: np.ndarray, pairs: np.ndarray) -> None:
    """Remove `pairs` of phase singularities from `ridge_map`, in place, so that no minutia label is ambiguous."""
    sigma = mm_to_pixels(SMOOTHING_SIGMA_MM)
    for first, second in pairs @ [1, 1j]:
        x, y = round((first + second).real / 2), round((first + second).imag / 2)
        window = _get_window(x, y, PAIR_WINDOW_RADIUS_MM)
        z = np.add.outer(1j * np.r_[window[0]], np.r_[window[1]])
        weight = apply_linear_ramp(np.abs(z - (first + second) / 2), *map(mm_to_pixels, PAIR_FADE_MM))
        shift = np.angle((z - first) * np.conj(z - second)) * weight
        signal = _compute_analytic_signal(ridge_map[window], orientation_field[window], orientation_field[y, x])
        # An orientation has no sign, so both winding directions are tried.
        repaired = min((signal * np.exp(1j * sign * shift) for sign in (1, -1)), key=_measure_phase_roughness)
        repaired = blur_image(repaired.real, sigma) + 1j * blur_image(repaired.imag, sigma)
        ridge_map[window] += np.minimum(3 * weight, 1) * (np.cos(np.angle(repaired)) - ridge_map[window])


def _measure_phase_roughness(signal: np.ndarray) -> float:
    margin = mm_to_whole_pixels(ROUGHNESS_MARGIN_MM)
    centre = np.exp(1j * np.angle(signal[margin:-margin, margin:-margin]))
    return sum(np.square(np.angle(rows[1:] * rows[:-1].conj())).sum() for rows in (centre, centre.T))


def _convert_bifurcations(
    ridge_map: np.ndarray, orientation_field: np.ndarray, points: np.ndarray, directions: np.ndarray, rng: Generator
) -> None:
    """Detach one branch of some bifurcations, by a local shift of the phase, which moves no minutia."""
    radius, probability = mm_to_whole_pixels(CONVERSION_RADIUS_MM), rng.uniform(*CONVERSION_PROBABILITY_RANGE)
    offsets = np.add.outer(1j * np.arange(-radius, radius), np.arange(-radius, radius))
    is_selected = ~flag_endings(ridge_map, points, directions) & (rng.random(len(points)) < probability)
    for (x, y), direction in zip(points[is_selected].astype(int), directions[is_selected] @ [1, 1j], strict=True):
        window, local = _get_window(x, y, CONVERSION_RADIUS_MM), offsets / direction / radius
        signal = _compute_analytic_signal(ridge_map[window], orientation_field[window], np.angle(direction))
        # The line that starts at a minutia has phase 0 at an ending, and ±π at a bifurcation.
        phase = np.angle(signal[np.abs(offsets - mm_to_pixels(0.2) * direction) < 1.5].sum())
        weight = apply_linear_ramp(np.hypot(local.real, 1.4 * local.imag), 0.9, 0.2)
        shift = (np.sign(phase) * ENDING_PHASE - phase) * weight * weight * (3 - 2 * weight)
        ridge_map[window] = np.clip((signal * np.exp(1j * shift)).real, -1, 1)


def _add_short_ridges(
    ridge_map: np.ndarray, orientation_field: np.ndarray, minutiae: np.ndarray, site_mask: np.ndarray, rng: Generator
) -> None:
    """Each is a pair of phase singularities in a furrow, clear of `minutiae`, which are complex coordinates."""
    sites = np.argwhere(site_mask[::2, ::2] & (ridge_map[::2, ::2] < -0.9)) * 2
    density = SHORT_RIDGES_PER_CM2 * rng.gamma(SHORT_RIDGE_GAMMA_SHAPE) / SHORT_RIDGE_GAMMA_SHAPE
    remaining_count = rng.poisson(density * pixels_to_mm2(site_mask.sum()) / 100)
    for y, x in rng.permutation(sites)[: 6 * remaining_count].tolist():
        half_length = _sample_length(SHORT_RIDGE_LENGTH_RANGE_MM, rng) / 2
        points = complex(x, y) + half_length * np.exp(1j * orientation_field[y, x]) * np.array([-1, 0, 1])
        is_clear = np.abs(points[:, None] - minutiae).min(initial=np.inf) > mm_to_pixels(SHORT_RIDGE_CLEARANCE_MM)
        if remaining_count and is_clear and ridge_map[y, x] < -0.9:
            tangent, normal = _compute_feature_coordinates(orientation_field[y, x])
            shift = np.arctan2(normal, tangent + half_length) - np.arctan2(normal, tangent - half_length)
            distance = np.hypot(np.maximum(np.abs(tangent) - half_length, 0), normal)
            shift *= apply_linear_ramp(distance, *map(mm_to_pixels, SHORT_RIDGE_FADE_MM))
            _shift_phase(ridge_map, orientation_field, x, y, shift)
            minutiae, remaining_count = np.append(minutiae, points), remaining_count - 1


def add_scar(
    ridge_map: np.ndarray, orientation_field: np.ndarray, site_mask: np.ndarray, rng: Generator
) -> tuple[np.ndarray, Feature]:
    """Offset the ridges on either side of a healed cut within `site_mask`, in place. Returns its map and label."""
    sites = np.argwhere(site_mask)
    y, x = sites[rng.integers(len(sites))].tolist()
    angle, half_length = rng.uniform(0.7, np.pi - 0.7), _sample_length(SCAR_HALF_LENGTH_RANGE_MM, rng)
    tangent, normal = map(torch.from_numpy, _compute_feature_coordinates(orientation_field[y, x] + angle))
    normal += rng.normal(0, 1 / mm_to_pixels(SCAR_BEND_RADIUS_MM)) * tangent * tangent
    taper = apply_linear_ramp(tangent.abs(), half_length, 0.5 * half_length)
    step = 1.1 * (normal / mm_to_pixels(SCAR_STEP_WIDTH_MM)).tanh()
    shift = step * compute_gaussian_weight(normal, mm_to_pixels(SCAR_DISTORTION_SIGMA_MM)) * taper
    _shift_phase(ridge_map, orientation_field, x, y, shift.numpy())
    sigma = _sample_length(SCAR_SIGMA_RANGE_MM, rng)
    line = compute_gaussian_weight(normal, sigma) * taper
    scar = np.zeros_like(ridge_map)
    scar[_get_window(x, y, FEATURE_WINDOW_RADIUS_MM)] = apply_linear_ramp(line, 0.1, 0.7).numpy()
    sizes_mm = pixels_to_mm(2 * half_length), pixels_to_mm(SIGMAS_PER_WIDTH * sigma)
    return scar, Feature("scar", x, y, orientation_field[y, x] + angle, *sizes_mm)
