"""Material textures. Each is a change in reflectance of about ±1, which the catalogue scales.

All take the context, the object's angle in radians, and a characteristic size. Lengths are in millimetres.
"""

import itertools
import math
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.image_processing.filters import apply_linear_ramp, compute_gradients
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import compute_gaussian_weight, standardize_values
from ridgelab.synthesis.scene.definitions import MIN_TEXTURE_SIZE_MM
from ridgelab.synthesis.scene.rasterization import to_line_thickness, to_quantized_pixels

DENSITY_AREA_MM2 = 26.0096**2  # densities are counts in the area of a default latent image


def shade_relief(context: RenderContext, height: Tensor) -> Tensor:
    """The height map under oblique light from a random direction."""
    (gradient_x, gradient_y), light_angle = compute_gradients(height), context.rng.uniform(0, 2 * np.pi)
    return standardize_values(gradient_x * np.cos(light_angle) + gradient_y * np.sin(light_angle))


def _sample_count(context: RenderContext, density: float) -> int:
    return 1 + int(context.rng.poisson(density * math.prod(context.shape_mm) / DENSITY_AREA_MM2))


def _compute_tanh(values: Tensor) -> Tensor:
    return 2 * (2 * values).sigmoid() - 1  # on a CPU, a third of the time of torch.tanh


def render_mottle(context: RenderContext, angle: float, size_mm: float = 2.032) -> Tensor:
    detail_mm = max(MIN_TEXTURE_SIZE_MM, size_mm / 4)
    return 0.8 * context.generate_smooth_noise(size_mm) + 0.5 * context.generate_smooth_noise(detail_mm)


def render_fibres(context: RenderContext, angle: float, size_mm: float = 1.8288) -> Tensor:
    light, dark = (context.generate_strokes(_sample_count(context, 900), size_mm, 0.25) for _ in range(2))
    return 2 * (light - dark) + 0.5 * context.generate_smooth_noise(0.1524)


def render_flecks(context: RenderContext, angle: float, size_mm: float = 2.032) -> Tensor:
    return (context.generate_dots(size_mm, 0.04572) + context.generate_dots(3 * size_mm, 0.1016)).clip(max=1)


def render_scratches(context: RenderContext, angle: float, size_mm: float = 11.176) -> Tensor:
    return context.generate_strokes(_sample_count(context, 16), size_mm, 0.04)


def render_brushed_finish(context: RenderContext, angle: float, size_mm: float = 8.128) -> Tensor:
    fine_streaks = context.generate_streak_noise(size_mm, 0.06604, angle)
    return 0.8 * fine_streaks + 0.5 * context.generate_streak_noise(3 * size_mm, 0.7112, angle)


def render_stipple(context: RenderContext, angle: float, size_mm: float = 0.6096) -> Tensor:
    """Roller paint and moulded plastic."""
    return shade_relief(context, _compute_tanh(context.generate_smooth_noise(size_mm)))


def render_cells(context: RenderContext, angle: float, size_mm: float = 1.1176) -> Tensor:
    """Leather grain or polystyrene beads: Voronoi cells with one seed in each square of side `size_mm`."""
    side, (height, width) = to_quantized_pixels(context, size_mm), context.shape
    row_count, column_count = height // side + 1, width // side + 1
    seeds = to_device(context.rng.uniform(0, side, (2, row_count + 2, 1, column_count + 2, 1)), context.device)
    offsets = torch.arange(float(side), device=context.device)
    nearest = second = torch.full((row_count, side, column_count, side), 8.0 * side**2, device=context.device)
    for row, column in itertools.product(range(3), repeat=2):
        y, x = seeds[:, row : row + row_count, :, column : column + column_count]
        squared = (y + (row - 1) * side - offsets[:, None, None]).square() + (x + (column - 1) * side - offsets) ** 2
        nearest, second = nearest.minimum(squared), second.minimum(nearest.maximum(squared))
    nearest, second = (values.view(row_count * side, -1)[:height, :width].sqrt() for values in (nearest, second))
    seams = context.blur_image(apply_linear_ramp(second - nearest, context.to_pixels(0.1016), 0), 0.05588)
    return 0.3 * shade_relief(context, context.blur_image(nearest, 0.1016)) - 2.5 * seams


def render_wood(context: RenderContext, angle: float, size_mm: float = 2.3368) -> Tensor:
    ring_index = context.compute_coordinates_mm(angle)[1] / size_mm
    ring_index += 1.1 * context.generate_streak_noise(30.48, 6.604, angle)
    vessels = apply_linear_ramp(context.generate_streak_noise(1.3208, 0.08128, angle), 1, 2)
    rings = context.blur_image((ring_index - ring_index.floor()) ** 3, 0.0508)
    return 0.5 - 1.6 * rings - vessels + 0.25 * context.generate_streak_noise(7.62, 0.1524, angle)


def render_weave(context: RenderContext, angle: float, size_mm: float = 1.016) -> Tensor:
    """The scrim under duct tape's adhesive: dense warp and sparse weft threads, neither straight."""
    tangent, normal = context.compute_coordinates_mm(angle)
    warp = ((normal + 0.06604 * context.generate_smooth_noise(2.54)) * (np.pi / size_mm)).cos().square()
    weft = ((tangent + 0.1524 * context.generate_smooth_noise(3.048)) * (np.pi / size_mm / 2.3)).cos().square()
    threads = torch.maximum(warp**3, weft.square().square().square())
    return 0.7 - 1.8 * threads + 0.35 * shade_relief(context, threads)


