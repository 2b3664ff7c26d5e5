from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator

import ridgelab as rl
from ridgelab.analysis.pairing import compute_minutia_errors, pair_minutiae
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import compute_distance_transform, dilate_mask, sample_at_points
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.ridges import compute_structure_tensor
from ridgelab.synthesis.contact.placement import Frame, place_contact
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.finger.minutiae import find_minutiae
from ridgelab.synthesis.layout import pose_target

SEEDS = st.integers(0, 10**6)
RADII_MM = st.sampled_from([None, 8.0, 20.0])
CLEAN_FACTORS = {"frame_offset": 0.5, "clutter_level": 0, "distractor_count": 0}
GRID = np.mgrid[0:512:16, 0:512:16].reshape(2, -1).T.astype(float)


def place_random_contact(finger, seed, quality="high", shape=(512, 512), radius_mm=None, **factors):
    contact, rng = rl.simulate_contact(finger, quality=quality, seed=seed, **factors), np.random.default_rng(seed)
    frame = Frame(shape, radius_mm and radius_mm / 0.0508)
    placement = place_contact(pose_target(contact, frame, rng.uniform(0, 1.3), rng), frame, RenderContext(shape, rng))
    return replace(placement, guidance=placement.guidance.paste_into(placement.box, shape))


def render_simulated(source, prompt, **options):
    return rl.render(source, prompt, method="simulation", **options)


@given(SEEDS, RADII_MM)
def test_extreme_warp_does_not_fold_and_is_invertible(finger, seed, radius_mm):
    factors = {"distortion_mm": 1.5, "motion_type": "twist", "motion_length_mm": 5}
    placement = place_random_contact(finger, seed, radius_mm=radius_mm, **factors)
    warp, points = placement.warp, np.argwhere(placement.guidance.mask.numpy())[::97, ::-1].astype(float)
    jacobians = np.stack([warp.to_finger(points + step) - warp.to_finger(points) for step in np.eye(2)], -1)
    assert np.linalg.det(jacobians).min() > 0.2
    assert np.abs(warp.to_image(warp.to_finger(points)) - points).max() < 0.01


@given(SEEDS, RADII_MM)
def test_ridges_mask_and_minutiae_follow_one_warp(finger, seed, radius_mm):
    finger = replace(finger, detail=None)
    placement = place_random_contact(finger, seed, radius_mm=radius_mm)
    ridges, mask, warp = placement.guidance.ridges.numpy(), placement.guidance.mask.numpy(), placement.warp
    assert np.abs(ridges - warp.resample_image(finger.ridges, mask.shape).clip(-1, 1) * mask).max() < (
        0.4 if radius_mm else 0.1
    )  # a pixel is 0.7
    assert sample_at_points(dilate_mask(finger.mask, 1), warp.to_finger(np.argwhere(mask)[::9, ::-1])).all()
    orientation_field, no_points = np.angle(compute_structure_tensor(ridges, 5)) / 2, np.zeros((0, 2))
    detected = find_minutiae(ridges, orientation_field, mask, no_points, no_points)
    expected = warp.transform_minutiae(finger.minutiae)
    expected = expected[sample_at_points(compute_distance_transform(mask) > 10, expected[["x", "y"]].to_numpy())]
    assert compute_minutia_errors(expected, detected, 2).removal < 25
    expected_indices, detected_indices = pair_minutiae(expected, detected, 2).T
    differences = expected["angle"].to_numpy()[expected_indices] - detected["angle"].to_numpy()[detected_indices]
    assert np.median(np.cos(np.radians(differences))) > 0.99


def test_cylinder_foreshortens_its_sides(finger):
    warp = place_random_contact(finger, 0, radius_mm=10.16, distortion_mm=0, motion_type="none").warp  # 200 pixels
    endpoints = warp.to_finger(np.array([[256.0, 256], [256 + 128, 256]]))
    assert np.linalg.norm(endpoints[1] - endpoints[0]) == pytest.approx(200 * np.arcsin(128 / 200), rel=0.02)


