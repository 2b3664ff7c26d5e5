"""New fingers from a seed."""

import cv2
import numpy as np
from numpy.random import Generator

from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels
from ridgelab.image_processing.filters import (
    compute_bounding_box,
    compute_distance_transform,
    dilate_mask,
    resize_image,
    sample_at_points,
)
from ridgelab.synthesis.finger import skin_features
from ridgelab.synthesis.finger.creases import render_creases
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.level3 import synthesize_detail, tabulate_features
from ridgelab.synthesis.finger.minutiae import find_minutiae
from ridgelab.synthesis.finger.patterns import get_pattern
from ridgelab.synthesis.finger.ridge_conditioning import build_conditioning
from ridgelab.synthesis.finger.ridge_counts import compute_ridge_count
from ridgelab.synthesis.finger.ridge_diffusion import RidgeConstraint, sample_ridge_map
from ridgelab.synthesis.finger.specification import ROLLED_SHAPE, FingerSpecification, sample_finger_specification

SCAR_PROBABILITY = 0.15  # at a wear of 1
PAD_OFFSET_MM = 0.5  # of the pad's centre below the origin
SYNTHESIS_MARGIN_MM = 1.016
# The least distances of minutiae and of added features from the outline, a singular point or constrained ridges.
MINUTIA_OUTLINE_MARGIN_MM, PAIR_SINGULAR_POINT_MARGIN_MM = 0.1524, 1.778
FEATURE_OUTLINE_MARGIN_MM, FEATURE_SINGULAR_POINT_MARGIN_MM, FEATURE_CONSTRAINT_MARGIN_MM = 2.032, 2.9, 1.524


def new_finger(pattern: str | None = None, seed: int = 0) -> Finger:
    """Create a synthetic finger from its tip to the start of the middle phalanx, in 800 by 750 pixels at 500 ppi.

    `pattern` is `whorl`, `plain arch`, `tented arch`, `left loop` or `right loop`, or one of a whorl's subclasses:
    `plain whorl`, `central pocket loop`, `double loop` or `accidental`. What it leaves open follows the natural
    frequencies. `seed` is an integer from 0 up. The same arguments give the same finger.

    >>> import ridgelab as rl
    >>> finger = rl.new_finger("left loop", seed=1)
    >>> finger.image.shape, len(finger.cores), list(finger.minutiae.columns)
    ((750, 800), 1, ['id', 'x', 'y', 'angle', 'type'])
    """
    return synthesize_finger(*sample_finger_specification(pattern, seed))


def synthesize_finger(
    specification: FingerSpecification, rng: Generator, constraint: RidgeConstraint | None = None
) -> Finger:
    mask, orientation_field = specification.mask, _resize_orientation_field(specification.orientation_field)
    ridge_map = _synthesize_ridges(specification, orientation_field, rng, constraint)
    distance = compute_distance_transform(mask)
    valid = distance > mm_to_pixels(MINUTIA_OUTLINE_MARGIN_MM)
    editable = _exclude_singular_points(valid, specification, PAIR_SINGULAR_POINT_MARGIN_MM)
    interior = distance > mm_to_pixels(FEATURE_OUTLINE_MARGIN_MM)
    site_mask = _exclude_singular_points(interior, specification, FEATURE_SINGULAR_POINT_MARGIN_MM)
    if constraint:
        site_mask[dilate_mask(constraint.weight > 0, mm_to_pixels(FEATURE_CONSTRAINT_MARGIN_MM))] = False
        editable &= constraint.weight < 0.01
    skin_features.refine_minutiae(ridge_map, orientation_field, editable, site_mask, rng)
    traits, scars, scar_features = specification.traits, np.zeros_like(ridge_map), []
    if rng.random() < SCAR_PROBABILITY * min(traits.wear, 3):
        scars, scar_feature = skin_features.add_scar(ridge_map, orientation_field, site_mask, rng)
        scar_features.append(scar_feature)
    creases, joint_mask, crease_features = render_creases(specification, rng)
    creases *= mask
    occlusion = np.maximum(creases, scars)
    detail, features = synthesize_detail(
        ridge_map, orientation_field, valid & (occlusion < 0.05), traits.has_incipient_ridges, rng
    )
    cores, deltas = specification.cores, specification.deltas
    pattern = get_pattern(specification.pattern_class)
    level3_features = tabulate_features([*features, *crease_features, *scar_features])
    is_on_finger = sample_at_points(mask, level3_features[["x", "y"]].to_numpy())
    return Finger(
        ridges=(ridge_map + occlusion * (-1 - ridge_map)) * mask,
        mask=mask,
        confidence=mask.astype(np.float32),
        minutiae=find_minutiae(ridge_map, orientation_field, valid & ~joint_mask, cores, deltas),
        cores=cores,
        deltas=deltas,
        creases=creases,
        scars=scars,
        pad_centre=specification.origin + np.array([0, mm_to_pixels(PAD_OFFSET_MM)]),
        pattern=pattern,
        identity="synthetic",
        seed=specification.seed,
        pattern_subclass=specification.pattern_class if pattern == "whorl" else None,
        ridge_count=compute_ridge_count(ridge_map, pattern, cores, deltas),
        finger_position=traits.finger_position,
        level3_features=level3_features[is_on_finger].reset_index(drop=True),
        detail=detail,
    )


def _synthesize_ridges(
    specification: FingerSpecification,
    orientation_field: np.ndarray,
    rng: Generator,
    constraint: RidgeConstraint | None,
) -> np.ndarray:
    """The ridge map, sampled only within the outline's bounding box."""
    box = compute_bounding_box(specification.mask, mm_to_whole_pixels(SYNTHESIS_MARGIN_MM))
    conditioning = build_conditioning(
        orientation_field[box], resize_image(specification.ridge_period, ROLLED_SHAPE)[box]
    )
    constraint = constraint and RidgeConstraint(constraint.ridges[box], constraint.weight[box])
    ridge_map = np.zeros(ROLLED_SHAPE, np.float32)
    ridge_map[box] = sample_ridge_map(conditioning, ridge_map[box].shape, rng, constraint)
    return ridge_map


def _exclude_singular_points(mask: np.ndarray, specification: FingerSpecification, margin_mm: float) -> np.ndarray:
    """`mask` without the pixels within `margin_mm` of a core, a delta or the image border."""
    margin = mm_to_whole_pixels(margin_mm)
    result = np.pad(mask[margin:-margin, margin:-margin], margin).astype(np.uint8)
    for point in (*specification.cores, *specification.deltas):
        cv2.circle(result, point.astype(int), margin, 0, -1)
    return result > 0


def _resize_orientation_field(angle: np.ndarray) -> np.ndarray:
    return np.arctan2(*(resize_image(function(2 * angle), ROLLED_SHAPE) for function in (np.sin, np.cos))) / 2
