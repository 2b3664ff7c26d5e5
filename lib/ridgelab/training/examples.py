"""Training examples for the renderer: real prints, simulated sensors and simulated latents."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import CPU, to_device
from ridgelab.core.units import mm_to_pixels
from ridgelab.image_processing.background_tone import compute_darkness, estimate_background_tone, estimate_pressure
from ridgelab.image_processing.filters import (
    apply_linear_ramp,
    blur_image,
    compute_distance_transform,
    compute_weighted_mean,
    dilate_mask,
    to_unit_range,
)
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.ridges import RidgeAnalysis
from ridgelab.image_processing.tensors import CELL_SIZE, get_shape, to_pixels
from ridgelab.synthesis.contact.contact_maps import compute_contact_maps
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.renderers.denoiser import KNOWN_BACKGROUND_TOKEN
from ridgelab.synthesis.scene.development import develop_deposit, simulate_deposit
from ridgelab.synthesis.scene.surfaces import render_background
from ridgelab.synthesis.styles.catalogue import load_catalogue
from ridgelab.synthesis.styles.embedding import choose_patches

TILE_SIZE = 224
SURFACE_SIZE, SURFACE_MARGIN = 512, 40  # pixels of the background that a tile is cropped from
BORDER_WIDTH_MM = 1.524  # of the area around a print, on which some tiles are centred
CONTACT_SIGMA_MM = 0.254
RESAMPLING_SIGMA_MM = 0.0254  # the blur that warping a finger causes
CREASE_WIDTHS_MM = (0.0508, 0.1016, 0.1524)
PATCHINESS_SIZE_MM = 10.16
UNKNOWN_BACKGROUND_SIGMA_MM = 1.524
DISTRACTOR_PROBABILITY = 0.3


@dataclass(frozen=True, eq=False)
class Example:
    """A target image (0 to 1) and the renderer's conditioning for it, on the CPU."""

    image: Tensor
    background: Tensor
    guidance: Guidance
    prompt_tokens: tuple[str, ...] = ()

    def compute_darkness(self) -> Tensor:
        return _to_tensor(compute_darkness(self.image.numpy(), self.background.numpy(), self.guidance.mask.numpy()))

    def sample_tile(self, rng: Generator) -> Example:
        """A square on the print or on its border. A smaller image is padded by reflection."""
        padding = [(0, max(0, TILE_SIZE - side)) for side in self.image.shape]
        maps = [
            np.pad(tensor.numpy(), padding, "symmetric") for tensor in (self.image, self.background, *self.guidance)
        ]
        mask = np.pad(self.guidance.mask.numpy(), padding, "symmetric")
        region = mask ^ dilate_mask(mask, mm_to_pixels(BORDER_WIDTH_MM)) if rng.random() < 0.35 else mask
        ((y, x),) = choose_patches(region, 1, rng, TILE_SIZE)
        image, background, *guidance = (_to_tensor(array[y : y + TILE_SIZE, x : x + TILE_SIZE]) for array in maps)
        return Example(image, background, Guidance(*guidance), self.prompt_tokens)


def _to_tensor(array: np.ndarray) -> Tensor:
    return to_device(array, CPU)


def compute_edge_ramp(mask: np.ndarray, low_mm: float, high_mm: float) -> np.ndarray:
    """0 at a distance of `low_mm` inside `mask`, 1 at `high_mm`, and linear between."""
    return apply_linear_ramp(compute_distance_transform(mask), mm_to_pixels(low_mm), mm_to_pixels(high_mm))


