"""The pattern of a new finger, as the textbook's rules read it from the ridges alone."""

from collections import Counter

import numpy as np
import pytest

import ridgelab as rl
from ridgelab.image_processing.filters import blur_image, compute_distance_transform, sample_at_points
from ridgelab.image_processing.ridges import compute_structure_tensor, estimate_ridge_period
from ridgelab.synthesis.finger.minutiae import find_singular_points
from ridgelab.synthesis.finger.patterns import (
    FINGER_POSITIONS,
    WHORL_SUBCLASSES,
    get_class_probabilities,
    get_pattern,
    sample_position_and_class,
)
from ridgelab.synthesis.finger.ridge_counts import count_ridges
from ridgelab.synthesis.finger.subjects import sample_pattern_class
from ridgelab.synthesis.finger.traits import sample_traits

PATTERN_CLASSES = [*WHORL_SUBCLASSES, *rl.PATTERNS[1:]]


def read_flow(finger):
    """The orientation field, with creases interpolated; the cores; and the deltas."""
    weight = blur_image(finger.occlusion, 1.5) < 0.05
    tensor = compute_structure_tensor(finger.ridges, 2) * weight
    field = np.arctan2(blur_image(tensor.imag, 4), blur_image(tensor.real, 4)) / 2
    is_on_pad = compute_distance_transform(finger.mask) > 30
    bottom = np.flatnonzero(finger.mask.any(1))[-1]
    is_on_pad[int(0.3 * finger.pad_centre[1] + 0.7 * bottom) :] = False
    return field, *find_singular_points(field, is_on_pad, 4)


def sample_line(start, end):
    return np.linspace(start, end, 2 + int(np.linalg.norm(end - start)))


def count_crossings(field, period, start, end):
    """The ridges that cross a line, from their angle to it."""
    angles = sample_at_points(field, sample_line(start, end)) - np.arctan2(*(end - start)[::-1])
    return abs(np.sin(np.angle(np.exp(2j * angles)) / 2)).sum() / period


def measure_ridge_turning(field, mask, points):
    """The angle through which the ridge at each point turns, followed both ways. A spiral's path may return."""
    turns = np.zeros((2, len(points)))
    for turn, offset in zip(turns, (0, np.pi), strict=True):
        positions, initial = points.copy(), sample_at_points(field, points) + offset
        heading = initial.copy()
        for _ in range(500):
            midpoints = positions + np.column_stack([np.cos(heading), np.sin(heading)])
            change = np.angle(np.exp(2j * (sample_at_points(field, midpoints) - heading))) / 2
            heading += change * sample_at_points(mask, positions)
            positions += 2 * np.column_stack([np.cos(heading), np.sin(heading)])
            np.maximum(turn, abs(heading - initial), out=turn)
    return turns.sum(0)


def classify_pattern(finger):
    (field, cores, deltas), period = read_flow(finger), estimate_ridge_period(finger.image)
    if len(cores) != len(deltas):
        return "unreadable"
    if len(deltas) == 0:
        return "plain arch"
    if len(deltas) == 1:  # a loop has a recurving ridge between core and delta, and opens away from the delta
        if count_crossings(field, period, cores[0], deltas[0]) < 2.5:
            return "tented arch"
        return "left loop" if deltas[0, 0] > cores[0, 0] else "right loop"
    if len(deltas) > 2:
        return "accidental"
    if count_crossings(field, period, *cores) > 3:  # two separate sets of shoulders
        return "double loop"
    # In a plain whorl, the line between the deltas touches a ridge that recurves round the centre.
    points = sample_line(*deltas)[15:-15]
    is_tangent = abs(np.sin(sample_at_points(field, points) - np.arctan2(*(deltas[1] - deltas[0])[::-1]))) < 0.15
    is_recurving = measure_ridge_turning(field, finger.mask, points[is_tangent]) > np.pi
    return "plain whorl" if is_recurving.any() else "central pocket loop"


def test_textbook_rules_give_the_requested_class():
    errors, distances = [], []
    for pattern_class in PATTERN_CLASSES:
        for seed in range(7):
            finger = rl.new_finger(pattern_class, seed)
            assert (finger.pattern_subclass or finger.pattern) == pattern_class and finger.pattern in rl.PATTERNS
            assert (finger.ridge_count == 0) == pattern_class.endswith("arch")
            if (actual := classify_pattern(finger)) != pattern_class:
                errors.append((pattern_class, seed, actual))
            for labelled, detected in zip((finger.cores, finger.deltas), read_flow(finger)[1:], strict=True):
                distances += [np.linalg.norm(detected - point, axis=1).min() for point in labelled]
    assert len(errors) <= 0.02 * 7 * len(PATTERN_CLASSES), errors
    assert np.quantile(distances, 0.95) < 20  # a millimetre


@pytest.mark.parametrize("ridge_count", [0, 1, 12])
def test_ridge_count_excludes_the_ridges_at_both_ends(ridge_count):
    ridge_map = np.tile(np.cos(2 * np.pi * np.arange(200) / 10), (50, 1))
    assert count_ridges(ridge_map, np.array([10, 20]), np.array([20 + 10 * ridge_count, 20])) == ridge_count


def test_unspecified_patterns_have_natural_frequencies():
    rng = np.random.default_rng(0)
    counts = Counter(get_pattern(sample_position_and_class(None, rng)[1]) for _ in range(3000))
    assert (counts["plain arch"] + counts["tented arch"]) / 3000 == pytest.approx(0.044, abs=0.012)
    assert counts["whorl"] / 3000 == pytest.approx(0.287, abs=0.025)


def test_subject_patterns_follow_position_and_are_correlated():
    classes = np.vectorize(sample_pattern_class, [object])(np.arange(1500)[:, None], FINGER_POSITIONS)
    for position, column in zip(FINGER_POSITIONS, classes.T, strict=True):
        for name, probability in get_class_probabilities(position).items():
            assert (column == name).mean() == pytest.approx(probability, abs=0.04)
    assert (classes[:, 4] == "right loop").mean() > 0.8 and (classes[:, 9] == "left loop").mean() > 0.8
    correlations = np.corrcoef(np.isin(classes, list(WHORL_SUBCLASSES)).T)
    assert 0.25 < correlations[3, 0] < correlations[3, 8] - 0.1 < 0.7


@pytest.mark.parametrize("name", ["size", "period_scale", "wear"])
def test_traits_vary_more_between_subjects_than_within_one(name):
    values = np.log([[getattr(sample_traits(seed, position), name) for position in (2, 7)] for seed in range(200)])
    assert 0.7 < np.corrcoef(values.T)[0, 1] < 0.99


def test_subject_has_ten_distinct_reproducible_fingers():
    subject = rl.create_subject(seed=1)
    assert list(subject.fingers) == list(range(1, 11)) and 11 not in subject.fingers
    right, left = subject.fingers[2], subject.fingers[7]
    assert np.array_equal(right.ridges, rl.create_subject(seed=1).fingers[2].ridges)
    assert abs(np.corrcoef(right.ridges.ravel(), left.ridges[:, ::-1].ravel())[0, 1]) < 0.15
    assert subject.fingers[1].mask.sum() > 1.2 * subject.fingers[5].mask.sum()
    with pytest.raises(rl.RidgelabError, match="seed -1"):
        rl.create_subject(-1)
