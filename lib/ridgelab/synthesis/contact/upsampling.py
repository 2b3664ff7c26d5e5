"""A placed contact at 1000 ppi. Its geometry and smooth maps are those of 500 ppi: only the skin is sampled anew."""

import numpy as np
import torch

from ridgelab.core.units import DETAIL_PPI, PPI
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import compute_bounding_box
from ridgelab.image_processing.tensors import (
    CELL_SIZE,
    compute_source_coordinates,
    get_shape,
    paste_box,
    sample_image,
    upsample_grid,
    upsample_image,
)
from ridgelab.synthesis.contact.guidance import MIN_RESIDUE, Guidance
from ridgelab.synthesis.contact.skin import upload_detailed_ridges
from ridgelab.synthesis.finger.finger import Finger

SCALE = DETAIL_PPI // PPI
OFFSET = (SCALE - 1) / 2  # whole coordinates are pixel centres


def upsample_warp(warp: Warp) -> Warp:
    return warp.append_similarity(np.column_stack([SCALE * np.eye(2), np.full(2, OFFSET)]))


def upsample_guidance(coarse: Guidance, warp: Warp, finger: Finger) -> Guidance:
    """`deposit_mask` covers exactly the same area, which aligns a renderer's random fields at both resolutions.

    `warp` is the result of `upsample_warp`.
    """
    mask = upsample_image(coarse.mask, SCALE, "nearest")
    box = compute_bounding_box(mask)
    height, width = shape = get_shape(mask[box])
    box_warp = warp.append_translation(-np.array([box[1].start, box[0].start]))
    grid = upsample_grid(compute_source_coordinates(box_warp.to_finger, shape, mask.device), CELL_SIZE)
    x, y = SCALE * grid[:, :height, :width] + OFFSET
    ridges = sample_image(upload_detailed_ridges(finger, mask.device), x, y, "bilinear") * mask[box]

    legibility, pressure, residue, reversal, strength = (
        upsample_image(channel, SCALE, "bilinear")
        for channel in (coarse.legibility, coarse.pressure, coarse.residue, coarse.reversal, coarse.strength)
    )
    has_residue = upsample_image(coarse.residue > MIN_RESIDUE, SCALE, "nearest")
    residue = torch.where(has_residue, residue.clip(min=1.01 * MIN_RESIDUE), 0)
    ridges = paste_box(ridges, box, get_shape(mask))
    return Guidance(ridges, mask, legibility * mask, pressure * mask, residue, reversal * mask, strength * mask)