def create_real_example(
    image: np.ndarray, ridges: RidgeAnalysis, prompt_tokens: tuple[str, ...] = (), use_ridge_map: bool = True
) -> Example:
    """A real print, guided by its readable ridges, with a contact of 0 elsewhere.

    With `use_ridge_map` the guidance has no ridge breaks, like a new finger's; otherwise it keeps the print's.
    """
    gray, mask, sigma = to_unit_range(image), ridges.mask, mm_to_pixels(CONTACT_SIGMA_MM)
    background = estimate_background_tone(gray, mask)
    legibility = compute_weighted_mean(ridges.confidence, compute_distance_transform(mask) > sigma, sigma) * mask
    ridge_map = (
        _to_tensor(ridges.ridge_map)
        if use_ridge_map
        else blur_image(_to_tensor(ridges.normalized_image), mm_to_pixels(RESAMPLING_SIGMA_MM))
    )
    zeros = np.zeros_like(gray)
    maps = map(_to_tensor, (mask, legibility, estimate_pressure(gray, background, mask), zeros, zeros, zeros + mask))
    guidance = Guidance(ridge_map * apply_linear_ramp(_to_tensor(ridges.confidence), 0.2, 0.5), *maps)
    return Example(_to_tensor(gray), _to_tensor(background), guidance, prompt_tokens)


def add_defects(example: Example, rng: Generator) -> Example:
    """Add creases and regions of unknown ridges, so that the renderer learns to render no ridges in either."""
    image, guidance, context = example.image, example.guidance, RenderContext.from_image(example.image, rng)
    ridges, legibility = guidance.ridges, guidance.legibility
    if rng.random() < 0.3:
        strokes = context.generate_strokes(int(rng.integers(1, 4)), 8.636, 0.08, rng.choice(CREASE_WIDTHS_MM))
        crease = apply_linear_ramp(context.blur_image(strokes, 0.0508), 0.05, 0.6) * guidance.mask
        opacity = apply_linear_ramp(crease * (1 + 0.2 * context.generate_smooth_noise(0.2032)), 0.1, 0.85)
        image = image + opacity * (example.background - image)
        ridges = ridges + crease * (-1 - ridges)
    if rng.random() < 0.25:
        known_weight = apply_linear_ramp(context.generate_smooth_noise(3.556), -1.2, -0.7)
        ridges, legibility = ridges * known_weight, legibility * known_weight
    # Ridges in the target where the guidance has none would train the renderer to hallucinate them.
    smudge_weight = apply_linear_ramp(context.blur_image(ridges.abs(), 0.1524), 0.3, 0.08)
    smudge_weight *= _to_tensor(compute_edge_ramp(guidance.mask.numpy(), 0.254, 0.508))
    contrast = context.blur_image((image - context.blur_image(image, 0.2032)) ** 2, 0.4064).sqrt()
    smudge = context.blur_image(image, 0.2286) + 0.35 * contrast * context.generate_smooth_noise(0.127)
    image = image + smudge_weight * (smudge - image)
    return replace(example, image=image, guidance=replace(guidance, ridges=ridges, legibility=legibility))


def simulate_sensor(example: Example, rng: Generator) -> Example:
    """Sample tone, blur, ridge width and noise. No prompt token names them, so only the embedding encodes them."""
    guidance, context = example.guidance, RenderContext.from_image(example.image, rng)
    mask = guidance.mask.numpy()
    ink = example.compute_darkness() * _to_tensor(compute_edge_ramp(~mask, 0.7112, 0.2032))
    speckle = 3 * rng.uniform(0, 0.3) ** 2 * context.generate_smooth_noise(rng.uniform(0.0762, 0.2032))
    ink = context.blur_image(ink, rng.uniform(0.01524, 0.06096)) + speckle * context.blur_image(ink, 0.1016)
    threshold, softness = rng.uniform(0.3, 0.65), rng.uniform(0.08, 0.5)
    ink = apply_linear_ramp(ink, max(0.03, threshold - softness), threshold + softness)
    if rng.random() < 0.4:  # moisture and dirt near the finger
        dots = context.generate_dots(rng.uniform(0.254, 0.7112), 0.04572, context.blur_image(guidance.mask, 0.9144))
        ink = ink.maximum(apply_linear_ramp(dots, 0.2, 0.7))
    ink = context.blur_image(ink, 0.01524 + 0.06604 * rng.random() ** 2)

    shading = rng.uniform(0, 0.06) * context.generate_smooth_noise(10.16)
    banding_amplitude, band_width_mm = 0.03 * rng.random() ** 2, rng.uniform(0.0508, 0.2032)
    banding = banding_amplitude * context.generate_streak_noise(101.6, band_width_mm, np.pi / 2 * rng.integers(2))
    grain = 0.05 * rng.random() ** 2 * context.generate_smooth_noise(rng.uniform(0.0508, 0.254))
    background = rng.uniform(0.3, 1.05) * (1 + shading + banding + grain)
    background = (background + 0.01 * rng.random() * context.generate_white_noise()).clip(0, 1)
    image = background * (1 - rng.uniform(0.25, 1) * ink)
    image += 0.04 * rng.random() ** 2 * context.blur_image(ink, 0.1016) * context.generate_white_noise()
    pressure = _to_tensor(estimate_pressure(image.numpy(), background.numpy(), mask))
    return _drop_background(Example(image, background, replace(guidance, pressure=pressure)), 0.4, rng)


