"""Each factor is recorded, changes no other, and has the effect that its name says."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

import ridgelab as rl
from ridgelab.image_processing.filters import compute_distance_transform, to_unit_range
from ridgelab.synthesis.factors import FACTORS, KINDS, QUALITIES, parse_factors, sample_factors, sample_severities

PLAIN_FACTORS = {"contact_region": "pad", "rotation": 0, "motion_type": "none", "tonal_reversal_fraction": 0}
PLAIN_FACTORS |= {"distractor_count": 0, "clutter_level": 0, "frame_offset": 0, "pressure": 0.5, "moisture": 0.5}
PLAIN_FACTORS |= {"depletion_index": 0, "age_days": 0, "smudge_fraction": 0, "defocus_mm": 0, "area_fraction": 1}


def render_plain(finger, style="white tape, black adhesive-side powder", **factors):
    return rl.render(finger, f"{style}, high", seed=1, method="simulation", **PLAIN_FACTORS | factors)


def sample_all_factors(seed, kind="latent", quality="average", **choices):
    return sample_factors(FACTORS, parse_factors(choices), kind, sample_severities(kind, quality, seed), seed)


def measure_darkness(impression):
    return 1 - to_unit_range(impression.image)[compute_distance_transform(impression.mask) > 30].mean()


def measure_distortion(warp, points):
    """The root mean square, in millimetres, of what the best similarity leaves of the warp."""
    source, target = (values @ [1, 1j] - (values @ [1, 1j]).mean() for values in (points, warp.to_image(points)))
    return 0.0508 * np.sqrt(np.mean(np.abs(target - source * (target @ source.conj()) / (source @ source.conj())) ** 2))


@pytest.fixture(scope="module")
def plain(finger):
    return render_plain(finger)


@given(st.integers(0, 10**6), st.sampled_from(KINDS), st.sampled_from(QUALITIES), st.sampled_from(list(FACTORS)))
def test_setting_one_factor_changes_no_other(seed, kind, quality, name):
    value = FACTORS[name].values[1]
    expected = sample_all_factors(seed, kind, quality) | {name: value % 360 if name == "rotation" else value}
    assert sample_all_factors(seed, kind, quality, **{name: value}) == expected


def test_render_records_every_factor_and_keeps_the_unset_ones(finger):
    render = partial(rl.render, finger, "glass, black powder, low", seed=4, size=200, method="simulation")
    sampled = render().factors
    changed = render(pressure=0.123, age_days=7).factors
    assert {name: changed[name] for name in FACTORS} == {name: sampled[name] for name in FACTORS} | {
        "pressure": 0.123,
        "age_days": 7,
    }
    assert np.array_equal(render(**{name: sampled[name] for name in FACTORS}).image, render().image)


def test_latent_rotation_is_uniform_and_ranges_are_sampled():
    assert kstest([sample_all_factors(seed)["rotation"] / 360 for seed in range(200)], "uniform").pvalue > 0.01
    table = pd.DataFrame(sample_all_factors(seed, rotation="-30:30", distractor_count=(1, 3)) for seed in range(60))
    assert ((table["rotation"] + 30) % 360).between(0, 60).all() and table["rotation"].nunique() > 50
    assert set(table["distractor_count"]) == {1, 2, 3}
    assert not table["is_mirrored"].any()


def test_low_quality_has_many_causes():
    severities = pd.DataFrame(sample_severities("latent", "low", seed) for seed in range(200))
    assert (severities > 0.5).mean().between(0.15, 0.5).all()
    high, low = (
        pd.DataFrame(sample_all_factors(seed, quality=quality) for seed in range(200)) for quality in ("high", "low")
    )
    assert (low["area_fraction"] > high["area_fraction"].median()).mean() > 0.2


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({"presure": 1}, "unknown factor 'presure'; nearest known: 'pressure'"),
        ({"pressure": 1.5}, "pressure must be a number from 0 to 1, not 1.5"),
        ({"pressure": float("nan")}, "not nan"),
        ({"pressure": "0.8:0.2"}, "is not a range"),
        ({"distractor_count": 1.5}, "whole number from 0 to 10"),
        ({"motion_type": "double tap"}, "nearest known: 'double-tap'"),
        ({"is_mirrored": "maybe"}, "unknown is_mirrored 'maybe'"),
    ],
)
def test_invalid_factor_is_named(finger, factors, message):
    with pytest.raises(rl.RidgelabError, match=message):
        rl.render(finger, "glass", **factors)


def test_contact_factor_is_refused_for_a_contact(finger):
    with pytest.raises(rl.RidgelabError, match="pressure does not apply to a Contact"):
        rl.render(rl.simulate_contact(finger), "glass", pressure=0.2)


@pytest.mark.parametrize(
    ("contact_region", "direction"),
    [("tip", (0, -1)), ("left-side", (-1, 0)), ("right-side", (1, 0)), ("joint", (0, 1))],
)
def test_contact_region_selects_part_of_finger(finger, contact_region, direction):
    latent = render_plain(finger, contact_region=contact_region)
    offset = np.nanmean(latent.correspondence_map, (1, 2)) - finger.pad_centre
    assert offset @ direction > 100 and abs(offset @ direction[::-1]) < 80


def test_rotation_turns_minutiae_anticlockwise_and_changes_nothing_else(finger, plain):
    rotated = render_plain(finger, rotation=90)
    pairs = plain.minutiae.merge(rotated.minutiae, on="id")
    assert len(pairs) >= len(plain.minutiae) - 1
    assert np.allclose((pairs["angle_y"] - pairs["angle_x"]) % 360, 90, atol=0.2)
    assert np.ptp(pairs["x_y"] - pairs["y_x"]) < 0.1


def test_mirroring_flips_exhibit_and_labels(finger):
    direct, mirrored = (
        render_plain(finger, "newspaper, ink", is_mirrored=flag, distractor_count=1, frame_offset=0.8)
        for flag in (False, True)
    )
    assert np.mean(direct.foreground_mask != mirrored.foreground_mask[:, ::-1]) < 1e-3
    assert np.corrcoef(direct.image.ravel(), mirrored.image[:, ::-1].ravel())[0, 1] > 0.9
    pairs = direct.minutiae.merge(mirrored.minutiae, on="id")
    assert np.allclose(pairs["x_x"] + pairs["x_y"], 511, atol=0.02)
    assert np.allclose(np.cos(np.radians(pairs["angle_x"] + pairs["angle_y"] - 180)), 1, atol=1e-3)


def test_pressure_widens_ridges_and_contact(finger, plain):
    light, heavy = (render_plain(finger, pressure=value) for value in (0.1, 0.9))
    assert light.mask.sum() < plain.mask.sum() < heavy.mask.sum()
    assert 1.3 * measure_darkness(light) < measure_darkness(plain) < measure_darkness(heavy) / 1.2


@pytest.mark.parametrize("factors", [{"moisture": 0}, {"depletion_index": 8}, {"age_days": 200}])
def test_dry_depleted_and_old_residue_is_fainter_in_same_mask(finger, plain, factors):
    faint = render_plain(finger, **factors)
    assert np.array_equal(faint.mask, plain.mask)
    assert measure_darkness(faint) < 0.85 * measure_darkness(plain)


@pytest.mark.parametrize("factors", [{"moisture": 1}, {"smudge_fraction": 0.7}, {"defocus_mm": 0.25}])
def test_wet_smudged_and_defocused_prints_are_less_clear(finger, plain, factors):
    assert render_plain(finger, **factors).clarity.sum() < 0.85 * plain.clarity.sum()


@pytest.mark.parametrize("fraction", [0.3, 0.7, 1])
def test_tonal_reversal_covers_its_fraction(finger, fraction):
    latent = render_plain(finger, tonal_reversal_fraction=fraction)
    is_reversed = latent.guidance.reversal.numpy() > 0.5
    assert is_reversed[latent.mask].mean() == pytest.approx(fraction, abs=0.03)
    assert np.corrcoef(latent.ridge_map[is_reversed], latent.image[is_reversed])[0, 1] > 0.4  # light ridges


@pytest.mark.parametrize("motion_type", ["drag", "twist"])
def test_continuous_motion_smears_and_deforms(finger, plain, motion_type):
    latent = render_plain(finger, motion_type=motion_type, motion_length_mm=3)
    points = finger.pad_centre + np.mgrid[-120:121:30, -120:121:30].reshape(2, -1).T
    assert measure_distortion(latent.warp, points) > 1.15 * measure_distortion(plain.warp, points)
    assert (latent.guidance.residue > 0.1).sum() > 10_000 and not plain.guidance.residue.any()
    assert latent.clarity.sum() < 0.8 * plain.clarity.sum()


def test_distortion_has_its_stated_size(finger):
    grid = np.mgrid[-150:151:25, -150:151:25].reshape(2, -1).T
    for distortion_mm in (0.1, 0.4):
        contacts = [
            rl.simulate_contact(
                finger, distortion_mm=distortion_mm, contact_region="pad", motion_type="none", seed=seed
            )
            for seed in range(4)
        ]
        sizes = [
            measure_distortion(item.warp, item.warp.to_finger(item.centre + grid[np.hypot(*grid.T) < 150]))
            for item in contacts
        ]
        assert np.mean(sizes) == pytest.approx(distortion_mm, rel=0.35)


def test_double_tap_is_a_further_print_with_same_minutia_ids(finger, plain):
    latent = render_plain(finger, motion_type="double-tap", motion_length_mm=2)
    (second,) = latent.further_prints
    assert (second.type, latent.overlap_mask) == ("second contact", None)
    assert np.array_equal(latent.mask, plain.mask) and latent.warp.to_json() == plain.warp.to_json()
    pairs = latent.minutiae.merge(second.minutiae, on="id")
    assert len(pairs) > 10
    assert 30 < np.hypot(pairs["x_x"] - pairs["x_y"], pairs["y_x"] - pairs["y_y"]).median() < 100


def test_slippage_divides_contact_at_a_seam(finger, plain):
    latent = render_plain(finger, motion_type="slippage", motion_length_mm=1.5)
    (second,) = latent.further_prints
    assert 0.2 < second.mask.sum() / plain.mask.sum() < 0.5 < latent.mask.sum() / plain.mask.sum() < 0.85
    assert (second.mask & latent.mask).sum() < 0.15 * plain.mask.sum()
    assert len({*latent.minutiae["id"], *second.minutiae["id"]} ^ {*plain.minutiae["id"]}) <= 2
