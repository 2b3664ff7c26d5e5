"""Rendering by the diffusion model, which predicts what the contact adds to the background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import to_array
from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels
from ridgelab.image_processing.filters import Box, apply_linear_ramp, compute_bounding_box, to_uint8
from ridgelab.image_processing.tensors import compute_cell_distance_transform, get_shape, to_cells, to_pixels
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.renderers.denoiser import KNOWN_BACKGROUND_TOKEN, stack_guidance_maps
from ridgelab.synthesis.renderers.sampling import DenoiserConditioning, sample_images
from ridgelab.synthesis.renderers.simulation import DEVELOPMENT_MARGIN_MM, SimulationRenderer
from ridgelab.synthesis.renderers.weights import load_denoiser
from ridgelab.synthesis.styles.appearance import Appearance, sample_simulated_embedding
from ridgelab.synthesis.styles.references import create_entry

SENSOR_DIRT_RANGE_MM = (4.2672, 1.2192)  # the distances from the contact between which a sensor's dirt doubles

type RendererInput = tuple[Guidance, Appearance, Generator]


@dataclass(frozen=True)
class DiffusionRenderer:
    name: ClassVar[str] = "diffusion"
    weights: str | Path | None = None

    def render(self, guidance: Guidance, appearance: Appearance, rng: Generator) -> Tensor:
        return self.render_batch([(guidance, appearance, rng)])[0]

    def render_batch(self, inputs: Sequence[RendererInput]) -> list[Tensor]:
        """Inputs of one frame size share a batch, so that no small image is padded to the size of a large one."""
        inputs = [_simulate_residue(*arguments) for arguments in inputs]
        images = [appearance.background.clone() for _, appearance, _ in inputs]
        model, indices = load_denoiser(self.weights, images[0].device), range(len(inputs))
        for _, group in groupby(
            sorted(indices, key=lambda index: images[index].shape), lambda index: images[index].shape
        ):
            batch = {index: _prepare_input(*inputs[index]) for index in group}
            residuals = sample_images(model, [conditioning for conditioning, _, _ in batch.values()])
            for (index, (_, box, weight)), residual in zip(batch.items(), residuals, strict=True):
                images[index][box].addcmul_(weight, residual).clip_(0, 1)
        return images


def _simulate_residue(guidance: Guidance, appearance: Appearance, rng: Generator) -> RendererInput:
    """For a simulated style, the simulator adds all but the target to the background. That keeps the box small."""
    if not (appearance.definitions and guidance.residue.any()):
        return guidance, appearance, rng
    background = SimulationRenderer().render(replace(guidance, mask=torch.zeros_like(guidance.mask)), appearance, rng)
    return (
        replace(guidance, residue=torch.zeros_like(guidance.residue)),
        replace(appearance, background=background),
        rng,
    )


def _prepare_input(
    guidance: Guidance, appearance: Appearance, rng: Generator
) -> tuple[DenoiserConditioning, Box, Tensor]:
    """The denoiser's conditioning, the box that it renders, and the weight of its output there."""
    deposit_mask, margin = guidance.deposit_mask, mm_to_whole_pixels(DEVELOPMENT_MARGIN_MM)
    if (
        appearance.has_background_image
    ):  # the surface stays as it is away from the contact, so the mask alone locates the print
        box, tokens = compute_bounding_box(deposit_mask, margin), (*appearance.prompt_tokens, KNOWN_BACKGROUND_TOKEN)
        distance = compute_cell_distance_transform(to_cells(deposit_mask[box]) == 0, margin)
        weight = apply_linear_ramp(distance, margin * 7 / 8, margin / 3)
    else:  # the model renders the background's grain too, and the dirt that it learnt lies near the finger
        box, tokens, (far, near) = np.s_[:, :], appearance.prompt_tokens, map(mm_to_pixels, SENSOR_DIRT_RANGE_MM)
        distance = compute_cell_distance_transform(to_cells(deposit_mask) == 0, far)
        weight = 0.5 + 0.5 * apply_linear_ramp(distance, far, near)
    maps = stack_guidance_maps(guidance[box], appearance.background[box])
    embedding = _sample_embedding(guidance, appearance, rng)
    # The denoiser has no input for the amount of residue, so its output is scaled.
    amount = torch.where(guidance.mask[box], guidance.strength[box].sqrt().maximum(guidance.residue[box]), 1)
    conditioning = DenoiserConditioning(maps, tokens, embedding, appearance.texture_scale, rng)
    return conditioning, box, to_pixels(weight, get_shape(maps)) * amount


def _sample_embedding(guidance: Guidance, appearance: Appearance, rng: Generator) -> np.ndarray:
    embedding = appearance.entry.embedding if appearance.entry else sample_simulated_embedding(appearance, rng)
    if embedding is not None:
        return embedding
    # A technique from the user's catalogue is in no bank, so the simulator provides an example of it.
    example = to_uint8(SimulationRenderer().render(guidance, appearance, rng))
    return create_entry(example, to_array(guidance.mask), guidance.mask.device, style="").embedding
