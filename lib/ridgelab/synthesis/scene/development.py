"""From guidance to a simulated latent: skin leaves a deposit, and a technique develops it."""

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.units import PPI, mm_to_whole_pixels
from ridgelab.image_processing.filters import apply_linear_ramp, compute_bounding_box
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.scene.clutter import combine_deposits
from ridgelab.synthesis.scene.definitions import Surface, Technique
from ridgelab.synthesis.scene.techniques import PROCESSES

TAPER_MARGIN_MM = 0.508
MIN_DEFOCUS_MM = 0.01  # less changes no pixel
CAMERA_NOISE = 0.008


def simulate_deposit(guidance: Guidance, rng: Generator, skin: Tensor | None = None, *, ppi: float = PPI) -> Tensor:
    """The deposit of a contact, 0 to 1. `skin` is the same finger's darkness in a real print, for its fine texture."""
    deposit, box = (
        guidance.residue.clone(),
        compute_bounding_box(guidance.mask, mm_to_whole_pixels(TAPER_MARGIN_MM, ppi)),
    )
    if guidance.mask[..., *box].numel():
        ridge_deposit = _simulate_ridge_deposit(guidance[box], None if skin is None else skin[box], rng, ppi)
        deposit[..., *box] = combine_deposits(ridge_deposit, deposit[..., *box])
    return deposit


def _simulate_ridge_deposit(guidance: Guidance, skin: Tensor | None, rng: Generator, ppi: float) -> Tensor:
    context, pressure, strength = (
        RenderContext.from_image(guidance.mask, rng, ppi),
        guidance.pressure,
        guidance.strength,
    )
    grain, mottle = context.generate_smooth_noise(0.2032), context.generate_smooth_noise(0.28)
    height = guidance.ridges * (1 - 2 * guidance.reversal)
    ridges = apply_linear_ramp(height + 0.13 * grain + 1.7 * (pressure - 0.47), -0.5, 0.5)
    if skin is not None:
        ridges *= 0.35 + 0.65 * skin.maximum(guidance.reversal)
    ridges *= 0.35 + 0.65 * apply_linear_ramp(pressure, 0.05, 0.45)
    blotches = 0.16 * mottle + 0.14 * context.generate_streak_noise(1.524, 0.6096, rng.uniform(0, np.pi))
    smudge = (pressure * (1 + blotches)).clip(0, 1)
    clarity = guidance.legibility * apply_linear_ramp(context.blur_image(guidance.ridges.abs(), 0.1524), 0.05, 0.45)
    taper = apply_linear_ramp(context.blur_image(guidance.mask, 0.254), 0.47, 0.92)  # over the outer 0.36 mm
    coverage = (taper * (1 + 0.3 * (1 - taper**3) * mottle)).clip(0, 1) * guidance.mask
    # A thin film recedes into droplets, so a weak ridge is both faint and broken.
    amount = strength.sqrt() * apply_linear_ramp(mottle + strength * (2 + 5 * strength), -0.6, 1.2)
    return smudge.lerp(ridges, clarity) * coverage * amount


def develop_deposit(
    deposit: Tensor, background: Tensor, surface: Surface, technique: Technique, rng: Generator, *, ppi: float = PPI
) -> Tensor:
    """The image of a developed deposit on `background`, gray from 0 to 1."""
    context = RenderContext.from_image(deposit, rng, ppi)
    if surface.roughness:  # skin contacts only the high points
        relief = (background - context.blur_image(background, 0.254)) / 0.04
        deposit = (deposit * (1 + surface.roughness * relief.clip(-1.5, 1))).clip(0, 1)
    coverage = PROCESSES[technique.process](deposit, context, technique.grain_mm * rng.uniform(0.85, 1.2))
    if technique.tone == "fluorescent":
        coverage = 0.8 * coverage + 0.35 * context.blur_image(coverage, 0.1778)  # scattered fluorescence
    coverage = context.blur_image(coverage, rng.uniform(0.02286, 0.04064))  # the camera's optics
    return background * (1 - (coverage * (technique.opacity * rng.uniform(0.8, 1.08))).clip(0, 0.97))


def defocus_image(image: Tensor, defocus_mm: float, context: RenderContext) -> Tensor:
    """The camera's own noise is added after its optics, so it stays sharp."""
    if defocus_mm < MIN_DEFOCUS_MM:
        return image
    blurred = context.blur_image(image, defocus_mm)
    return blurred.add(context.generate_white_noise(), alpha=CAMERA_NOISE * context.scale).clip_(0, 1)
