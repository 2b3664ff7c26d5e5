"""Geometry, cells and statistics of the tensors that rendering uses. The filters themselves are in `filters`.

An image is (y, x), and a batch of images is (index, y, x).
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ridgelab.core.devices import CPU, to_device
from ridgelab.image_processing.filters import Box, Shape, blur_image, compute_distance_transform

CELL_SIZE = 4  # pixels per side. Smooth maps are computed per cell, at a sixteenth of the cost, and then upsampled.
CELL_CENTRE = (CELL_SIZE - 1) / 2  # in pixels from a cell's first pixel


def get_shape(image: Tensor) -> Shape:
    return image.shape[-2], image.shape[-1]


def paste_box(crop: Tensor, box: Box, shape: Shape) -> Tensor:
    """An image of `shape` that is `crop` inside `box` and zero elsewhere."""
    image = crop.new_zeros((*crop.shape[:-2], *shape))
    image[..., *box] = crop
    return image


def to_cells(image: Tensor) -> Tensor:
    return F.avg_pool2d(image.float()[None], CELL_SIZE, ceil_mode=True)[0]


def to_pixels(cells: Tensor, shape: Shape) -> Tensor:
    return upsample_image(cells, CELL_SIZE, "bilinear")[..., : shape[0], : shape[1]]


def upsample_image(image: Tensor, factor: int, mode: str = "bicubic") -> Tensor:
    upsampled = F.interpolate(image.reshape(-1, 1, *get_shape(image)).float(), scale_factor=factor, mode=mode)
    return upsampled.view(*image.shape[:-2], *get_shape(upsampled)).to(image.dtype)


def stack_images(images: Sequence[Tensor], fill_value: float = 0) -> Tensor:
    """A batch, in which the smaller images are padded with `fill_value` at the bottom and right."""
    if len(images) == 1:
        return images[0][None]
    height, width = np.max([get_shape(image) for image in images], 0)
    margins = [(0, width - image.shape[-1], 0, height - image.shape[-2]) for image in images]
    return torch.stack(
        [F.pad(image, pad, value=fill_value) if any(pad) else image for image, pad in zip(images, margins, strict=True)]
    )


def downsample_image(image: Tensor, factor: int) -> Tensor:
    return image if factor == 1 else F.avg_pool2d(image[None], factor, ceil_mode=True)[0]


def compute_cell_distance_transform(cells: Tensor, max_distance: float) -> Tensor:
    """`compute_distance_transform` of a mask of cells, in pixels and smoothed. It saturates above `max_distance`."""
    distance = compute_distance_transform(cells).clip(max=math.ceil(max_distance / CELL_SIZE) + 1)
    return CELL_SIZE * blur_image((distance - 0.5).clip(min=0), 0.7)  # removes the aliasing of the cells


def compute_masked_mean(image: Tensor, mask: Tensor) -> Tensor:
    return (image * mask).sum() / (mask.sum() + 1e-6)


def compute_masked_quantile(image: Tensor, mask: Tensor, fraction: float) -> Tensor:
    """Estimated from every second row and column."""
    return torch.where(mask[::2, ::2], image[::2, ::2], torch.nan).nanquantile(fraction).nan_to_num()


def standardize_values(image: Tensor) -> Tensor:
    centred = image - image.mean()
    return centred / (centred.square().mean().sqrt() + 1e-9)


def compute_gaussian_weight(distance: Tensor, width: float) -> Tensor:
    return (distance * (distance * (-0.5 / width**2))).clip_(min=-30).exp_()


def compute_rotated_coordinates(
    shape: Shape, angle: float, device: torch.device = CPU, step: int = 1
) -> tuple[Tensor, Tensor]:
    """The coordinates tangent and normal to `angle`, from the centre, of pixels that lie `step` apart."""
    y, x = (torch.arange(-side / 2 * step, side / 2 * step, step, device=device) for side in shape)
    cos, sin = math.cos(angle), math.sin(angle)
    return x * cos + y[:, None] * sin, y[:, None] * cos - x * sin


def shift_image(image: Tensor, length: float, angle: float) -> Tensor:
    """Translate `image` by `length` towards `angle`, rounded to whole pixels, and fill with zeros."""
    dx, dy = (
        int(np.clip(round(length * component), -side, side))
        for component, side in zip((math.cos(angle), math.sin(angle)), get_shape(image)[::-1], strict=True)
    )
    return F.pad(image, (dx, -dx, dy, -dy))


def apply_motion_blur(image: Tensor, length: float, angle: float) -> Tensor:
    """The mean of 16 translations of `image`, by up to `length` pixels towards `angle`."""
    for fraction in (1 / 16, 1 / 8, 1 / 4, 1 / 2):
        image = image + shift_image(image, fraction * length, angle)
    return image / 16


def compute_source_coordinates(
    to_source: Callable[[np.ndarray], np.ndarray], shape: Shape, device: torch.device
) -> Tensor:
    """The x and the y map of a smooth warp, which takes rows of (x, y), at the top left corner of each cell."""
    y, x = 2 * CELL_SIZE * np.mgrid[: shape[0] // (2 * CELL_SIZE) + 2, : shape[1] // (2 * CELL_SIZE) + 2]
    return upsample_grid(
        to_device(to_source(np.column_stack([x.ravel(), y.ravel()])).T.reshape(2, *x.shape), device), 2
    )


def upsample_grid(maps: Tensor, factor: int) -> Tensor:
    """Interpolate `maps` linearly to `factor` times their sample density, keeping the corners."""
    size = [factor * (side - 1) + 1 for side in get_shape(maps)]
    return F.interpolate(maps[None], size, mode="bilinear", align_corners=True)[0]


def sample_image(image: Tensor, x: Tensor, y: Tensor, mode: str = "bicubic") -> Tensor:
    """Interpolate `image`, or a stack of images, at each (`x`, `y`); zero outside it.

    With a batch of coordinates, the first axis of `image` is the same batch.
    """
    (height, width), batch_size = get_shape(image), len(x) if x.ndim == 3 else 1
    grid = torch.stack([x * (2 / (width - 1)), y * (2 / (height - 1))]).sub_(1).movedim(0, -1)
    values = F.grid_sample(
        image.reshape(batch_size, -1, height, width), grid.view(batch_size, *get_shape(x), 2), mode, align_corners=True
    )
    return values.view(*image.shape[:-2], *get_shape(x))
