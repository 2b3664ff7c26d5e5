"""The dense training targets that follow from a clean ridge map, which is +1 on a ridge. All take batches too."""

import math

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_array, to_device
from ridgelab.core.units import PPI, mm_to_pixels
from ridgelab.image_processing.filters import blur_image, compute_gradients
from ridgelab.image_processing.tensors import CELL_SIZE, downsample_image, get_shape, upsample_image

DETAIL_SIGMA_MM, MEAN_SIGMA_MM = 0.06, 0.3  # the band without pores and without the step at a crease
ORIENTATION_SIGMA_MM, PERIOD_SIGMA_MM = 0.35, 0.6
EDGE_SIGMA_MM = 0.1
SKELETON_SIGMA_MM = 0.1  # closes the pores, which would break the ridges


def compute_ridge_flow(ridge_map: Tensor, mask: Tensor, ppi: float = PPI) -> tuple[Tensor, Tensor]:
    """The orientation field (degrees anticlockwise, 0 to 180) and the ridge period (pixels); 0 outside `mask`."""
    scale, (height, width) = round(ppi / PPI), get_shape(mask)
    ridge_map, weight = (downsample_image(image.float(), scale) for image in (ridge_map, mask))
    band = blur_image(ridge_map, mm_to_pixels(DETAIL_SIGMA_MM)) - blur_image(ridge_map, mm_to_pixels(MEAN_SIGMA_MM))
    weight = blur_image(weight, mm_to_pixels(EDGE_SIGMA_MM)).square_().square_()  # the mask's edge is no ridge
    dx, dy = compute_gradients(band)
    products = torch.stack([dx * dx - dy * dy, -2 * dx * dy, dx * dx + dy * dy, band * band]).mul_(weight)
    cells = blur_image(products.reshape(-1, *get_shape(band)), mm_to_pixels(ORIENTATION_SIGMA_MM), CELL_SIZE)
    cosine, sine, gradient_power, power = cells.view(*products.shape[:-2], *get_shape(cells))
    extra_sigma = mm_to_pixels(math.sqrt(PERIOD_SIGMA_MM**2 - ORIENTATION_SIGMA_MM**2)) / CELL_SIZE
    gain = (blur_image(gradient_power, extra_sigma) / (blur_image(power, extra_sigma) + 1e-12)).sqrt()
    period = scale * 2 * math.pi / gain.clip(0.2, 0.99).asin()  # a central difference has a gain of sin k
    cosine, sine, period = (
        upsample_image(channel, scale * CELL_SIZE, "bilinear")[..., :height, :width]
        for channel in (cosine, sine, period)
    )
    return (sine.atan2(cosine) * (90 / math.pi) + 90) % 180 * mask, period * mask


def compute_ridge_skeleton(ridge_map: Tensor, mask: Tensor, ppi: float = PPI) -> Tensor:
    """The ridges' centre lines, one pixel wide."""
    from skimage.morphology import skeletonize  # it is slow to import

    is_ridge = to_array((blur_image(ridge_map, mm_to_pixels(SKELETON_SIGMA_MM, ppi)) > 0) & mask)
    skeletons = [skeletonize(image) for image in is_ridge.reshape(-1, *get_shape(mask))]
    return to_device(np.reshape(skeletons, is_ridge.shape), mask.device)
