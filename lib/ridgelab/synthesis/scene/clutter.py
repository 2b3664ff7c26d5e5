"""What an exhibit holds besides prints: ridgeless deposits, damage to the residue, marks and uneven illumination."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

from ridgelab.image_processing.filters import Box, apply_linear_ramp
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import compute_gaussian_weight, to_pixels
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.scene.rasterization import to_line_thickness
from ridgelab.synthesis.scene.textures import DENSITY_AREA_MM2, render_bubbles

MIN_DIRT_RESIDUE = 0.1
DISPLACED_FRACTION = 0.65


@dataclass(eq=False)
class Clutter:
    """Maps at 500 ppi, or batches of them."""

    residue: Tensor  # developed together with the prints
    retention: Tensor  # the fraction of the prints' residue that wipes and drops have left
    shading: Tensor  # multiplies the background

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.residue, self.retention, self.shading))

    def add_residue(self, box: Box, residue: Tensor) -> None:
        self.residue[box] = combine_deposits(self.residue[box], residue.clip(0, 1))


def combine_deposits(first: Tensor, second: Tensor) -> Tensor:
    return first + second * (1 - first)


def add_clutter(guidance: Guidance, further_deposit: Tensor, clutter: Clutter) -> Guidance:
    """`guidance` among the `further_deposit` of other prints, and `clutter`."""
    residue = combine_deposits(further_deposit * clutter.retention, clutter.residue)
    # Where it is clear, the finger has displaced a part of what lay on the surface.
    residue *= 1 - DISPLACED_FRACTION * guidance.legibility * apply_linear_ramp(guidance.pressure, 0.1, 0.45)
    residue = combine_deposits(guidance.residue * clutter.retention, residue)
    legibility = guidance.legibility * clutter.retention
    return replace(guidance, residue=residue, legibility=legibility, strength=guidance.strength * clutter.retention)


def compute_dirt_mask(guidance: Guidance, clutter: Clutter) -> Tensor:
    """Where ridgeless residue is left in `guidance`, a result of `add_clutter`."""
    return clutter.residue.minimum(guidance.residue) > MIN_DIRT_RESIDUE


def render_clutter(level: float, is_latent: bool, context: RenderContext) -> Clutter:
    """A higher `level`, from 0 to 1, adds items to those of a lower one. 0 gives none."""
    zeros = torch.zeros(context.shape, device=context.device)
    clutter, area_ratio = Clutter(zeros, zeros + 1, zeros + 1), math.prod(context.shape_mm) / DENSITY_AREA_MM2
    for add_item, slot_count, probability, is_local in LATENT_ITEMS if is_latent else SENSOR_ITEMS:
        for _ in range(max(1, round(slot_count * area_ratio)) if is_local else slot_count):
            threshold, seed = context.rng.random(), context.rng.integers(2**48)
            if threshold < level * probability:
                add_item(clutter, replace(context, rng=np.random.default_rng(seed)))
    return clutter


def _sample_patch(context: RenderContext, radius_mm: float, elongation: float) -> tuple[Box, RenderContext, Tensor]:
    """An irregular ellipse anywhere: its box, its context, and a map from 0 at its edge to 1 at its centre."""
    rng, extent = context.rng, round(context.to_pixels(1.25 * radius_mm * elongation)) + 8
    y, x = (int(rng.uniform(0, side)) for side in context.shape)
    box = np.s_[
        max(0, y - extent) : min(context.shape[0], y + extent), max(0, x - extent) : min(context.shape[1], x + extent)
    ]
    patch = replace(context, shape=(box[0].stop - box[0].start, box[1].stop - box[1].start))
    cells, angle = patch.cells, rng.uniform(0, np.pi)
    offset = complex(x - (box[1].start + box[1].stop) / 2, y - (box[0].start + box[0].stop) / 2) * np.exp(-1j * angle)
    tangent, normal = cells.compute_coordinates(angle)
    radius = ((tangent - offset.real) / elongation).hypot(normal - offset.imag) / context.to_pixels(radius_mm)
    noise = 0.07 * cells.generate_smooth_noise(radius_mm) + 0.03 * cells.generate_smooth_noise(max(0.5, radius_mm / 4))
    return box, patch, to_pixels(1 - radius + noise.clip(-0.2, 0.2), patch.shape)


def _add_smudge(clutter: Clutter, context: RenderContext) -> None:
    """A touch that slid, or a glove's."""
    rng = context.rng
    box, patch, height = _sample_patch(context, rng.uniform(1.5, 5.5), rng.uniform(1, 1.9))
    streaks = patch.generate_streak_noise(rng.uniform(1, 6), rng.uniform(0.12, 0.4), rng.uniform(0, np.pi))
    texture = 1 + rng.uniform(0.08, 0.3) * streaks + 0.22 * patch.generate_smooth_noise(2.5)
    clutter.add_residue(box, rng.uniform(0.3, 0.9) * apply_linear_ramp(height, 0, rng.uniform(0.25, 0.9)) * texture)


