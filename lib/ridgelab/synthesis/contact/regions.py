"""Which part of the finger makes contact, and the outline of that part."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.units import pixels_to_mm
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.contact.rolls import sample_roll_region
from ridgelab.synthesis.contact.shape_banks import sample_contact_outline
from ridgelab.synthesis.contact.skin import SkinMaps
from ridgelab.synthesis.finger.finger import Finger

CONTACT_POINT_DEVIATION = {"rolled": 0, "plain": 0.11, "latent": 0.11}  # as a fraction of the finger's radius


class RegionShape(NamedTuple):
    offset: tuple[float, float]  # of the centre from the pad's, as fractions of the finger's extent on that side
    area: float  # relative to the pad's
    elongation: float  # height over width, relative to the pad's


REGION_SHAPES = {
    "pad": RegionShape((0, 0), 1, 1),
    "rolled": RegionShape((0, 0), 1, 1),
    "tip": RegionShape((0, -0.58), 0.55, 0.55),
    "left-side": RegionShape((-0.58, -0.03), 0.62, 1.7),
    "right-side": RegionShape((0.58, -0.03), 0.62, 1.7),
    "joint": RegionShape((0, 0.6), 0.85, 0.75),
}


def sample_contact_point(finger: Finger, skin: SkinMaps, kind: str, contact_region: str, rng: Generator) -> np.ndarray:
    """The (x, y) on the finger of the contact's centre."""
    offset = np.array(REGION_SHAPES[contact_region].offset)
    extents = np.where(offset < 0, skin.extents[::2], skin.extents[1::2])
    deviation = CONTACT_POINT_DEVIATION[kind] * skin.radius * np.where(offset, 0.4, 1)
    return finger.pad_centre + offset * extents + deviation * np.clip(rng.normal(size=2), -2, 2)


def sample_region(finger: Finger, skin: SkinMaps, contact_region: str, area: float, cells: RenderContext) -> Tensor:
    """The region round the centre of `cells`. `area` is relative to that of a firm plain print."""
    if contact_region != "rolled":
        shape = REGION_SHAPES[contact_region]
        return sample_contact_outline(cells, area * shape.area, math.sqrt(shape.elongation))
    if finger.pattern:
        return sample_roll_region(cells, skin.extents * pixels_to_mm(1))
    return torch.ones(cells.shape, device=cells.device)  # a print shows less of the finger than a roll would
