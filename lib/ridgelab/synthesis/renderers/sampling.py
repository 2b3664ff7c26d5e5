"""Sampling from the denoiser, in four steps."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from diffusers import DPMSolverMultistepScheduler
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from ridgelab.core.devices import to_device, use_mixed_precision
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import get_shape, stack_images
from ridgelab.synthesis.renderers.denoiser import GAIN, LEGIBILITY_CHANNEL, Denoiser

TIMESTEPS = [999, 520, 270, 95]
SIDE_MULTIPLE = 32  # the network needs only 8, but oneDNN caches a megabyte for each input size


@cache
def get_noise_schedule() -> DPMSolverMultistepScheduler:
    return DPMSolverMultistepScheduler(beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction")


@dataclass(frozen=True, eq=False)
class DenoiserConditioning:
    maps: Tensor  # from `stack_guidance_maps`, of any size
    prompt_tokens: tuple[str, ...]
    style_embedding: np.ndarray
    texture_scale: float  # of the initial noise where the ridges are legible
    rng: Generator


def run_denoising_loop(
    model: Denoiser, sample: Tensor, maps: Tensor, prompts: Tensor, styles: Tensor, frame_mask: Tensor | None = None
) -> Tensor:
    """From a batch of noise, `sample`, to each image's difference from its background."""
    schedule = copy(get_noise_schedule())  # it holds its step index
    schedule.set_timesteps(timesteps=TIMESTEPS)
    device_timesteps = to_device(np.array(TIMESTEPS), sample.device)
    for timestep, device_timestep in zip(schedule.timesteps, device_timesteps, strict=True):
        with use_mixed_precision(sample.device):
            velocity = model(sample, device_timestep[None], maps, prompts, styles, frame_mask)
        sample = schedule.step(velocity, timestep, sample).prev_sample
    return sample / GAIN


@torch.inference_mode()
def sample_images(model: Denoiser, batch: Sequence[DenoiserConditioning]) -> list[Tensor]:
    """Each image's difference from its background. The result does not depend on the rest of the batch."""
    noises, maps = zip(*map(_create_inputs, batch), strict=True)
    frame_mask = None
    if len({noise.shape for noise in noises}) > 1:
        frame_mask = stack_images([torch.ones_like(noise, dtype=torch.bool) for noise in noises])
    prompts = to_device(np.stack([model.encode_prompt_tokens(item.prompt_tokens) for item in batch]), model.device)
    styles = to_device(np.stack([item.style_embedding for item in batch]), model.device)
    residuals = run_denoising_loop(model, stack_images(noises), stack_images(maps), prompts, styles, frame_mask)
    return [
        residual[0, : item.maps.shape[1], : item.maps.shape[2]] for residual, item in zip(residuals, batch, strict=True)
    ]


def _create_inputs(conditioning: DenoiserConditioning) -> tuple[Tensor, Tensor]:
    """The initial noise and the padded maps."""
    height, width = get_shape(conditioning.maps)
    maps = F.pad(conditioning.maps, (0, -width % SIDE_MULTIPLE, 0, -height % SIDE_MULTIPLE), "replicate")
    noise = RenderContext.from_image(maps[0], conditioning.rng).generate_white_noise()
    return (noise * (1 - (1 - conditioning.texture_scale) * maps[LEGIBILITY_CHANNEL]))[None], maps
