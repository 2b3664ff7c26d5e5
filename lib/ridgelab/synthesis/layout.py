"""Where the prints of a scene lie: the target, its distractors, fragments and a sensor's residual prints."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from ridgelab.core.parallel import cache_results
from ridgelab.core.seeds import create_rng, derive_seed
from ridgelab.core.units import mm_to_pixels
from ridgelab.synthesis.contact.placement import Frame, PosedContact
from ridgelab.synthesis.contact.simulation import Contact, create_pose, sample_contact
from ridgelab.synthesis.distractors import POOL_SIZE, get_distractor_finger, get_distractor_name
from ridgelab.synthesis.factors import FactorChoice, SceneFactors

DISTRACTOR_AREA_RANGE, DISTRACTOR_RETENTION_RANGE = (0.2, 0.65), (0.5, 1.0)
GRASP_SPACING_RANGE_MM, MIN_VISIBLE_WIDTH_MM = (14.0, 17.0), 2.0
FRAGMENT_COUNT, MAX_FRAGMENTS_PER_SCENE, FRAGMENT_AREA_RANGE = 48, 3, (0.05, 0.14)
RESIDUAL_RETENTION_RANGE = (0.08, 0.25)


class FurtherContact(NamedTuple):
    type: str  # "distractor", "fragment", "residual" or "second contact"
    finger: str  # empty for the target's
    posed: PosedContact


def pose_target(contact: Contact, frame: Frame, frame_offset: float, rng: Generator) -> PosedContact:
    """At a `frame_offset` of 0 it is centred, at 1 it touches the frame's edge, and at 2 its centre is on that edge."""
    origin = np.zeros(2)
    hull = PosedContact(contact, create_pose(contact.centre, origin, contact.rotation)).hull
    direction = np.array([1, rng.uniform(-1, 1)])[:: rng.choice([-1, 1])] * rng.choice([-1, 1])  # on a square
    box_centre, radii = (hull.max(0) + hull.min(0)) / 2, np.ptp(hull, axis=0) / 2
    slack = np.maximum(frame.half_size - radii - 4, 0)
    position = (
        np.clip(-box_centre, -0.5 * frame.half_size, 0.5 * frame.half_size) + min(frame_offset, 1) * slack * direction
    )
    position += max(frame_offset - 1, 0) * (0.97 * frame.half_size * direction - position)
    # Whole pixels keep the mask's area the same in every frame.
    return PosedContact(contact, create_pose(contact.centre, np.rint(frame.centre + position), contact.rotation))


def pose_further_contacts(
    target: PosedContact,
    frame: Frame,
    factors: SceneFactors,
    kind: str,
    quality: str,
    severities: Mapping[str, float],
    pool: str,
    seed: int,
) -> Iterator[FurtherContact]:
    """Each has a random stream of its own, so that a larger count or level keeps the others where they are."""
    device = target.contact.geometry.device
    finger_indices = create_rng(seed, "distractor fingers").permutation(POOL_SIZE).tolist()
    if second := target.get_second_contact():
        yield FurtherContact("second contact", "", second)
    for index in range(factors.distractor_count):
        rng, finger_index = create_rng(seed, "distractor", index), finger_indices[index]
        # It shares the target's causes of degradation, as prints on one exhibit do.
        choices: dict[str, FactorChoice] = {"contact_region": "pad"}
        if rng.random() < 0.7:
            choices["motion_type"] = "none"
        finger, area = get_distractor_finger(finger_index, pool), rng.uniform(*DISTRACTOR_AREA_RANGE)
        contact_seed = derive_seed(seed, "distractor", index)
        contact = sample_contact(finger, "latent", quality, choices, area, contact_seed, device, severities)
        posed = _scatter_contact(contact, target, frame, rng)
        if factors.distractor_layout == "grasp" and index < 2:
            posed = _pose_neighbour(contact, target, frame, index, rng) or posed
        posed = posed._replace(retention=rng.uniform(*DISTRACTOR_RETENTION_RANGE))
        yield FurtherContact("distractor", get_distractor_name(finger_index, pool), posed)

    for index in range(MAX_FRAGMENTS_PER_SCENE if kind == "latent" else 1):
        rng = create_rng(seed, "fragment", index)
        if rng.random() >= factors.clutter_level * (0.55 if kind == "latent" else 0.9):
            continue
        finger_index = int(rng.integers(FRAGMENT_COUNT))
        if kind == "latent":
            posed = _scatter_contact(_get_fragment(finger_index, pool, device), target, frame, rng)
            posed = posed._replace(retention=rng.uniform(*DISTRACTOR_RETENTION_RANGE))
        else:  # the previous user's finger lay where this one does
            contact = sample_contact(get_distractor_finger(finger_index, pool), "plain", "high", {}, 1, seed, device)
            position = frame.centre + mm_to_pixels(3) * rng.normal(size=2)
            posed = PosedContact(contact, create_pose(contact.centre, position, contact.rotation))
            posed = posed._replace(retention=rng.uniform(*RESIDUAL_RETENTION_RANGE))
        yield FurtherContact(
            "fragment" if kind == "latent" else "residual", get_distractor_name(finger_index, pool), posed
        )


@cache_results(3 * FRAGMENT_COUNT)
def _get_fragment(index: int, pool: str, device: torch.device) -> Contact:
    choices: dict[str, FactorChoice] = {
        "contact_region": "pad",
        "motion_type": "none",
        "area_fraction": FRAGMENT_AREA_RANGE,
    }
    return sample_contact(get_distractor_finger(index, pool), "latent", "high", choices, 1, index, device)


def _scatter_contact(contact: Contact, target: PosedContact, frame: Frame, rng: Generator) -> PosedContact:
    """Anywhere in the frame. Of three positions it takes the furthest from the target, so that most overlap in part."""
    positions = frame.centre + 0.9 * frame.half_size * rng.uniform(-1, 1, (3, 2))
    distances = np.linalg.norm(positions - target.transform_points(target.contact.centre), axis=1)
    return PosedContact(contact, create_pose(contact.centre, positions[distances.argmax()], contact.rotation))


def _pose_neighbour(
    contact: Contact, target: PosedContact, frame: Frame, index: int, rng: Generator
) -> PosedContact | None:
    """Beside the target and parallel to it, first on the side with more room. None if the frame would not show it."""
    centre, (sideways, lengthways) = target.transform_points(target.contact.centre), target.pose[:, :2].T
    side = (1 if sideways @ (frame.centre - centre) > 0 else -1) * (-1) ** index
    offset_mm = side * rng.uniform(*GRASP_SPACING_RANGE_MM) * sideways + rng.normal(0, 2.5) * lengthways
    pose = create_pose(contact.centre, centre + mm_to_pixels(1) * offset_mm, target.contact.rotation + rng.normal(0, 7))
    posed = PosedContact(contact, pose)
    limit = frame.half_size - mm_to_pixels(MIN_VISIBLE_WIDTH_MM)
    return posed if (np.abs(posed.transform_points(contact.points) - frame.centre) < limit).all(1).any() else None
