"""Filters on float32 images. Those whose signature names `Tensor` also run on a device; arrays never import torch."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy import fft

from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Shape = tuple[int, int]
Box = tuple[slice, slice]

MIN_RIDGE_PERIOD_MM, MAX_RIDGE_PERIOD_MM = 0.2794, 0.762  # of children and adults
RIDGE_PERIODS = np.geomspace(mm_to_pixels(MIN_RIDGE_PERIOD_MM), mm_to_pixels(MAX_RIDGE_PERIOD_MM), 32, dtype=np.float32)
RIDGE_BAND_MM = (0.05588, 0.2032)  # the sigmas of the difference of Gaussians that passes ridges
RIDGE_BAND = tuple(map(mm_to_pixels, RIDGE_BAND_MM))
GABOR_RADIUS_MM = 0.5588
GABOR_ANGLE_COUNT = 96
BLUR_BLOCK_SIZE = 16  # rows that one matrix product of a tensor's blur yields


def resize_image(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    is_shrinking = shape[0] < image.shape[0]
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if is_shrinking else cv2.INTER_LINEAR)


def blur_image[Image: (np.ndarray, Tensor)](image: Image, sigma: float, step: int = 1) -> Image:
    """Gaussian blur, sampled at the centre of each `step` by `step` block of pixels. A tensor may be a batch."""
    shape = math.ceil(image.shape[-2] / step), math.ceil(image.shape[-1] / step)
    if isinstance(image, np.ndarray):
        # A wide blur runs on a reduced copy, which gives nearly the same result at a fraction of the cost.
        factor = max(1, int(sigma // 2.5))
        reduced_shape = max(1, image.shape[0] // factor), max(1, image.shape[1] // factor)
        pixels = image.astype(np.float32, copy=False)
        smooth = cv2.GaussianBlur(resize_image(pixels, reduced_shape) if factor > 1 else pixels, (0, 0), sigma / factor)
        return smooth if smooth.shape == shape else resize_image(smooth, shape)

    from torch.nn.functional import pad

    # A product with a banded matrix is several times faster on a CPU than a convolution of one channel.
    span, matrix = BLUR_BLOCK_SIZE * step, _build_blur_matrix(round(sigma, 2), step, image.device)
    radius = (matrix.shape[1] - span) // 2
    margins = radius, radius + -image.shape[-1] % span, radius, radius + -image.shape[-2] % span
    blurred = pad(image.float()[None], margins, "replicate")[0]
    for _ in range(2):  # along the rows, then the columns; the filtered axis moves to the front
        blocks = blurred.flatten(0, -2).T.unfold(0, matrix.shape[1], span).mT
        blurred = matrix.expand(len(blocks), -1, -1).bmm(blocks).view(-1, *blurred.shape[:-1])
    blurred = blurred[: shape[0], : shape[1]]
    return blurred if image.ndim == 2 else blurred.permute(2, 0, 1).contiguous()


@lru_cache(256)
def _build_blur_matrix(sigma: float, step: int, device: torch.device) -> Tensor:
    from ridgelab.core.devices import to_device

    radius, centres = math.ceil(3 * sigma), step * np.arange(BLUR_BLOCK_SIZE)[:, None] + (step - 1) / 2
    offsets = np.arange(-radius, BLUR_BLOCK_SIZE * step + radius) - centres
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= radius + step / 2)
    return to_device(weights / weights.sum(1, keepdims=True), device)


def compute_weighted_mean(image: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    """The local mean under `weight`; far from any weight, the overall mean."""
    global_mean = float((image * weight).sum() / (weight.sum() + 1e-9))
    return (blur_image(image * weight, sigma) + 1e-3 * global_mean) / (blur_image(weight, sigma) + 1e-3)


def apply_linear_ramp[Values: (np.ndarray, Tensor)](values: Values, low: float, high: float) -> Values:
    """0 at `low`, 1 at `high`, linear between."""
    return ((values - float(low)) / float(high - low)).clip(0, 1)


def compute_distance_transform[Image: (np.ndarray, Tensor)](mask: Image) -> Image:
    """Each pixel's distance from the outside of `mask`, to within 5%. The image border does not count as outside."""
    distance = np.minimum(cv2.distanceTransform(_to_host(mask).astype(np.uint8), cv2.DIST_L2, 3), 1e4)
    if isinstance(mask, np.ndarray):
        return distance

    from ridgelab.core.devices import to_device

    return to_device(distance, mask.device)


def dilate_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    return compute_distance_transform(~mask) <= radius


def reduce_mask(mask: np.ndarray, stride: int) -> np.ndarray:
    """Whether each block of `stride` by `stride` pixels has any in `mask`."""
    for axis in range(2):
        mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], stride), axis)
    return mask


def create_disk_kernel(diameter_mm: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (mm_to_whole_pixels(diameter_mm),) * 2)


def compute_bounding_box(mask: np.ndarray | Tensor, margin: int = 0) -> Box:
    """The row and column slices that enclose `mask`, or a batch of masks, extended by `margin` within the image."""
    mask = mask.any(0) if mask.ndim == 3 else mask
    x, y, width, height = cv2.boundingRect(np.asarray(_to_host(mask), bool).view(np.uint8))
    return np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]


