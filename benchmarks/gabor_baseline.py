"""The ridge synthesis of release 0.1.0, by iterated Gabor filtering: the baseline of `ridge_maps.py`."""

import cv2
import numpy as np
from numpy.random import Generator

from ridgelab.core.units import PPI, mm_to_pixels
from ridgelab.image_processing.filters import apply_linear_ramp, apply_taps, blur_image, create_gabor_taps
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.ridges import normalize_amplitude

SYNTHESIS_PPI = PPI / 2
ITERATION_COUNT = 8
PERIOD_GAIN = 1.05  # the period of the result over that of the filter
SEED_SPACING_RANGE_MM = (0.508, 1.1176)  # closer seeds give more minutiae
FURROW_BIAS = 0.17  # real prints have more endings than bifurcations
JITTER_AMPLITUDE_MM, JITTER_SIZE_MM = 0.0127, 0.762
COHERENCE_SIGMA_MM, SMOOTHING_SIGMA_MM, UPSAMPLING_SIGMA_MM = 0.508, 0.0508, 0.04064


def synthesize_ridge_map(
    orientation_field: np.ndarray,
    ridge_period: np.ndarray,
    seed_density: np.ndarray,
    rng: Generator,
) -> np.ndarray:
    """cos ψ at 500 ppi, from maps at 250 ppi. `ridge_period` is in 500 ppi pixels, and `seed_density` is relative."""
    shape, filter_period, scale = orientation_field.shape, ridge_period / PERIOD_GAIN, SYNTHESIS_PPI / PPI
    taps = list(create_gabor_taps(orientation_field, filter_period, 0.48, 0.52, scale))
    min_spacing, max_spacing = (mm_to_pixels(spacing_mm, SYNTHESIS_PPI) for spacing_mm in SEED_SPACING_RANGE_MM)
    is_seed = rng.random(shape) < seed_density / rng.uniform(min_spacing, max_spacing) ** 2
    field = is_seed * rng.choice(np.array([-1, 1], np.float32), shape)
    for _ in range(ITERATION_COUNT):
        field = np.clip(2.2 * apply_taps(field, taps) - FURROW_BIAS, -1, 1)
    taps.clear()  # tens of megabytes
    # A longer filter removes ambiguous minutia pairs. It would straighten a core, so it is weighted by coherence.
    taps = list(create_gabor_taps(orientation_field, filter_period, 0.75, 0.55, scale))
    sigma = mm_to_pixels(COHERENCE_SIGMA_MM, SYNTHESIS_PPI)
    coherence = np.hypot(*(blur_image(function(2 * orientation_field), sigma) for function in (np.cos, np.sin)))
    straightness = apply_linear_ramp(coherence, 0.7, 0.93)
    field = blur_image(field, mm_to_pixels(SMOOTHING_SIGMA_MM, SYNTHESIS_PPI))
    for gain in (2.2, 2.2, 1):
        field += straightness * (np.clip(gain * apply_taps(field, taps) - (gain > 1) * FURROW_BIAS, -1.2, 1.2) - field)
    upsampled = cv2.resize(field, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_CUBIC)
    return _jitter_ridges(normalize_amplitude(blur_image(upsampled, mm_to_pixels(UPSAMPLING_SIGMA_MM))), rng)


def _jitter_ridges(ridge_map: np.ndarray, rng: Generator) -> np.ndarray:
    """Displace the ridges by smooth noise: a real ridge is a chain of units that are not exactly aligned."""
    y, x = (np.arange(side, dtype=np.float32) for side in ridge_map.shape)
    context, amplitude = RenderContext((len(y), len(x)), rng), mm_to_pixels(JITTER_AMPLITUDE_MM)
    dx, dy = (amplitude * context.generate_smooth_noise(JITTER_SIZE_MM).numpy() for _ in range(2))
    return np.clip(cv2.remap(ridge_map, x + dx, y[:, None] + dy, cv2.INTER_CUBIC), -1, 1)
