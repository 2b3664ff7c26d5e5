"""Textures from broad procedural families, which no named material limits. Some have structure at the ridge period."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.image_processing.filters import apply_linear_ramp
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import sample_image, standardize_values
from ridgelab.synthesis.scene.printing import PRINTED_TEXTURES
from ridgelab.synthesis.scene.textures import render_cells, shade_relief

WARP_MARGIN = 24  # pixels round the image, into which its warp may reach
MAX_SHAPE_COUNT = 2500  # in the area of a default latent image


def render_random_texture(context: RenderContext, angle: float, size_mm: float = 1.0) -> Tensor:
    """One family or two, each warped and sometimes lit as a relief. `size_mm` scales their features."""
    working, rng = context.working_context, context.rng
    texture = _render_layer(working, size_mm)
    if rng.random() < 0.4:
        weight = apply_linear_ramp(
            working.generate_smooth_noise(rng.uniform(3, 20)), -(width := rng.uniform(0.05, 3)), width
        )
        texture = standardize_values(texture.lerp(_render_layer(working, size_mm), weight))
    return context.upsample_field(texture.clip_(-3.5, 3.5) * _sample_log_uniform(rng, 0.35, 1.6))


def _render_layer(context: RenderContext, size_mm: float) -> Tensor:
    rng, (height, width) = context.rng, context.shape
    padded = replace(context, shape=(height + 2 * WARP_MARGIN, width + 2 * WARP_MARGIN))
    render_family = rng.choice(np.array(list(FAMILIES)), p=list(FAMILIES.values()))
    layer = standardize_values(render_family(padded, size_mm))
    warp_size_mm, amplitude = rng.uniform(3, 14), 1.2 * rng.random() ** 2
    dx, dy = (
        (amplitude * warp_size_mm * context.generate_smooth_noise(warp_size_mm)).clip_(-WARP_MARGIN, WARP_MARGIN)
        for _ in range(2)
    )
    x, y = (torch.arange(WARP_MARGIN, WARP_MARGIN + side, device=context.device) for side in (width, height))
    layer = sample_image(layer, x + dx, y[:, None] + dy, "bilinear")
    if rng.random() < 0.35:
        layer = rng.uniform(0, 0.8) * layer + shade_relief(context, context.blur_image(layer, rng.uniform(0.03, 0.1)))
    if rng.random() < 0.5:
        layer += rng.uniform(0, 0.5) * context.generate_smooth_noise(_sample_log_uniform(rng, 0.08, 0.5))
    return standardize_values(layer) * rng.choice([-1, 1]).item()


def _sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _render_spectral_noise(context: RenderContext, size_mm: float) -> Tensor:
    """Power-law noise, which may be stretched, band-passed and passed through a nonlinearity."""
    rng, (height, width), angle = context.rng, context.shape, context.rng.uniform(0, np.pi)
    fy, fx = torch.fft.fftfreq(height, device=context.device)[:, None], torch.fft.rfftfreq(width, device=context.device)
    stretch = _sample_log_uniform(rng, 1.3, 12) if rng.random() < 0.45 else 1
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    frequency = ((fx * cosine + fy * sine) * stretch).hypot(fy * cosine - fx * sine) + 2e-3
    gain = frequency ** -rng.uniform(0.3, 1.7)
    if rng.random() < 0.45:
        period = context.to_pixels(size_mm * _sample_log_uniform(rng, 0.25, 2))
        gain = gain * (-0.5 * ((frequency * period).log() / rng.uniform(0.2, 0.8)).square()).clip(min=-30).exp()
    noise = standardize_values(torch.fft.irfft2(torch.fft.rfft2(context.generate_white_noise()) * gain, context.shape))
    threshold, slope = rng.normal(0, 0.7), rng.uniform(1.5, 8)
    return [noise, noise, (slope * (noise - threshold)).sigmoid(), (noise - threshold).abs().sqrt()][rng.integers(4)]


def _sample_shape_count(context: RenderContext, count: float) -> int:
    return 1 + int(min(count, MAX_SHAPE_COUNT) * np.prod(context.shape) / 512**2)


def _render_dead_leaves(context: RenderContext, size_mm: float) -> Tensor:
    """Opaque convex shapes of many sizes that cover each other, with shadows between them."""
    rng, radius = context.rng, context.to_pixels(size_mm * _sample_log_uniform(context.rng, 0.2, 1.2))
    count, corner_count = _sample_shape_count(context, 1.2e5 / radius**2), int(rng.choice([3, 4, 6, 12]))
    radii = radius * (0.7 + rng.pareto(rng.uniform(1.8, 4), (count, 1))).clip(max=8)
    angles = 2 * np.pi * (np.arange(corner_count) + rng.uniform(-0.3, 0.3, (count, corner_count))) / corner_count
    corners = radii * (np.cos(angles) + 1j * np.sin(angles) * rng.uniform(0.4, 1, (count, 1)))
    corners = corners * np.exp(1j * rng.uniform(0, np.pi, (count, 1)))
    polygons = np.stack([corners.real, corners.imag], -1) + rng.random((count, 1, 2)) * context.shape[::-1]
    drawing, outline_width = np.full(context.shape, 40, np.uint8), int(rng.integers(4))
    for polygon, gray in zip(polygons.astype(np.int32), rng.integers(60, 256, count).tolist(), strict=True):
        if outline_width:
            cv2.polylines(drawing, [polygon], True, gray // 4, outline_width + 1)
        cv2.fillConvexPoly(drawing, polygon, gray)
    return context.blur_image(context.upload_drawing(drawing), rng.uniform(0.03, 0.08))


def _render_fibre_mat(context: RenderContext, size_mm: float) -> Tensor:
    """Curved strands that cover each other, in any direction or combed."""
    rng, length = context.rng, context.to_pixels(size_mm * _sample_log_uniform(context.rng, 0.7, 8))
    count = _sample_shape_count(context, _sample_log_uniform(rng, 2e4, 3e5) / length)
    heading = rng.uniform(0, np.pi) + rng.normal(0, _sample_log_uniform(rng, 0.1, 3), (count, 1))
    heading = heading + np.cumsum(rng.normal(0, rng.uniform(0, 0.35), (count, 5)), 1)
    paths = np.cumsum(
        np.stack([np.cos(heading), np.sin(heading)], -1) * rng.uniform(0.1, 0.4, (count, 1, 1)) * length, 1
    )
    paths = (paths - paths[:, 2:3] + rng.random((count, 1, 2)) * context.shape[::-1]).astype(np.int32)
    drawing, max_width = np.full(context.shape, 50, np.uint8), int(rng.integers(2, 6))
    for group in np.array_split(paths, 24):
        cv2.polylines(drawing, list(group), False, int(rng.integers(256)), int(rng.integers(1, max_width)))
    return context.blur_image(context.upload_drawing(drawing), rng.uniform(0.03, 0.06))


def _render_periodic_tiles(context: RenderContext, size_mm: float) -> Tensor:
    """Gratings, weaves and courses of blocks, with any offset between the rows."""
    rng, period_mm = context.rng, size_mm * _sample_log_uniform(context.rng, 0.3, 4)
    u, v = (axis / period_mm for axis in context.compute_coordinates_mm(rng.uniform(0, np.pi)))
    u = u / _sample_log_uniform(rng, 1, 5) + rng.choice([0, 0.5, rng.random()]).item() * v.floor()
    tile_size = int(rng.integers(3, 9))
    tile = context.generate_white_noise((tile_size, tile_size)) * rng.uniform(0.1, 1)
    tile[0] += 2.5
    tile[:, 0] += 2.5 * rng.integers(2).item()
    tile = torch.nn.functional.pad(tile[None], (0, 1, 0, 1), "circular")[0]
    texture = sample_image(tile, (u - u.floor()) * tile_size, (v - v.floor()) * tile_size, "bilinear")
    return texture * (1 + rng.uniform(0, 0.4) * context.generate_smooth_noise(2 * period_mm))


def _render_voronoi_cells(context: RenderContext, size_mm: float) -> Tensor:
    return render_cells(context, 0, max(0.3, size_mm * _sample_log_uniform(context.rng, 0.4, 3)))


def _render_printing(context: RenderContext, size_mm: float) -> Tensor:
    rng = context.rng
    name, low_mm, high_mm = PRINTING_SIZES_MM[rng.integers(len(PRINTING_SIZES_MM))]
    printing = PRINTED_TEXTURES[name](context, rng.uniform(0, 2 * np.pi), _sample_log_uniform(rng, low_mm, high_mm))
    return printing + 0.03 * context.generate_smooth_noise(size_mm)


PRINTING_SIZES_MM = (
    *(("text", 0.9, 6), ("figures", 1, 6), ("handwriting", 3, 9)),
    *(("halftone", 0.2, 0.8), ("guilloche", 0.4, 1.5), ("barcode", 0.16, 0.4)),
)
FAMILIES: dict[Callable[[RenderContext, float], Tensor], float] = {
    _render_spectral_noise: 0.32,
    _render_dead_leaves: 0.18,
    _render_fibre_mat: 0.18,
    _render_periodic_tiles: 0.14,
    _render_voronoi_cells: 0.08,
    _render_printing: 0.1,
}
