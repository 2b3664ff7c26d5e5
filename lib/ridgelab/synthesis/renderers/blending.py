"""The two methods of Joshi et al. 2023: a speckled or a stylised print, blended with a background."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.core.errors import RidgelabError
from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels
from ridgelab.image_processing.filters import (
    apply_linear_ramp,
    blur_image,
    compute_bounding_box,
    to_uint8,
    to_unit_range,
)
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.contact.contact_maps import compute_contact_maps
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.distractors import get_distractor_finger
from ridgelab.synthesis.renderers.simulation import SimulationRenderer
from ridgelab.synthesis.renderers.style_transfer import transfer_style
from ridgelab.synthesis.styles.appearance import Appearance
from ridgelab.synthesis.styles.bank import BankEntry
from ridgelab.synthesis.styles.embedding import PATCH_SIZE
from ridgelab.synthesis.styles.references import sample_ridge_patch

ALPHA_RANGE = (0.3, 0.8)
BASELINE_SPECKLE = 0.3
CONTENT_SPECKLE = 0.15  # the noise from which the decoder makes a reference's grain
SPECKLE_SIZE_MM = 0.1778
EDGE_SIGMA_MM = 0.254
PATCH_POSITION_RANGE_MM = (3.0, 9.0)  # in x and y: a part of a distractor finger that is inside its outline


class BlendRenderer:
    name = "blend"

    def render(self, guidance: Guidance, appearance: Appearance, rng: Generator) -> Tensor:
        image = render_speckled_print(
            guidance.signal, guidance.pressure, guidance.residue, BASELINE_SPECKLE, rng, guidance.strength
        )
        return _blend_images(image, appearance.background, rng)


class StyleTransferRenderer:
    name = "style-transfer"

    def check_style(self, style: str, entries: list[BankEntry]) -> None:
        if entries and not entries[0].image:
            raise RidgelabError(f"style-transfer needs an image, and {style!r} has none built in; pass a reference")

    def render(self, guidance: Guidance, appearance: Appearance, rng: Generator) -> Tensor:
        """Only the contact is stylised, so that the mask decides the print's extent."""
        if appearance.entry:
            reference = sample_ridge_patch(appearance.entry, rng, guidance.mask.device)
        else:
            reference = _simulate_ridge_patch(appearance, rng)
        weight = apply_linear_ramp(blur_image(guidance.deposit_mask, mm_to_pixels(EDGE_SIGMA_MM)), 0.3, 0.95)
        box, image = compute_bounding_box(weight > 0), appearance.background[::4, ::4].median().repeat(weight.shape)
        crop, weight = guidance[box], weight[box]
        if weight.numel():
            content = render_speckled_print(
                crop.signal, crop.pressure, crop.residue, CONTENT_SPECKLE, rng, crop.strength
            )
            opacity = weight * apply_linear_ramp(crop.pressure.maximum(crop.residue), 0, 0.3)
            image[box].lerp_(transfer_style(content, weight, to_unit_range(reference)), opacity)
        return _blend_images(image, appearance.background, rng)


def render_speckled_print(
    signal: Tensor, pressure: Tensor, residue: Tensor, speckle: float, rng: Generator, strength: Tensor | None = None
) -> Tensor:
    """A plain print on white, with noise in proportion to its ink."""
    coverage, context = apply_linear_ramp(pressure, 0, 0.25), RenderContext.from_image(signal, rng)
    coverage = coverage if strength is None else coverage * strength.sqrt()
    ink = (apply_linear_ramp(signal + 1.7 * (pressure - 0.47), -0.7, 0.7) * coverage).maximum(residue)
    noise = 0.7 * context.generate_white_noise() + 0.7 * context.generate_smooth_noise(SPECKLE_SIZE_MM)
    return 1 - ink - speckle * (ink + 0.5 * coverage) * noise


def _blend_images(image: Tensor, background: Tensor, rng: Generator) -> Tensor:
    return background.lerp(image.clip(0, 1), rng.uniform(*ALPHA_RANGE))


def _simulate_ridge_patch(appearance: Appearance, rng: Generator) -> np.ndarray:
    """A patch of a distractor finger, developed by the simulator in this appearance."""
    (y, x), side = rng.integers(*map(mm_to_whole_pixels, PATCH_POSITION_RANGE_MM), size=2), 2 * PATCH_SIZE
    ridges = to_device(get_distractor_finger(0).ridges[y : y + side, x : x + side], appearance.background.device)
    mask, quality = torch.ones_like(ridges, dtype=torch.bool), appearance.prompt_tokens[-1]
    guidance = compute_contact_maps(ridges, mask, quality, appearance.pressure, rng, is_moving=False)
    image = SimulationRenderer().render(
        guidance, replace(appearance, background=appearance.background[:side, :side]), rng
    )
    return to_uint8(image[PATCH_SIZE // 2 : -PATCH_SIZE // 2, PATCH_SIZE // 2 : -PATCH_SIZE // 2])
