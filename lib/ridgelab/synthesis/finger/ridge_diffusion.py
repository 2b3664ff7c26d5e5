"""Ridge maps by diffusion: a small convolutional denoiser at 250 ppi, and its four-step sampler."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from diffusers import ConfigMixin, DDIMScheduler, ModelMixin
from diffusers.configuration_utils import register_to_config
from diffusers.models.embeddings import get_timestep_embedding
from numpy.random import Generator
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from ridgelab import assets
from ridgelab.core.devices import CPU, to_array, to_device
from ridgelab.core.errors import RidgelabError
from ridgelab.core.network_layers import Convolution, to_channels_last
from ridgelab.core.versions import check_version
from ridgelab.image_processing.filters import resize_image
from ridgelab.image_processing.ridges import normalize_amplitude
from ridgelab.synthesis.finger.ridge_conditioning import CELL_SIZE, CHANNEL_COUNT, pad_to_multiple

FORMAT_VERSION = 1
DOWNSAMPLING_FACTOR = 2  # from 500 ppi to the denoiser's 250 ppi
UNSHUFFLE_FACTOR = CELL_SIZE // DOWNSAMPLING_FACTOR
TIMESTEP_COUNT = 120
SAMPLING_STEP_COUNT = 4  # the adversarial stage trains the weights for exactly this number
# Ridges occupy a narrow frequency band, so their phase is decided at noise levels far above those of photographs.
MIN_SIGMA, MAX_SIGMA = 0.4, 24
EMBEDDING_SIZE = 32


@dataclass(frozen=True, eq=False)
class RidgeConstraint:
    """Fixed ridges that the synthesized ones must join. Both maps are at 500 ppi."""

    ridges: np.ndarray
    weight: np.ndarray  # 1 where `ridges` is kept


class ModulatedBlock(nn.Module):
    """A residual block with a gain for each cell, through which the local orientation and period select filters."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Convolution(width, width), Convolution(width, width, gain=0.1)
        self.modulation = Convolution(EMBEDDING_SIZE, width, size=1, gain=0.5)

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        normalized = F.layer_norm(features.permute(0, 2, 3, 1), features.shape[1:2]).permute(0, 3, 1, 2)
        return features + self.second(F.silu(self.first(normalized) * (1 + self.modulation(embedding))))


class RidgeDenoiser(ModelMixin, ConfigMixin):
    """A two-level U-Net on unshuffled pixels that predicts the clean ridge map. It has no global operation."""

    @register_to_config
    def __init__(self, width: int = 48, fine_block_count: int = 3, coarse_block_count: int = 3) -> None:
        super().__init__()
        self.timestep_projection = nn.Linear(EMBEDDING_SIZE, 2 * EMBEDDING_SIZE)
        self.conditioning_input = Convolution(CHANNEL_COUNT + 1, 2 * EMBEDDING_SIZE, size=1, gain=1.5)
        self.conditioning_output = Convolution(2 * EMBEDDING_SIZE, EMBEDDING_SIZE, size=1, gain=1.5)
        self.stem = Convolution(2 * UNSHUFFLE_FACTOR**2, width)
        self.stem_conditioning = Convolution(EMBEDDING_SIZE, width, size=1, gain=0.5)
        self.fine_blocks = nn.ModuleList(ModulatedBlock(width) for _ in range(fine_block_count))
        self.coarse_blocks = nn.ModuleList(ModulatedBlock(2 * width) for _ in range(coarse_block_count))
        self.down = Convolution(width, 2 * width, size=2, stride=2)
        self.up = Convolution(2 * width, 4 * width, size=1, gain=0.5)
        self.head = Convolution(width, UNSHUFFLE_FACTOR**2, gain=0.05)

    def forward(
        self, noisy_map: Tensor, timesteps: Tensor, conditioning: Tensor, known_map: Tensor, known_mask: Tensor
    ) -> Tensor:
        """`conditioning` has one value per cell. The result equals `known_map` where `known_mask` is 1."""
        cell_inputs = to_channels_last(torch.cat([conditioning, F.avg_pool2d(known_mask, UNSHUFFLE_FACTOR)], 1))
        timestep_bias = self.timestep_projection(get_timestep_embedding(timesteps / 8, EMBEDDING_SIZE, max_period=100))
        embedding = self.conditioning_input(cell_inputs) + timestep_bias[..., None, None]
        embedding = self.conditioning_output(F.silu(embedding))

        pixels = F.pixel_unshuffle(torch.cat([noisy_map, known_map * known_mask], 1), UNSHUFFLE_FACTOR)
        features = self.fine_blocks[0](
            self.stem(to_channels_last(pixels)) + self.stem_conditioning(embedding), embedding
        )
        coarse_features, coarse_embedding = self.down(features), F.avg_pool2d(embedding, 2)
        for block in self.coarse_blocks:
            coarse_features = block(coarse_features, coarse_embedding)
        features = features + F.pixel_shuffle(self.up(coarse_features), 2)
        for block in self.fine_blocks[1:]:
            features = block(features, embedding)
        return torch.lerp(F.pixel_shuffle(self.head(features).float(), UNSHUFFLE_FACTOR), known_map, known_mask)