def _add_fabric_impression(clutter: Clutter, context: RenderContext) -> None:
    """The weave or the knit of a sleeve or a glove, often at the ridges' own period."""
    rng = context.rng
    box, patch, height = _sample_patch(context, rng.uniform(3, 7), rng.uniform(1, 1.6))
    pitch_mm = rng.uniform(0.4, 1.2)
    u, v = (
        (axis + 0.12 * patch.generate_smooth_noise(4)) * (2 * np.pi / pitch_mm)
        for axis in patch.compute_coordinates_mm(rng.uniform(0, np.pi))
    )
    if rng.random() < 0.5:
        threads = 0.6 * u.cos() + 0.6 * (v * rng.uniform(0.7, 1.3)).cos()
    else:  # columns of V-shaped loops
        threads = (v + 3 * (u / 2).sin().abs()).cos() * u.sin().abs().sqrt() - 0.5 * u.cos().square()
    contact = threads + 0.25 * patch.generate_smooth_noise(0.25) + 0.35 * patch.generate_smooth_noise(2.5)
    clutter.add_residue(
        box, rng.uniform(0.5, 0.95) * apply_linear_ramp(contact, 0, 0.7) * apply_linear_ramp(height, 0, 0.4)
    )


def _add_drop(clutter: Clutter, context: RenderContext) -> None:
    """A drop dissolves the residue under it, and leaves a ring as it dries."""
    rng = context.rng
    radius_mm = 0.4 + 2.2 * rng.random() ** 2
    box, _, height = _sample_patch(context, radius_mm, rng.uniform(1, 1.3))
    interior = apply_linear_ramp(height * radius_mm, 0, 0.1)
    clutter.retention[box] *= 1 - rng.uniform(0.6, 1) * interior
    ring = compute_gaussian_weight(height * radius_mm, rng.uniform(0.04, 0.12))
    clutter.add_residue(box, rng.uniform(0.5, 1) * ring + rng.random() ** 2 * interior)


def _add_wipe(clutter: Clutter, context: RenderContext) -> None:
    """A stroke across the surface removes residue, and spreads some of it in streaks."""
    rng, cells, angle = context.rng, context.cells, context.rng.uniform(0, np.pi)
    tangent, normal = cells.compute_coordinates_mm(angle)
    distance_mm = normal + rng.normal(0, 0.008) * tangent.square() - rng.uniform(-0.5, 0.5) * min(context.shape_mm)
    half_width_mm = rng.uniform(0.6, 3.5)
    band = apply_linear_ramp(
        distance_mm.abs() + 0.25 * cells.generate_streak_noise(12, 0.7, angle), half_width_mm, 0.5 * half_width_mm
    )
    band = to_pixels(band * apply_linear_ramp(cells.generate_smooth_noise(14), -1.5, 0), context.shape)
    streaks = context.generate_streak_noise(rng.uniform(5, 20), rng.uniform(0.1, 0.3), angle)
    clutter.retention *= 1 - band * (rng.uniform(0.5, 0.9) + 0.2 * streaks).clip(0, 1)
    clutter.add_residue(np.s_[:, :], band * rng.uniform(0.15, 0.65) * (1 + 0.45 * streaks))


def _add_background_development(clutter: Clutter, context: RenderContext) -> None:
    """Grease or damp that takes up the developer over a large area."""
    rng, cells = context.rng, context.cells
    field = cells.generate_smooth_noise(rng.uniform(8, 20)) + 0.35 * cells.generate_smooth_noise(2.5)
    field += 0.15 * cells.generate_smooth_noise(0.7)
    start = rng.uniform(-0.3, 0.9)
    stain = apply_linear_ramp(field, start, start + rng.uniform(0.8, 2.5))
    clutter.add_residue(np.s_[:, :], to_pixels(rng.uniform(0.15, 0.45) * stain, context.shape))


def _add_pen_strokes(clutter: Clutter, context: RenderContext) -> None:
    """An examiner's arc round a mark, or a scribbled label."""
    rng, drawing, scale = context.rng, np.zeros(context.shape, np.uint8), context.to_pixels(1)
    centre, phase = complex(*(rng.uniform(0, 1, 2) * context.shape[::-1])), np.linspace(0, 1, 120)
    if rng.random() < 0.5:
        centre = (centre + complex(*context.shape[::-1])) / 3
        path = rng.uniform(10, 15) * (1 + 0.06 * np.sin(9 * phase)) * np.exp(1j * rng.uniform(1.5, 5.5) * phase)
    else:
        knots = np.linspace(-0.5, 0.5, 14) * rng.uniform(6, 18) + rng.normal(0, 0.8, 14) + 1j * rng.normal(0, 1.4, 14)
        path = CubicSpline(np.linspace(0, 1, 14), knots)(phase)
    path = centre + scale * path * np.exp(1j * rng.uniform(0, 2 * np.pi))
    points = (16 * np.column_stack([path.real, path.imag])).astype(np.int32)
    cv2.polylines(drawing, [points], False, 255, to_line_thickness(context, rng.uniform(0.2, 0.7)), cv2.LINE_AA, 4)
    ink = context.blur_image(context.upload_drawing(drawing), 0.04) * (1 + 0.1 * context.generate_smooth_noise(0.4))
    clutter.shading *= (1 - rng.uniform(0.55, 0.92) * ink).clip(min=0.04)
    clutter.retention *= (1 - 0.8 * ink).clip(min=0)