def render_flutes(context: RenderContext, angle: float, size_mm: float = 6.096) -> Tensor:
    """Corrugation under a liner, or moulded ribs."""
    phase = context.compute_coordinates_mm(angle)[0] * (2 * np.pi / size_mm) + context.rng.uniform(0, 7)
    return phase.sin() + 0.4 * (2 * phase).sin()


def render_crepe(context: RenderContext, angle: float, size_mm: float = 2.286) -> Tensor:
    return context.generate_streak_noise(size_mm, 0.16256, angle + np.pi / 2)


def render_wrinkles(context: RenderContext, angle: float, size_mm: float = 6.604) -> Tensor:
    """Folds in a film, with glare on the slopes that face the light."""
    slope = torch.zeros(context.shape, device=context.device)
    for width_mm in (size_mm, size_mm, size_mm / 2, size_mm / 3):
        fold = context.generate_streak_noise(4 * width_mm, width_mm, context.rng.uniform(0, np.pi))
        sharpness = apply_linear_ramp(context.generate_smooth_noise(1.5 * width_mm), -0.6, 1)
        slope += _compute_tanh(30 * fold) * compute_gaussian_weight(fold, 0.45) * sharpness  # two opposite faces
    slope = standardize_values(slope)
    return 0.3 * slope + 1.2 * apply_linear_ramp(slope, 1.5, 3)


def render_glare(context: RenderContext, angle: float, size_mm: float = 2.032) -> Tensor:
    """A lamp's reflection in a glossy surface."""
    distance = context.compute_coordinates_mm(context.rng.uniform(0, np.pi))[1]
    distance += 0.6096 * context.generate_smooth_noise(10.16)
    distance -= context.rng.uniform(0.25, 0.45) * min(context.shape_mm)
    return (1.4 * compute_gaussian_weight(distance, size_mm)).clip(max=1)


def render_tape_edges(context: RenderContext, angle: float, size_mm: float = 20.32) -> Tensor:
    """A strip of width `size_mm`, the dirt line along its edges, and the backing outside it."""
    distance = (context.compute_coordinates_mm(angle + np.pi / 2)[1] + context.rng.normal(0, 0.7112)).abs()
    distance -= size_mm / 2
    dirt = 0.85 + 0.12 * context.generate_smooth_noise(0.2032) + 0.2 * context.generate_smooth_noise(3.556)
    return compute_gaussian_weight(distance, 0.08636) * dirt + 0.45 * apply_linear_ramp(distance, 0, 0.1016)


def render_bubbles(context: RenderContext, angle: float, size_mm: float = 0.5588) -> Tensor:
    """Ellipses with a bright outline and a dark interior."""
    image, rng = np.full(context.shape, 66, np.uint8), context.rng
    for _ in range(_sample_count(context, 7)):
        centre = tuple(rng.uniform(0, 1, 2) * context.shape[::-1])
        width = context.to_pixels(size_mm) * rng.lognormal(0.4, 0.5)
        ellipse = centre, (width, width * rng.uniform(1, 1.8)), rng.uniform(0, 180)
        cv2.ellipse(image, ellipse, 0, -1)
        cv2.ellipse(image, ellipse, 255, to_line_thickness(context, 0.146))
    return 1.35 * context.blur_image(context.upload_drawing(image), 0.04572) - 0.35


def render_rim(context: RenderContext, angle: float, size_mm: float = 55.88) -> Tensor:
    """The concentric rim of a plate or a lid of radius `size_mm`."""
    tangent, normal = context.compute_coordinates_mm(context.rng.uniform(0, 2 * np.pi))
    distance = tangent.hypot(normal + (size_mm - 0.33 * min(context.shape_mm))) - size_mm
    return (
        compute_gaussian_weight(distance, 0.2032)
        + 0.6 * compute_gaussian_weight(distance - 1.1176, 0.1016)
        + 0.5 * apply_linear_ramp(distance, 1.524, 4.572)
        - 0.4 * compute_gaussian_weight(distance + 0.6096, 0.3556)
    )


def render_joints(context: RenderContext, angle: float, size_mm: float = 2.2352) -> Tensor:
    """Grout between tiles, or a screen's bezel."""
    height_mm, width_mm = context.shape_mm
    x, y = context.compute_coordinates_mm(angle + np.pi / 2 * context.rng.integers(4))
    distance = torch.minimum((x - 0.42 * width_mm).abs(), (y - context.rng.uniform(0.4, 0.55) * height_mm).abs())
    joints = apply_linear_ramp(distance - size_mm / 2, 0.1016, -0.1016)
    return joints * (1 + 0.15 * context.generate_smooth_noise(0.1524))


# The keys are the catalogue's words.
MATERIAL_TEXTURES: dict[str, Callable[..., Tensor]] = {
    "mottle": render_mottle,
    "fibres": render_fibres,
    "flecks": render_flecks,
    "scratches": render_scratches,
    "brushed": render_brushed_finish,
    "stipple": render_stipple,
    "cells": render_cells,
    "wood": render_wood,
    "weave": render_weave,
    "flutes": render_flutes,
    "crepe": render_crepe,
    "wrinkles": render_wrinkles,
    "glare": render_glare,
    "tape_edges": render_tape_edges,
    "bubbles": render_bubbles,
    "rim": render_rim,
    "joints": render_joints,
}