def create_scheduler() -> DDIMScheduler:
    """A schedule whose noise-to-signal ratio is log-uniform from MIN_SIGMA to MAX_SIGMA."""
    signal_variances = np.r_[1, 1 / (1 + np.geomspace(MIN_SIGMA, MAX_SIGMA, TIMESTEP_COUNT) ** 2)]
    scheduler = DDIMScheduler(
        TIMESTEP_COUNT,
        trained_betas=1 - signal_variances[1:] / signal_variances[:-1],
        prediction_type="sample",
        timestep_spacing="trailing",
        clip_sample=False,
    )
    scheduler.set_timesteps(SAMPLING_STEP_COUNT)
    return scheduler


def run_sampler(
    model: RidgeDenoiser, noise: Tensor, conditioning: Tensor, known_map: Tensor, known_mask: Tensor
) -> Tensor:
    """Turn a batch of `noise` into ridge maps at 250 ppi. It is deterministic and differentiable."""
    scheduler, ridge_map = create_scheduler(), noise
    for timestep in scheduler.timesteps.tolist():
        prediction = model(ridge_map, noise.new_full((1,), timestep), conditioning, known_map, known_mask)
        ridge_map = scheduler.step(prediction, timestep, ridge_map).prev_sample
    return ridge_map


@torch.inference_mode()
def sample_ridge_map(
    conditioning: np.ndarray,
    shape: tuple[int, ...],
    rng: Generator,
    constraint: RidgeConstraint | None = None,
    model: RidgeDenoiser | None = None,
) -> np.ndarray:
    """Sample cos ψ at 500 ppi, +1 on a ridge, for the result of `build_conditioning` on maps of this `shape`.

    It runs in float32, as a lower precision would move minutiae from one machine to the next.
    The new ridges join those of `constraint`, which are kept exactly where its `weight` is 1.
    """
    model = model or load_ridge_denoiser()
    height, width = (UNSHUFFLE_FACTOR * length for length in conditioning.shape[1:])
    known_map = known_mask = np.zeros((height, width), np.float32)
    if constraint:
        # Cubic interpolation samples as training does; area averaging would attenuate short periods.
        known_map = cv2.resize(pad_to_multiple(constraint.ridges), (width, height), interpolation=cv2.INTER_CUBIC)
        known_mask = resize_image(pad_to_multiple(constraint.weight), (height, width))
    noise = rng.standard_normal((height, width), np.float32)
    inputs = (noise[None], conditioning, known_map[None], known_mask[None])
    sample = to_array(run_sampler(model, *(to_device(array[None], model.device) for array in inputs))[0, 0])
    upsampled = cv2.resize(
        sample, None, fx=DOWNSAMPLING_FACTOR, fy=DOWNSAMPLING_FACTOR, interpolation=cv2.INTER_LANCZOS4
    )
    ridge_map = normalize_amplitude(upsampled)[: shape[0], : shape[1]]
    return ridge_map * (1 - constraint.weight) + constraint.ridges * constraint.weight if constraint else ridge_map


@lru_cache(2)
def load_ridge_denoiser(path: Path = assets.RIDGE_DENOISER_PATH, device: torch.device = CPU) -> RidgeDenoiser:
    """The model is shared between callers: copy it to train it."""
    try:
        with safe_open(path, "pt") as weights:
            metadata = json.loads(weights.metadata()["about"])
            check_version(metadata["version"], FORMAT_VERSION)
            model = RidgeDenoiser(**metadata["config"])
            model.load_state_dict({name: weights.get_tensor(name) for name in weights.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise RidgelabError(f"{path}: cannot load ridge model weights ({str(error).splitlines()[0]})") from error
    return model.to(device).eval()