def simulate_latent(example: Example, distractor: Example, rng: Generator) -> Example:
    """The ridges of `example` as a latent on a simulated surface, sometimes overlapped by those of `distractor`."""
    catalogue, source, quality = load_catalogue(), example.guidance, str(rng.choice(QUALITIES))
    if rng.random() < 0.6:
        surface, technique = catalogue.sample_pair(str(rng.choice(catalogue.latent_styles)), rng)
    else:
        pairs = catalogue.list_compatible_pairs(technique=str(rng.choice(list(catalogue.techniques))))
        surface, technique = pairs[rng.integers(len(pairs))]
    context = RenderContext.from_image(source.mask, rng)
    mask = source.mask & (context.generate_smooth_noise(PATCHINESS_SIZE_MM) > rng.uniform(-3, -0.5))
    guidance = compute_contact_maps(source.ridges * mask, mask, quality, rng.uniform(0.35, 0.6), rng)
    guidance = replace(guidance, strength=mask.float())  # the denoiser's output is scaled by it afterwards
    if rng.random() < DISTRACTOR_PROBABILITY:
        distractor_mask = distractor.guidance.mask.T & (context.generate_smooth_noise(PATCHINESS_SIZE_MM) > -0.3)
        overlap = compute_contact_maps(
            distractor.guidance.ridges.T * distractor_mask, distractor_mask, quality, 0.5, rng
        )
        guidance = replace(guidance, residue=guidance.residue.maximum(simulate_deposit(overlap, rng)))
    skin_texture = example.compute_darkness() if rng.random() < 0.5 else None
    y, x = rng.integers(SURFACE_MARGIN, SURFACE_SIZE - TILE_SIZE - SURFACE_MARGIN, 2)
    definitions = catalogue.surfaces[surface], catalogue.techniques[technique]
    background = render_background(*definitions, RenderContext((SURFACE_SIZE, SURFACE_SIZE), rng))
    background = background[y : y + TILE_SIZE, x : x + TILE_SIZE]
    image = develop_deposit(simulate_deposit(guidance, rng, skin_texture), background, *definitions, rng)
    return _drop_background(Example(image, background, guidance, (surface, technique, quality)), 0.08, rng)


def _drop_background(example: Example, probability: float, rng: Generator) -> Example:
    """With `probability`, reduce the background to its low frequencies. Otherwise add KNOWN_BACKGROUND_TOKEN."""
    if rng.random() < probability:
        cells = blur_image(example.background, mm_to_pixels(UNKNOWN_BACKGROUND_SIGMA_MM), CELL_SIZE)
        return replace(example, background=to_pixels(cells, get_shape(example.background)))
    return replace(example, prompt_tokens=(*example.prompt_tokens, KNOWN_BACKGROUND_TOKEN))
