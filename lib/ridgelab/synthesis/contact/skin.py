"""A finger's maps on the rendering device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.core.parallel import MAX_THREAD_COUNT, cache_results
from ridgelab.core.units import DETAIL_PPI, PPI, mm_to_pixels
from ridgelab.image_processing.filters import apply_linear_ramp, blur_image, compute_bounding_box
from ridgelab.image_processing.tensors import downsample_image, upsample_image
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.level3 import LEVELS_PER_HEIGHT

SKIN_CACHE_SIZE = 16  # fingers, at 7 MB for a complete one


@dataclass(frozen=True, eq=False)
class SkinMaps:
    ridges: Tensor  # with the level 3 detail that 500 ppi resolves
    masks: Tensor  # the outline, and a weight that is 0 where creases, scars or a source print's noise hide the ridges
    radius: float  # of a disc of the finger's area, in its pixels
    extents: np.ndarray  # from the pad's centre to the left, the right, the tip and the bottom


@cache_results(SKIN_CACHE_SIZE)
def upload_skin_maps(finger: Finger, device: torch.device) -> SkinMaps:
    return create_skin_maps(finger, device)


def create_skin_maps(finger: Finger, device: torch.device) -> SkinMaps:
    ridges, outline, hidden = (
        to_device(array, device).float() for array in (finger.ridges, finger.mask, finger.occlusion)
    )
    if finger.detail is not None:
        ridges = _add_detail(ridges, downsample_image(to_device(finger.detail, device).float(), DETAIL_PPI // PPI))
    visibility = apply_linear_ramp(blur_image(hidden, mm_to_pixels(0.1)), 0.8, 0.3)
    rows, columns = compute_bounding_box(finger.mask)
    extents = np.abs(np.array([columns.start, columns.stop, rows.start, rows.stop]) - finger.pad_centre.repeat(2))
    return SkinMaps(ridges, torch.stack([outline, visibility]), np.sqrt(finger.mask.sum() / np.pi), extents)


@cache_results(MAX_THREAD_COUNT)
def upload_detailed_ridges(finger: Finger, device: torch.device) -> Tensor:
    """The ridges with their level 3 detail, at DETAIL_PPI."""
    ridges = upsample_image(to_device(finger.ridges, device).float(), DETAIL_PPI // PPI)
    return ridges.clip_(-1, 1) if finger.detail is None else _add_detail(ridges, to_device(finger.detail, device))


def _add_detail(ridges: Tensor, detail: Tensor) -> Tensor:
    return ridges.add(detail, alpha=1 / LEVELS_PER_HEIGHT).clip_(-1, 1)