def _add_lifting_tape(clutter: Clutter, context: RenderContext) -> None:
    """The edge of a strip, its bubbles, and the line that a pause in laying it leaves."""
    rng = context.rng
    tangent, normal = context.compute_coordinates_mm(rng.uniform(0, 2 * np.pi))
    edge_mm = normal - rng.uniform(0.2, 0.45) * min(context.shape_mm)
    dirt = compute_gaussian_weight(edge_mm, rng.uniform(0.06, 0.2)) * (0.8 + 0.2 * context.generate_smooth_noise(0.5))
    is_covered, bubbles = edge_mm < 0, render_bubbles(context, 0, rng.uniform(0.4, 1.2))
    pause = compute_gaussian_weight(tangent - rng.uniform(-0.4, 0.4) * min(context.shape_mm), rng.uniform(0.05, 0.15))
    clutter.shading *= 1 - rng.uniform(0.3, 0.7) * dirt - is_covered * (rng.uniform(0.03, 0.14) + 0.25 * bubbles)
    clutter.retention *= 1 - is_covered * pause.maximum(apply_linear_ramp(bubbles, -0.1, -0.3))


def _add_uneven_illumination(clutter: Clutter, context: RenderContext) -> None:
    """A lamp to one side, the lens's vignetting, and sometimes a shadow."""
    rng, cells = context.rng, context.cells
    tangent, normal = (axis / max(context.shape_mm) for axis in cells.compute_coordinates_mm(rng.uniform(0, 2 * np.pi)))
    falloff = rng.uniform(0.1, 0.7) * (tangent + 0.35) + rng.uniform(0, 0.7) * (tangent.square() + normal.square())
    if rng.random() < 0.35:
        edge = normal + 0.03 * cells.generate_smooth_noise(10) - rng.uniform(0.1, 0.4)
        falloff += rng.uniform(0.2, 0.7) * apply_linear_ramp(edge, 0, rng.uniform(0.02, 0.2))
    exposure = 0.6 * falloff.mean()  # the camera compensates for a part of the loss
    clutter.shading *= to_pixels((exposure - falloff).exp().clip(max=1.08), context.shape)


def _add_tone_change(clutter: Clutter, context: RenderContext) -> None:
    """A darker part of the exhibit: a printed panel, a label's edge, a stain or the bench beside it."""
    rng, cells = context.rng, context.cells
    tangent, normal = cells.compute_coordinates_mm(rng.uniform(0, 2 * np.pi))
    edge_mm = normal + rng.normal(0, 0.012) * tangent.square() - rng.uniform(0, 0.38) * min(context.shape_mm)
    width_mm = rng.uniform(0.05, 0.15)
    if rng.random() < 0.4:  # a stain
        edge_mm += 2.5 * cells.generate_smooth_noise(9) + 0.4 * cells.generate_smooth_noise(1.8)
        width_mm = rng.uniform(0.2, 2.5)
    clutter.shading *= 1 - rng.uniform(0.15, 0.55) * apply_linear_ramp(to_pixels(edge_mm, context.shape), 0, width_mm)


def _add_sensor_dirt(clutter: Clutter, context: RenderContext) -> None:
    """Specks and a film of grease on the platen."""
    rng = context.rng
    box, patch, height = _sample_patch(context, rng.uniform(1.5, 6), rng.uniform(1, 2))
    envelope = apply_linear_ramp(height, 0, 0.5)
    specks = patch.generate_dots(rng.uniform(0.3, 1.2), rng.uniform(0.04, 0.1), envelope)
    clutter.add_residue(box, rng.uniform(0.3, 0.9) * specks + 0.2 * rng.random() ** 2 * envelope)


# An item, its number of slots, the probability of each at level 1, and whether that number grows with the frame.
type ClutterItem = tuple[Callable[[Clutter, RenderContext], None], int, float, bool]
LATENT_ITEMS: tuple[ClutterItem, ...] = (
    (_add_background_development, 1, 1.1, False),
    (_add_smudge, 4, 0.8, True),
    (_add_fabric_impression, 1, 0.35, True),
    (_add_wipe, 1, 0.5, False),
    (_add_drop, 4, 0.25, True),
    (_add_pen_strokes, 1, 0.4, False),
    (_add_lifting_tape, 1, 0.35, False),
    (_add_tone_change, 1, 1.0, False),
    (_add_uneven_illumination, 1, 1.6, False),
)
SENSOR_ITEMS: tuple[ClutterItem, ...] = ((_add_sensor_dirt, 3, 0.9, True),)
