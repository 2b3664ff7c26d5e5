"""From a scene and its finished image to an impression with the labels of every print."""

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_array, to_device
from ridgelab.core.prints import CLARITY_THRESHOLD, Print
from ridgelab.core.units import PPI, pixels_to_mm2
from ridgelab.image_processing.filters import to_uint8, to_unit_range
from ridgelab.image_processing.tensors import downsample_image, get_shape, paste_box, upsample_image
from ridgelab.synthesis.composition import Scene
from ridgelab.synthesis.contact.placement import Placement
from ridgelab.synthesis.contact.upsampling import upsample_warp
from ridgelab.synthesis.impression import FurtherPrint, Impression, get_finger_factors
from ridgelab.synthesis.labels import label_minutiae, label_singular_points, measure_clarity
from ridgelab.synthesis.scene.clutter import compute_dirt_mask
from ridgelab.synthesis.scene.photographs import has_light_ridges


def label_scene(
    scene: Scene, image: Tensor, photograph: np.ndarray | None, *, redraws: int, redraw_limit_reached: bool
) -> Impression:
    """Clarity is measured at 500 ppi, on `photograph` if there is one, and otherwise on the grayscale `image`."""
    finger, scale = scene.target.contact.finger, int(scene.appearance.ppi) // PPI
    gray = image if photograph is None else to_device(to_unit_range(Print(photograph).image), image.device)
    working_image = downsample_image(gray, scale)
    mask, clarity, clear_area_mm2 = _measure_print(working_image, scene.target, scale)
    further_prints = []
    for print_type, finger_name, placement in scene.further_placements:
        further_mask, further_clarity, area_mm2 = _measure_print(working_image, placement, scale)
        warp = upsample_warp(placement.warp) if scale > 1 else placement.warp
        minutiae = label_minutiae(placement.contact.finger.minutiae, warp, further_mask, further_clarity)
        further_prints.append(FurtherPrint(print_type, finger_name, further_mask, minutiae, area_mm2))
    dirt_mask = _upsample_mask(compute_dirt_mask(scene.working_guidance, scene.clutter), scale)
    return Impression(
        image=to_uint8(image) if photograph is None else photograph,
        ppi=scene.appearance.ppi,
        polarity="light" if photograph is not None and has_light_ridges(scene.appearance.definitions) else "dark",
        mask=mask,
        clarity=to_unit_range(clarity),
        minutiae=label_minutiae(finger.minutiae, scene.warp, mask, clarity),
        singular_points=label_singular_points(finger, scene.warp, mask),
        guidance=scene.guidance,
        warp=scene.warp,
        further_prints=tuple(further_prints),
        dirt_mask=dirt_mask if dirt_mask.any() else None,
        clear_area_rank=1
        + sum(further.clear_area_mm2 > clear_area_mm2 for further in further_prints if further.finger),
        finger_features=finger.level3_features,
        **get_finger_factors(finger),
        redraws=redraws,
        redraw_limit_reached=redraw_limit_reached,
        **scene.metadata,
    )


def _measure_print(image: Tensor, placement: Placement, scale: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The mask and the 8-bit clarity at `scale` times the resolution of `image`, and the clear area in mm²."""
    box, guidance, shape = placement.box, placement.guidance, get_shape(image)
    # A crease, or a source print's noise, is rendered faithfully and still shows no ridges.
    clarity = measure_clarity(image[box], guidance.ridges, guidance.mask) * placement.visibility
    clear_area_mm2 = round(pixels_to_mm2(int(torch.count_nonzero(clarity >= CLARITY_THRESHOLD))), 1)
    mask = _upsample_mask(paste_box(guidance.mask, box, shape), scale)
    if scale > 1:
        return mask, to_uint8(upsample_image(paste_box(clarity, box, shape), scale, "bilinear")) * mask, clear_area_mm2
    levels = np.zeros(shape, np.uint8)
    levels[box] = to_uint8(clarity)
    return mask, levels, clear_area_mm2


def _upsample_mask(mask: Tensor, scale: int) -> np.ndarray:
    return to_array(mask).repeat(scale, 0).repeat(scale, 1) if scale > 1 else to_array(mask)
