"""How each process turns a deposit (0 to 1) into developer coverage (0 to 1). `grain_mm` is its particle size."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from ridgelab.image_processing.filters import apply_linear_ramp, compute_gradients
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import apply_motion_blur


def apply_powder(deposit: Tensor, context: RenderContext, grain_mm: float) -> Tensor:
    """Particles adhere at random, in proportion to the deposit; the brush drags some into the furrows."""
    brush_angle = context.rng.uniform(0, np.pi)
    powder = deposit * (1 + 0.14 * context.generate_streak_noise(4.572, 0.127, brush_angle))
    powder += 0.2 * apply_motion_blur(deposit, context.to_pixels(0.4572), brush_angle)
    powder += (
        0.3 * context.blur_image(deposit, 0.254) * apply_linear_ramp(context.generate_smooth_noise(2.286), 0.2, 1.8)
    )
    grain = 0.42 * powder.clip(0, 0.5).sqrt() * context.generate_smooth_noise(grain_mm)
    return apply_linear_ramp(powder * 0.85 + grain, 0.05, 1)


def apply_cyanoacrylate(deposit: Tensor, context: RenderContext, grain_mm: float) -> Tensor:
    """The polymer grows from droplets into a raised layer, which is lit from one side."""
    nuclei = context.blur_image(deposit, 0.04064)
    polymer = apply_linear_ramp(nuclei * (1 + 0.36 * context.generate_smooth_noise(grain_mm)), 0.3, 0.52)
    droplets = context.generate_dots(0.1778, 0.03048, context.blur_image(deposit, 0.2032))
    shading = context.to_pixels(0.05588) * compute_gradients(context.blur_image(polymer, 0.04064))[0]
    return (polymer * (0.5 + 0.25 * nuclei) + shading + 0.6 * droplets + 0.15 * nuclei).clip(0, 1)


def apply_vapour(deposit: Tensor, context: RenderContext, grain_mm: float) -> Tensor:
    """A vapour that the lipids absorb, or a metal film: continuous tone with no particles."""
    stain = 0.75 * context.blur_image(deposit, grain_mm / 2) + 0.35 * context.blur_image(deposit, 0.3556)
    return (stain * (0.9 + 0.12 * context.generate_smooth_noise(1.524))).clip(0, 1)


def apply_reagent(deposit: Tensor, context: RenderContext, grain_mm: float) -> Tensor:
    """Amino acids concentrate at the pores, so ridges develop partly as dots that diffuse along the fibres."""
    absorbed = context.blur_image(deposit, 0.06096)
    spots = context.generate_dots(0.19812, grain_mm / 2, (absorbed * 1.25).clip(0, 1) ** 3)
    stain = 0.3 * absorbed + 1.15 * spots / (0.8 + spots) * (1 + 0.15 * context.generate_smooth_noise(1.778))
    stain = stain.lerp(1.1 * absorbed, context.rng.uniform(0.15, 0.85))
    wicking = context.generate_streak_noise(0.3556, 0.0762, context.rng.uniform(0, np.pi))
    return ((stain + 0.22 * context.blur_image(deposit, 0.254)) * (1 + 0.12 * wicking)).clip(0, 1)


def apply_suspension(deposit: Tensor, context: RenderContext, grain_mm: float) -> Tensor:
    """A suspension painted on and rinsed off: solid, sharp ridges with pinholes, and clots between them."""
    adhesion = context.blur_image(deposit, 0.03556) * (1 + 0.13 * context.generate_smooth_noise(grain_mm))
    coating = apply_linear_ramp(adhesion, 0.24, 0.46) * (1 - context.generate_dots(0.762, 0.04572).clip(max=1))
    clots = context.generate_dots(0.6604, 0.06604, apply_linear_ramp(context.blur_image(deposit, 0.254), 0, 0.4))
    return (coating * (0.8 + 0.2 * deposit)).maximum(apply_linear_ramp(clots, 0.35, 0.6)).maximum(0.55 * deposit)


def apply_stain(deposit: Tensor, context: RenderContext, grain_mm: float) -> Tensor:
    """Ink, or dyed blood: a liquid that pressure displaces to the ridges' edges, and that pools."""
    liquid = context.blur_image(deposit, 0.04572) * (1 + 0.08 * context.generate_smooth_noise(grain_mm))
    film = apply_linear_ramp(liquid, 0.12, 0.7)
    pools = context.blur_image(deposit, 0.2032) * (1 + 0.35 * context.generate_smooth_noise(1.3208))
    edges = 0.9 * (film - context.blur_image(film, 0.08128)) * film
    return (film * 0.7 + edges + 0.45 * apply_linear_ramp(pools, 0.6, 1)).clip(0, 1)


# The keys are the catalogue's words.
PROCESSES: dict[str, Callable[[Tensor, RenderContext, float], Tensor]] = {
    "dusting": apply_powder,
    "polymerising": apply_cyanoacrylate,
    "condensing": apply_vapour,
    "reacting": apply_reagent,
    "settling": apply_suspension,
    "staining": apply_stain,
}
