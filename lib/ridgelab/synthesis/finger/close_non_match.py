"""Close non-matches: another finger with the same orientation field, synthesized around a patch of the first."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from ridgelab.analysis.pairing import pair_minutiae
from ridgelab.core.seeds import derive_seed
from ridgelab.core.units import mm_to_pixels
from ridgelab.image_processing.filters import blur_image, dilate_mask
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.new_fingers import synthesize_finger
from ridgelab.synthesis.finger.ridge_diffusion import RidgeConstraint
from ridgelab.synthesis.finger.specification import FingerSpecification, sample_finger_outline

CLUSTER_MARGIN_MM = 0.7112
SCAR_MARGIN_MM = 0.3048
BLEND_SIGMA_MM = 0.0508
POSITION_TOLERANCE_MM, ANGLE_TOLERANCE_DEGREES = 0.3048, 30


def create_close_non_match(
    finger: Finger, specification: FingerSpecification, cluster_ids: np.ndarray, rng: Generator
) -> Finger:
    """A non-mated finger with the ridges of `finger` around the minutiae `cluster_ids`, and its own elsewhere.

    `specification` is that of `finger`. A minutia that both have keeps its id, and the others get new ids. Level 3
    detail is not part of `ridges`, so none of it is shared.
    """
    points = finger.minutiae.set_index("id").loc[cluster_ids, ["x", "y"]].to_numpy(np.int32)
    hull = cv2.fillConvexPoly(np.zeros(finger.mask.shape, np.uint8), cv2.convexHull(points), 1) > 0
    # Creases and scars are not copied: new ridges are synthesized across them.
    is_intact = finger.mask & (finger.creases < 0.2) & ~dilate_mask(finger.scars > 0, mm_to_pixels(SCAR_MARGIN_MM))
    weight = blur_image(dilate_mask(hull, mm_to_pixels(CLUSTER_MARGIN_MM)) & is_intact, mm_to_pixels(BLEND_SIGMA_MM))
    mask = sample_finger_outline(specification.traits.size, specification.origin, specification.joint_y, rng)
    seed = derive_seed(specification.seed, *cluster_ids)
    non_match = synthesize_finger(
        replace(specification, seed=seed, mask=mask), rng, RidgeConstraint(finger.ridges, weight)
    )
    return replace(non_match, minutiae=_assign_common_ids(non_match.minutiae, finger.minutiae))


def _assign_common_ids(minutiae: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    reference_indices, indices = pair_minutiae(reference, minutiae, mm_to_pixels(POSITION_TOLERANCE_MM)).T
    difference = np.radians(reference["angle"].to_numpy()[reference_indices] - minutiae["angle"].to_numpy()[indices])
    is_common = np.cos(difference) > np.cos(np.radians(ANGLE_TOLERANCE_DEGREES))
    ids = reference["id"].max() + 1 + np.arange(len(minutiae))
    ids[indices[is_common]] = reference["id"].to_numpy()[reference_indices[is_common]]
    return minutiae.assign(id=ids)