def sample_at_points(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixel under each (x, y) row; zero outside the image."""
    x, y = np.rint(points).astype(int).T
    is_inside = (x >= 0) & (y >= 0) & (x < image.shape[1]) & (y < image.shape[0])
    values = np.zeros(len(points), image.dtype)
    values[is_inside] = image[y[is_inside], x[is_inside]]
    return values


def to_uint8(image: np.ndarray | Tensor) -> np.ndarray:
    """0 to 1 as an array of 0 to 255. A tensor is converted on its device, so that only bytes are transferred."""
    levels = image.clip(0, 1) * 255 + 0.5
    return levels.astype(np.uint8) if isinstance(levels, np.ndarray) else _to_host(levels.byte())


def _to_host(image: np.ndarray | Tensor) -> np.ndarray:
    """Waits for a tensor's device."""
    return image if isinstance(image, np.ndarray) else image.cpu().numpy()


def to_unit_range(image: np.ndarray) -> np.ndarray:
    return np.divide(image, 255, dtype=np.float32)


def filter_ridge_band(image: np.ndarray) -> np.ndarray:
    """The detail at the scale of ridges, without grain or shading."""
    return blur_image(image, RIDGE_BAND[0]) - blur_image(image, RIDGE_BAND[1])


def compute_gradients[Image: (np.ndarray, Tensor)](image: Image) -> tuple[Image, Image]:
    """The x and y derivatives per pixel, by Scharr's operator, which is nearly isotropic. The border is replicated."""
    if isinstance(image, np.ndarray):
        padded = np.pad(image.astype(np.float32, copy=False), 1, "edge")
    else:
        from torch.nn.functional import pad

        padded = pad(image[None], (1, 1, 1, 1), "replicate")[0]
    dx, dy = padded[..., 2:] - padded[..., :-2], padded[..., 2:, :] - padded[..., :-2, :]
    gx, gy = dx[..., 2:, :] + dx[..., :-2, :], dy[..., 2:] + dy[..., :-2]
    for gradient, centre in ((gx, dx[..., 1:-1, :]), (gy, dy[..., 1:-1])):  # in place, to bound the memory
        centre *= 10 / 3
        gradient += centre
        gradient *= 3 / 32
    return gx, gy


def compute_riesz_transform(ridge_map: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Riesz transform: for `cos ψ`, the x and y parts of `sin ψ` times the unit normal (Larkin et al. 2001)."""
    shape = [fft.next_fast_len(side + 8, real=True) for side in ridge_map.shape]
    spectrum = fft.rfft2(ridge_map, shape)
    fy, fx = fft.fftfreq(shape[0]).astype(np.float32)[:, None], fft.rfftfreq(shape[1]).astype(np.float32)
    spectrum *= -1j / (np.hypot(fx, fy) + np.float32(1e-9))
    x, y = (fft.irfft2(spectrum * f, shape)[: ridge_map.shape[0], : ridge_map.shape[1]] for f in (fx, fy))
    return x, y


Tap = tuple[int, int, np.ndarray]


@cache
def _build_gabor_table(scale: float, tangent_sigma: float, normal_sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Half of each even kernel, as offsets and as weights by [offset, angle and period]. Unit gain, no mean."""
    radius = round(mm_to_pixels(GABOR_RADIUS_MM) * scale)
    dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    is_in_half_disk = (np.hypot(dx, dy) <= radius + 0.2) & ((dy > 0) | ((dy == 0) & (dx >= 0)))
    dy, dx = dy[is_in_half_disk, None, None], dx[is_in_half_disk, None, None]
    angle, ridge_period = (np.arange(GABOR_ANGLE_COUNT) * np.pi / GABOR_ANGLE_COUNT)[:, None], RIDGE_PERIODS * scale
    u, v = (
        (dx * np.cos(angle) + dy * np.sin(angle)) / ridge_period,
        (dy * np.cos(angle) - dx * np.sin(angle)) / ridge_period,
    )
    window = np.exp(-0.5 * ((u / tangent_sigma) ** 2 + (v / normal_sigma) ** 2)) * np.where(
        (dx == 0) & (dy == 0), 0.5, 1
    )
    carrier = np.cos(2 * np.pi * v)
    kernel = window * (carrier - (window * carrier).sum(0) / window.sum(0))
    kernel /= 2 * (kernel * carrier).sum(0)
    return np.column_stack([dy.ravel(), dx.ravel()]), kernel.reshape(len(dy), -1).astype(np.float32)


def create_gabor_taps(
    orientation_field: np.ndarray, ridge_period: np.ndarray, tangent_sigma: float, normal_sigma: float, scale: float = 1
) -> Iterator[Tap]:
    """A Gabor filter that follows `orientation_field` (radians, y down).

    Its sigmas, tangent and normal to the ridges, are in ridge periods. `scale` 0.5 suits 250 ppi.
    """
    offsets, table = _build_gabor_table(scale, tangent_sigma, normal_sigma)
    angle = np.rint(orientation_field * (GABOR_ANGLE_COUNT / np.pi)).astype(np.intp) % GABOR_ANGLE_COUNT
    index = angle * len(RIDGE_PERIODS) + np.searchsorted(np.sqrt(RIDGE_PERIODS[1:] * RIDGE_PERIODS[:-1]), ridge_period)
    return ((dy, dx, weights.take(index)) for (dy, dx), weights in zip(offsets, table, strict=True))


def apply_taps(image: np.ndarray, taps: Iterable[Tap]) -> np.ndarray:
    margin, (height, width) = mm_to_whole_pixels(GABOR_RADIUS_MM), image.shape
    padded = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    result, pair = np.zeros_like(image), np.empty_like(image)
    for dy, dx, weights in taps:
        forward, backward = padded[margin + dy :, margin + dx :], padded[margin - dy :, margin - dx :]
        cv2.add(forward[:height, :width], backward[:height, :width], pair)
        cv2.accumulateProduct(pair, weights, result)
    return result
