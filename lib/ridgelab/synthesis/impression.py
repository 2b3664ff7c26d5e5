"""A rendered print with its labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ridgelab.core.devices import to_array
from ridgelab.core.prints import Print
from ridgelab.formats.warp import Warp, compute_correspondence_map
from ridgelab.image_processing.filters import compute_bounding_box, to_uint8
from ridgelab.image_processing.ridge_targets import compute_ridge_flow, compute_ridge_skeleton
from ridgelab.image_processing.tensors import get_shape, paste_box
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.factors import FACTORS, ContactFactors, SceneFactors
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.labels import label_level3_features

FLOW_MARGIN = 16  # pixels round the mask, for the filters of the dense targets
FINGER_FACTOR_NAMES = ("identity", "pattern", "pattern_subclass", "ridge_count", "subject_id", "finger_position")
FACTOR_NAMES = (
    *("kind", "origin", "style", "style_origin", "quality", "method", "reference", "ppi"),
    *("seed", "contact_seed", "redraws", "redraw_limit_reached", "polarity", "clear_area_rank", "is_cut"),
    *FACTORS,
    *FINGER_FACTOR_NAMES,
)


def get_finger_factors(finger: Finger) -> dict[str, Any]:
    """An unknown value is an empty string, as in a manifest."""
    return {name: "" if getattr(finger, name) is None else getattr(finger, name) for name in FINGER_FACTOR_NAMES}


@dataclass(frozen=True, eq=False, repr=False)
class FurtherPrint:
    """A print in an `Impression` besides its target, with a `mask` and `minutiae` of the same form.

    `type` is "distractor", "fragment", "residual" (on a sensor) or "second contact". The last is the weaker part of a
    double tap or a slippage: its `finger` is empty, and its minutiae have the target's ids.
    """

    type: str
    finger: str
    mask: np.ndarray
    minutiae: pd.DataFrame
    clear_area_mm2: float

    def __repr__(self) -> str:
        return f"<FurtherPrint: {self.type}, {len(self.minutiae)} minutiae>"


@dataclass(eq=False, repr=False, kw_only=True)
class Impression(Print, ContactFactors, SceneFactors):
    """A `Print` from `render`, with its labels in the pixels of `image`.

    `mask` is the contact region, smudged parts included, and `minutiae` are only the target's. `clarity`, from 0
    to 1, is measured on `image`. `minutiae` has the columns id, x, y, angle, type, clarity and visible; an id is the
    same in every impression of a finger. `warp` maps the finger to the image, and `guidance` holds the maps that were
    rendered. `further_prints` lists the other prints, and `dirt_mask` marks ridgeless deposits, or is None.

    A photograph's `image` is RGB, with ridges of the stated `polarity`. Each key of `factors` is also an attribute.
    """

    mask: np.ndarray
    clarity: np.ndarray
    minutiae: pd.DataFrame
    singular_points: pd.DataFrame  # x, y and type: core or delta
    guidance: Guidance
    warp: Warp
    further_prints: tuple[FurtherPrint, ...]
    dirt_mask: np.ndarray | None
    finger_features: pd.DataFrame  # the finger's `level3_features`
    kind: str
    origin: ClassVar[str] = "synthetic"
    identity: str
    pattern: str
    pattern_subclass: str
    ridge_count: int | str
    subject_id: str
    finger_position: int | str
    style: str
    style_origin: str
    quality: str
    method: str
    reference: str
    seed: int
    contact_seed: int
    redraws: int
    redraw_limit_reached: bool
    polarity: str
    clear_area_rank: int  # 1 if no further print has a larger clear area
    is_cut: bool

    def __post_init__(self) -> None:
        if self.image_mode == "grayscale":
            super().__post_init__()

    def to_grayscale(self) -> Print:
        """The print with dark ridges in one channel, as the extractors and matchers take it."""
        if self.image_mode == "grayscale":
            return self
        gray = Print(self.image).image
        return Print(255 - gray if self.polarity == "light" else gray, self.ppi, source=self.source)

    @property
    def overlap_mask(self) -> np.ndarray | None:
        """The union of the distractors' masks, or None."""
        masks = [further.mask for further in self.further_prints if further.type == "distractor"]
        return np.any(masks, 0) if masks else None

    @property
    def foreground_mask(self) -> np.ndarray:
        """The union of all prints' masks."""
        return np.any([self.mask, *(further.mask for further in self.further_prints)], 0)

    @cached_property
    def level3_features(self) -> pd.DataFrame:
        """The finger's pores, dots, incipient ridges, creases and scars whose centres are in `mask`.

        The columns are those of `minutiae`, and `length_mm` and `width_mm`. `visible` refers to the ridges around them.
        """
        return label_level3_features(self.finger_features, self.warp, self.mask, to_uint8(self.clarity))

    @property
    def ridge_map(self) -> np.ndarray:
        """The true ridges: +1 on a ridge, -1 in a furrow, and 0 outside `mask`."""
        return to_array(self.guidance.ridges)

    @cached_property
    def _ridge_flow(self) -> list[np.ndarray]:
        box = compute_bounding_box(self.mask, FLOW_MARGIN)
        maps = compute_ridge_flow(self.guidance.ridges[box], self.guidance.mask[box], self.ppi)
        return [to_array(paste_box(values, box, get_shape(self.guidance.mask))) for values in maps]

    @property
    def orientation_field(self) -> np.ndarray:
        """The ridges' orientation in degrees anticlockwise, from 0 to 180; 0 outside `mask`."""
        return self._ridge_flow[0]

    @property
    def ridge_period_map(self) -> np.ndarray:
        """The ridge period in pixels; 0 outside `mask`."""
        return self._ridge_flow[1]

    @cached_property
    def ridge_skeleton(self) -> np.ndarray:
        """The ridges' centre lines, as a bool image."""
        box = compute_bounding_box(self.mask, FLOW_MARGIN)
        skeleton = compute_ridge_skeleton(self.guidance.ridges[box], self.guidance.mask[box], self.ppi)
        return to_array(paste_box(skeleton, box, get_shape(self.guidance.mask)))

    @cached_property
    def correspondence_map(self) -> np.ndarray:
        """(2, height, width): each pixel's x and y on the finger, or NaN outside `mask`.

        For a finger from a print, these are that print's pixels at 500 ppi.
        """
        return compute_correspondence_map(self.warp.to_finger, self.mask)

    def compute_correspondence(self, mate: Impression | Warp) -> np.ndarray:
        """Like `correspondence_map`, in the pixels of another impression of the finger."""
        mate_warp = mate if isinstance(mate, Warp) else mate.warp
        return compute_correspondence_map(lambda points: mate_warp.to_image(self.warp.to_finger(points)), self.mask)

    @property
    def factors(self) -> dict[str, Any]:
        """What this impression was rendered from, under the names of a data set's manifest columns."""
        return {name: getattr(self, name) for name in FACTOR_NAMES}
