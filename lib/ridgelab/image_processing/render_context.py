"""The random fields that surfaces, techniques and contacts are built from. Lengths are in millimetres."""

import math
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Self

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy.linalg import hadamard
from torch import Tensor

from ridgelab.core.devices import CPU, to_device
from ridgelab.core.units import PPI, mm_to_pixels, pixels_to_mm
from ridgelab.image_processing.filters import Shape, blur_image
from ridgelab.image_processing.tensors import (
    CELL_SIZE,
    compute_gaussian_weight,
    compute_rotated_coordinates,
    get_shape,
    sample_image,
    to_pixels,
    upsample_image,
)

NOISE_RUN_LENGTH = 1 << 20  # the most values that one slice of the noise table gives
BLOB_SIGMA_FRACTION = 0.38  # the Gaussian sigma of a blob of smooth noise, as a fraction of its size


@cache
def _get_noise_table(device: torch.device) -> tuple[Tensor, Tensor]:
    rng = np.random.default_rng(0)
    normal, sign_source = (rng.standard_normal(2 * NOISE_RUN_LENGTH, np.float32) for _ in range(2))
    return to_device(normal, device), to_device(np.sign(sign_source), device)


@dataclass(frozen=True)
class RenderContext:
    """The shape and resolution of an image, the device that renders it, and its random number generator.

    Above the working resolution, random fields are derived from those of the working resolution, with the same draws
    from `rng`. A seed then gives the same image at both.
    """

    shape: Shape
    rng: Generator
    device: torch.device = CPU
    stride: int = 1  # pixels between neighbouring values
    ppi: float = PPI
    batch_shape: tuple[int, ...] = ()  # with a batch size, each image has its own random fields

    @classmethod
    def from_image(cls, image: Tensor, rng: Generator, ppi: float = PPI) -> Self:
        return cls(get_shape(image), rng, image.device, ppi=ppi, batch_shape=image.shape[:-2])

    @property
    def cells(self) -> Self:
        """The same image with one value for each cell."""
        shape = math.ceil(self.shape[0] / CELL_SIZE), math.ceil(self.shape[1] / CELL_SIZE)
        return replace(self, shape=shape, stride=CELL_SIZE)

    @property
    def scale(self) -> int:
        """Pixels for each pixel of the working resolution."""
        return max(1, round(self.ppi / PPI))

    @property
    def working_context(self) -> Self:
        return replace(self, shape=(-(-self.shape[0] // self.scale), -(-self.shape[1] // self.scale)), ppi=PPI)

    def upsample_field(self, field: Tensor) -> Tensor:
        return upsample_image(field, self.scale)[..., : self.shape[0], : self.shape[1]] if self.scale > 1 else field

    def _interleave_fields(self, fields: Tensor) -> Tensor:
        """One image from a stack with a field for each pixel of a `scale` by `scale` block."""
        return torch.pixel_shuffle(fields, self.scale)[0, : self.shape[0], : self.shape[1]]

    @property
    def shape_mm(self) -> tuple[float, float]:
        height, width = (pixels_to_mm(side * self.stride, self.ppi) for side in self.shape)
        return height, width

    def to_pixels(self, length_mm: float) -> float:
        return mm_to_pixels(length_mm, self.ppi)

    def blur_image(self, image: Tensor, sigma_mm: float) -> Tensor:
        """Gaussian blur of `image`, which has this context's resolution and stride."""
        return blur_image(image, self.to_pixels(sigma_mm) / self.stride)

    def compute_coordinates(self, angle: float) -> tuple[Tensor, Tensor]:
        """The coordinates in pixels from the centre, tangent and normal to `angle`."""
        return compute_rotated_coordinates(self.shape, angle, self.device, self.stride)

    def compute_coordinates_mm(self, angle: float) -> tuple[Tensor, Tensor]:
        """The coordinates in millimetres from the centre, tangent and normal to `angle`."""
        tangent, normal = self.compute_coordinates(angle)
        return tangent.mul_(pixels_to_mm(1, self.ppi)), normal.mul_(pixels_to_mm(1, self.ppi))

    def upload_drawing(self, drawing: np.ndarray) -> Tensor:
        """An 8-bit image that OpenCV rasterised on the host, as 0 to 1 on the device."""
        return to_device(drawing, self.device).float().mul_(1 / 255)

    def generate_white_noise(self, shape: Shape | None = None) -> Tensor:
        """Standard normal noise: one slice of a table, with the signs of another.

        A device's own generator would give another image, and the host's is too slow for a GPU.
        """
        if self.scale > 1 and shape is None:
            # An orthogonal mix of the field and its mirror images, in which each block's mean is the field's.
            noise = self.working_context.generate_white_noise()
            fields = torch.stack([noise, noise.flip(0), noise.flip(1), noise.flip(0, 1)])
            return self._interleave_fields(torch.tensordot(to_device(hadamard(4) / 2, self.device), fields, 1))
        full_shape = (*self.batch_shape, *(shape or self.shape))
        (normal, signs), count = _get_noise_table(self.device), math.prod(full_shape)
        # Always two draws, so that what follows does not depend on the image's size.
        value_start, sign_start = (int(NOISE_RUN_LENGTH * self.rng.random()) for _ in range(2))
        runs = []
        for index, offset in enumerate(range(0, count, NOISE_RUN_LENGTH)):
            start, length = (value_start + 400_009 * index) % NOISE_RUN_LENGTH, min(NOISE_RUN_LENGTH, count - offset)
            runs.append(normal[start : start + length] * signs[sign_start : sign_start + length])
        return (torch.cat(runs) if runs[1:] else runs[0]).view(full_shape)

    def generate_smooth_noise(self, size_mm: float) -> Tensor:
        """Noise of unit standard deviation whose blobs have a diameter of about `size_mm`."""
        if self.scale > 1:
            return self.upsample_field(self.working_context.generate_smooth_noise(size_mm))
        (height, width), sigma = self.shape, BLOB_SIGMA_FRACTION * self.to_pixels(size_mm) / self.stride
        if sigma < 4:
            margin = math.ceil(2 * sigma)
            taps = np.exp(-0.5 * (np.arange(-12, 13) / sigma) ** 2)
            noise = blur_image(self.generate_white_noise((height + 2 * margin, width + 2 * margin)), sigma)
            return noise[..., margin:-margin, margin:-margin] * (taps.sum() ** 2 / np.square(taps).sum())
        # Large blobs are few: a sum of Gaussians on a lattice that is dense enough to be invisible.
        spacing, side = 1.3 * sigma, max(height, width)
        centres = torch.arange(-2 * spacing, side + 3 * spacing, spacing, device=self.device)
        basis = compute_gaussian_weight(torch.arange(side, device=self.device)[:, None] - centres, sigma)
        amplitudes = self.generate_white_noise((len(centres), len(centres))) * (spacing / (sigma * math.sqrt(math.pi)))
        return basis[:height] @ amplitudes @ basis[:width].T

    def generate_streak_noise(self, length_mm: float, width_mm: float, angle: float) -> Tensor:
        """Noise of about unit standard deviation, elongated along `angle`."""
        if self.scale > 1:
            return self.upsample_field(self.working_context.generate_streak_noise(length_mm, width_mm, angle))
        length, width = self.to_pixels(length_mm), self.to_pixels(width_mm)
        if self.stride == 1 and min(length, width) >= 3 * CELL_SIZE:
            return to_pixels(self.cells.generate_streak_noise(length_mm, width_mm, angle), self.shape)
        (tangent, normal), radius = self.compute_coordinates(angle), self.stride * math.hypot(*self.shape) / 2
        mode, gain = ("bilinear", 1.5) if self.stride == 1 else ("bicubic", 1.15)  # fine streaks hide the kinks
        knots = gain * self.generate_white_noise((int(2 * radius / width) + 6, int(2 * radius / length) + 6))
        return sample_image(
            knots, tangent / length + (radius / length + 2), normal / width + (radius / width + 2), mode
        )

    def generate_dots(self, spacing_mm: float, radius_mm: float, weight: Tensor | None = None) -> Tensor:
        """Gaussian dots of amplitude near 1, about `spacing_mm` apart, each scaled by `weight` at its centre."""
        context = self.working_context if self.scale > 1 else self
        spacing, radius = context.to_pixels(spacing_mm), self.to_pixels(radius_mm)
        impulses = context.generate_white_noise().gt_(NormalDist().inv_cdf(math.exp(-1 / spacing**2)))
        impulses *= context.generate_white_noise().mul_(0.25).add_(0.9).clip_(0.5, 1.3)
        if self.scale > 1:
            impulses = self._interleave_fields((impulses / self.scale**2).expand(self.scale**2, -1, -1))
        return blur_image(impulses if weight is None else impulses * weight, radius) * (2 * math.pi * radius**2)

    def generate_strokes(self, count: int, length_mm: float, bend: float, width_mm: float = 0.0508) -> Tensor:
        """Thin curved lines of varying intensity, 0 to 1. `bend` is the standard deviation of each turn, in radians."""
        rng, length, width = self.rng, self.to_pixels(length_mm), max(1, round(self.to_pixels(width_mm)))
        heading = rng.uniform(0, 2 * np.pi, (count, 1)) + np.cumsum(rng.normal(0, bend, (count, 8)), 1)
        steps = np.stack([np.cos(heading), np.sin(heading)], -1) * length / 8 * rng.uniform(0.4, 1.6, (count, 1, 1))
        paths = np.cumsum(steps, 1)
        paths += rng.uniform(0, 1, (count, 1, 2)) * self.shape[::-1] - paths[:, 4:5]
        drawing, paths = np.zeros(self.shape, np.uint8), (paths * 16).astype(np.int32)
        for group, intensity in enumerate((255, 120, 180)):
            cv2.polylines(drawing, list(paths[group::3]), False, intensity, width, cv2.LINE_AA, 4)
        return self.upload_drawing(drawing)