def test_warp_spline_equals_scipy_thin_plate_spline(latent):
    spline = RBFInterpolator(latent.warp.knots, latent.warp.shifts, kernel="thin_plate_spline")
    assert np.abs(latent.warp.compute_shifts(GRID) - spline(GRID)).max() < 1e-8


@given(SEEDS, st.integers(128, 300), st.integers(128, 300))
def test_resampling_follows_warp_at_any_frame_size(finger, seed, height, width):
    warp = place_random_contact(finger, seed, "low", (height, width)).warp
    actual = np.stack(
        [warp.resample_image(axis, (height, width)) for axis in np.indices((750, 800), np.float32)[::-1]], -1
    )
    expected = warp.to_finger(np.argwhere(np.ones((height, width)))[::31, ::-1])
    is_on_finger = sample_at_points(finger.mask, expected)
    assert np.abs(actual.reshape(-1, 2)[::31] - expected)[is_on_finger].max() < 0.3


def test_warp_round_trips_through_json(latent, tmp_path):
    (path := tmp_path / "warp.json").write_text(latent.warp.to_json())
    assert np.array_equal(Warp.read(path).to_finger(GRID), latent.warp.to_finger(GRID))
    path.write_text('{"version": 99}')
    with pytest.raises(rl.RidgelabError, match=r"warp\.json.*newer"):
        Warp.read(path)


@given(SEEDS, st.sampled_from(QUALITIES))
def test_contact_is_independent_of_style_scene_seed_and_frame(finger, seed, quality):
    contact = rl.simulate_contact(finger, quality=quality, seed=seed)
    first = render_simulated(contact, "glass, black powder", seed=1, size=640, **CLEAN_FACTORS)
    second = render_simulated(contact, "envelope, ninhydrin, high", seed=2, size=(700, 660), **CLEAN_FACTORS)
    assert first.mask.sum() == pytest.approx(second.mask.sum(), abs=10)
    assert first.mask.sum() * 0.0508**2 == pytest.approx(contact.area_mm2, rel=0.08)
    assert first.minutiae["id"].tolist() == second.minutiae["id"].tolist()
    offsets = first.minutiae[["x", "y"]].to_numpy() - second.minutiae[["x", "y"]].to_numpy()
    assert np.allclose(offsets, offsets[:1], atol=0.02)
    assert float(first.guidance.signal.sum()) == pytest.approx(float(second.guidance.signal.sum()), abs=30)


def test_scene_is_independent_of_contact(finger):
    first, second = (
        render_simulated(
            rl.simulate_contact(finger, seed=seed),
            "newspaper, ninhydrin",
            background_contrast=1,
            defocus_mm=0,
            **CLEAN_FACTORS,
        )
        for seed in (1, 2)
    )
    is_background = ~dilate_mask((first.guidance.deposit_mask | second.guidance.deposit_mask).numpy(), 24)
    assert not np.array_equal(first.mask, second.mask)
    assert is_background.mean() > 0.2
    assert np.array_equal(first.image[is_background], second.image[is_background])


def test_rendering_finger_equals_rendering_its_contact(finger, latent):
    contact = rl.simulate_contact(finger, quality="high", seed=3)
    assert np.array_equal(rl.render(contact, "glass, black powder", seed=3).image, latent.image)


def test_contact_kind_constrains_prompt(finger):
    pad, rolled = (rl.simulate_contact(finger, kind=kind) for kind in ("latent", "rolled"))
    assert rl.render(pad, "CrossMatch", size=128).kind == "plain"
    impression = render_simulated(rolled, "envelope, ink")
    assert impression.kind == "rolled"
    assert 0.4 < impression.mask.sum() / finger.mask.sum() < 0.9
    with pytest.raises(rl.RidgelabError, match="kind 'rolled', but contact_region is 'pad'"):
        rl.render(pad, "rolled")
    with pytest.raises(rl.RidgelabError, match="pass it to simulate_contact"):
        rl.render(pad, contact_area=0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kind": "latnet"}, "'latent'"), ({"quality": "hgh"}, "'high'"), ({"contact_area": 2}, "outside 0.05 to 1")],
)
def test_invalid_contact_parameter_is_named(finger, options, message):
    with pytest.raises(rl.RidgelabError, match=message):
        rl.simulate_contact(finger, **options)
