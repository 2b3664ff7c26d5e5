from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ridgelab as rl
from ridgelab.analysis.pairing import compute_minutia_errors, pair_minutiae
from ridgelab.image_processing.filters import (
    compute_distance_transform,
    sample_at_points,
)
from ridgelab.image_processing.ridges import analyze_ridges, estimate_ridge_period
from ridgelab.image_processing.tensors import compute_rotated_coordinates
from ridgelab.synthesis.finger import skin_features
from ridgelab.synthesis.finger.minutiae import find_minutiae, find_singular_points

NO_POINTS = np.zeros((0, 2))
VALID_MASK = np.pad(np.ones((110, 110), bool), 25)


def get_coordinates(minutiae):
    return minutiae[["x", "y"]].to_numpy(float)


@given(st.floats(0, np.pi), st.floats(7.5, 12), st.sampled_from([-1, 1]), st.sampled_from([-1, 1]))
def test_phase_singularity_is_detected_with_direction_and_type(angle, period, side, ridge):
    tangent, normal = np.array(compute_rotated_coordinates((160, 160), angle))
    tangent, normal = tangent - 0.3, normal - 0.2
    # The phase gains 2π on one `side` of the singularity, where the added line is a ridge or a furrow.
    ridge_map = ridge * np.cos(2 * np.pi * normal / period + np.arctan2(normal, side * tangent))
    detected = find_minutiae(ridge_map, np.full((160, 160), angle, np.float32), VALID_MASK, NO_POINTS, NO_POINTS)
    assert len(detected) == 1
    assert np.linalg.norm(get_coordinates(detected)[0] - 80) < 2.5
    assert side * np.cos(np.radians(detected["angle"][0]) + angle) > 0.99
    assert detected["type"][0] == ("ending" if ridge > 0 else "bifurcation")


@pytest.mark.parametrize(
    ("pattern", "cores", "delta_side"),
    [("whorl", 2, None), ("plain arch", 0, None), ("tented arch", 1, 0), ("left loop", 1, 1), ("right loop", 1, -1)],
)
def test_singular_point_labels_match_ridges(pattern, cores, delta_side):
    finger = rl.new_finger(pattern, seed=4)
    assert finger.image.shape == (750, 800)
    assert len(finger.cores) == len(finger.deltas) == cores
    assert 70 < len(finger.minutiae) < 300
    assert 7.5 < estimate_ridge_period(finger.image) < 11.5
    detected = find_singular_points(
        analyze_ridges(finger.image).orientation_field, compute_distance_transform(finger.mask) > 40
    )
    for expected, actual in zip((finger.cores, finger.deltas), detected, strict=True):
        assert all(np.linalg.norm(actual - point, axis=1).min() < 20 for point in expected)
    if delta_side is not None:
        offset = finger.deltas[0, 0] - finger.cores[0, 0]
        assert np.sign(offset) * (abs(offset) > 20) == delta_side


def test_seed_determines_finger(finger):
    assert np.array_equal(rl.new_finger("Whorl", seed=1).ridges, finger.ridges)
    assert compute_minutia_errors(finger.minutiae, rl.new_finger("whorl", seed=2).minutiae).removal > 60
    assert finger._repr_png_().startswith(b"\x89PNG")


def test_invalid_pattern_and_seed_are_refused():
    with pytest.raises(rl.RidgelabError, match="'whirl'; nearest known: 'whorl'"):
        rl.new_finger("whirl")
    with pytest.raises(rl.RidgelabError, match="seed -1"):
        rl.new_finger(seed=-1)


def test_refinement_adds_pairs_of_endings_and_converts_bifurcations_in_place():
    y, x = np.indices((400, 400), np.float32)
    phase = 2 * np.pi * y / 10
    for index, row in enumerate(range(60, 360, 40)):
        phase += (-1) ** index * np.arctan2(y - row - 1.01, x - 70.5 - 37 * index)
    original, field, mask = np.cos(phase), np.zeros_like(x), np.pad(np.ones((280, 280), bool), 60)
    interior = np.pad(np.ones((380, 380), bool), 10)
    expected, added_types, ending_counts = find_minutiae(original, field, interior, NO_POINTS, NO_POINTS), [], []
    for seed in range(6):
        ridge_map = original.copy()
        skin_features.refine_minutiae(ridge_map, field, mask, mask, np.random.default_rng(seed))
        detected = find_minutiae(ridge_map, field, interior, NO_POINTS, NO_POINTS)
        indices = pair_minutiae(expected, detected, 3)[:, 1]
        assert len(indices) == len(expected) >= 7 and (len(detected) - len(indices)) % 2 == 0
        ending_counts.append((detected["type"].iloc[indices] == "ending").sum())
        added_types += detected.drop(indices)["type"].tolist()
    assert added_types.count("ending") > 0.8 * len(added_types) > 8
    assert np.mean(ending_counts) > (expected["type"] == "ending").sum()


def test_extracted_minutiae_match_labels(slap):
    detected = rl.extract_minutiae(slap)
    interior = [
        table[sample_at_points(compute_distance_transform(slap.mask) > 12, get_coordinates(table))]
        for table in (slap.minutiae, detected)
    ]
    assert compute_minutia_errors(interior[0], detected).removal < 12
    assert compute_minutia_errors(slap.minutiae, interior[1]).addition < 12
    label_indices, detected_indices = pair_minutiae(slap.minutiae, detected).T
    difference = slap.minutiae["angle"].to_numpy()[label_indices] - detected["angle"].to_numpy()[detected_indices]
    assert np.median(np.cos(np.radians(difference))) > 0.98


def test_maps_are_read_only_and_replaceable(finger, slap):
    with pytest.raises(ValueError, match="read-only"):
        finger.mask[:375] = False
    lower = replace(finger, mask=finger.mask & (np.arange(750) > 375)[:, None])
    assert rl.render(lower, "slap, high, CrossMatch", seed=1).mask.sum() < 0.7 * slap.mask.sum()
