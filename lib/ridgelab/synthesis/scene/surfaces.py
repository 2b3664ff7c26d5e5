"""The image of a surface after development, without the print."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.units import PPI
from ridgelab.image_processing.filters import apply_linear_ramp, blur_image
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import CELL_SIZE, compute_gaussian_weight, sample_image, to_pixels
from ridgelab.synthesis.scene.definitions import Surface, Technique
from ridgelab.synthesis.scene.printing import PRINTED_TEXTURES
from ridgelab.synthesis.scene.random_textures import render_random_texture
from ridgelab.synthesis.scene.textures import MATERIAL_TEXTURES, render_bubbles, render_tape_edges

TEXTURES = MATERIAL_TEXTURES | PRINTED_TEXTURES | {"random": render_random_texture}
BRISTLE_SPACING_MM = 0.1016
BRUSH_MARK_LENGTH_MM = 7.62


def render_background(surface: Surface, technique: Technique, context: RenderContext, contrast: float = 1) -> Tensor:
    """Gray from 0 to 1. `contrast` scales the surface's layers and the developer's haze.

    For a light developer the image is a negative, so that ridges are always dark.
    """
    rng = context.rng
    # A photographer aligns most exhibits with the frame.
    angle = rng.normal(0, 0.15 if rng.random() < 0.5 else 2) + np.pi / 2 * rng.integers(4)
    background = _render_reflectance(surface, context, angle, contrast)
    if surface.lifted and technique.lifts:
        background = _render_lift(background, context, angle)
    elif technique.tone == "fluorescent":  # through the barrier filter, the surface fluoresces only weakly
        background = 0.97 - 0.27 * surface.tone - 0.55 * (background - surface.tone)
    elif technique.tone == "light":
        background = 0.97 - 0.9 * background
    if technique.haze:
        background.addcmul_(
            background,
            _render_haze(technique, context),
            value=-technique.haze * min(contrast, 2) * rng.uniform(0.5, 1.4),
        )
    background.addcmul_(background, context.generate_smooth_noise(17.78), value=0.035)
    sensor_noise = context.generate_white_noise()
    noise_sigma = rng.uniform(0.004, 0.012) * context.ppi / PPI  # the same noise power for each unit of area
    return context.blur_image(background, 0.02794).add(sensor_noise, alpha=noise_sigma).clip_(0, 1)


def _render_reflectance(surface: Surface, context: RenderContext, angle: float, contrast: float) -> Tensor:
    rng = context.rng
    image = torch.full(context.shape, surface.tone + rng.normal(0, 0.02), device=context.device)
    for layer in surface.layers:
        size_mm = [layer.size_mm * rng.uniform(0.9, 1.1)] if layer.size_mm else []
        strength = float(np.clip(layer.strength * contrast * rng.uniform(0.75, 1.25), -0.9 * surface.tone - 0.05, 1))
        image.add_(TEXTURES[layer.texture](context, angle, *size_mm), alpha=strength)
    if surface.radius_mm:  # a cylinder's shading, its specular highlight, and the backdrop beyond its edges
        x = replace(context, shape=(1, context.shape[1])).compute_coordinates_mm(0)[0] / surface.radius_mm
        image *= 0.45 + 0.55 * (1 - x * x).clip(0, 1).sqrt()
        image += 0.3 * compute_gaussian_weight(x - rng.choice([-1, 1]).item() * rng.uniform(0.4, 0.7), 0.045)
        image += (0.5 - image) * apply_linear_ramp(x.abs(), 1, 1.02)
    return image.clip_(0.02, 1)


def _render_lift(reflectance: Tensor, context: RenderContext, angle: float) -> Tensor:
    """Tape on a backing card, with the powder that adhered to the surface's own marks."""
    local_mean = to_pixels(blur_image(reflectance, context.to_pixels(0.4064), CELL_SIZE), context.shape)
    marks = (reflectance - local_mean).abs().clip(max=0.3)
    edges = render_tape_edges(context, angle, context.rng.uniform(0.8, 0.95) * context.shape_mm[1])
    return 0.9 - 1.3 * marks - 0.3 * edges - 0.25 * render_bubbles(context, angle)


def _render_haze(technique: Technique, context: RenderContext) -> Tensor:
    """The developer that the surface retains without a deposit."""
    patches = apply_linear_ramp(context.generate_smooth_noise(6.604), -1.3, 2)
    if technique.process == "dusting":
        powder = patches * (1 + 0.45 * context.generate_smooth_noise(technique.grain_mm))
        return (powder + 0.6 * _render_brush_marks(context)).clip(min=0) + 2 * context.generate_dots(0.8128, 0.03556)
    if technique.process == "polymerising":
        return 0.7 * patches + 3.5 * context.generate_dots(0.3556, 0.0381, patches)
    if technique.process == "settling":  # rinse water leaves drying marks along a contour of its level
        level = context.generate_smooth_noise(7.62) + 0.06 * context.generate_smooth_noise(0.6096)
        clots = apply_linear_ramp(context.generate_dots(1.3208, 0.07112), 0.3, 0.8)
        return 0.7 * patches + 0.9 * compute_gaussian_weight(level - 0.7, 0.04) + 4 * clots
    return patches * (1 + 0.25 * context.generate_smooth_noise(0.7112))


def _render_brush_marks(context: RenderContext) -> Tensor:
    """The concentric arcs of a rotating brush."""
    tangent, normal = context.compute_coordinates_mm(context.rng.uniform(0, 2 * np.pi))
    radius_mm = tangent.hypot(normal + context.rng.uniform(0.8, 1.6) * max(context.shape_mm))
    knots = context.generate_white_noise((round(4 * max(context.shape_mm) / BRISTLE_SPACING_MM), 16))
    marks = sample_image(knots, tangent / BRUSH_MARK_LENGTH_MM + 8, radius_mm / BRISTLE_SPACING_MM, "bilinear")
    return marks * apply_linear_ramp(context.generate_smooth_noise(5.588), 0, 1.6)
