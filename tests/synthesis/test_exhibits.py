"""The scene: position, further prints, clutter and photographs."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import ridgelab as rl
from ridgelab.analysis.pairing import compute_minutia_errors
from ridgelab.image_processing.filters import (
    blur_image,
    compute_distance_transform,
    dilate_mask,
    filter_ridge_band,
    sample_at_points,
)
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis import distractors
from ridgelab.synthesis.scene.random_textures import render_random_texture
from ridgelab.synthesis.styles.catalogue import load_catalogue

CLEAN_FACTORS = {"distractor_count": 0, "clutter_level": 0, "motion_type": "none", "tonal_reversal_fraction": 0}
render_simulated = partial(rl.render, method="simulation")


def measure_shortcuts(latent):
    """How well the print is found by its darkness alone, after a blur that removes its ridges."""
    blurred, mask, ious = blur_image(latent.image, 8)[::2, ::2], latent.mask[::2, ::2], []
    for threshold in np.percentile(blurred, range(5, 50, 5)):
        labels = ndimage.label(blurred <= threshold)[0]
        region = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
        ious.append((region & mask).sum() / (region | mask).sum())
    return {"iou": max(ious), "is_darkest_spot_inside": bool(mask.ravel()[blurred.argmin()])}


def test_darkness_locates_a_tidy_latent_but_not_one_of_casework(finger):
    styles = load_catalogue().latent_styles[::2]
    latents = [render_simulated(finger, style, seed=seed) for seed, style in enumerate(styles)]
    tidy = [render_simulated(finger, style, background_contrast=0.5, **CLEAN_FACTORS) for style in styles[::4]]
    casework_means, tidy_means = (pd.DataFrame(map(measure_shortcuts, group)).mean() for group in (latents, tidy))
    assert casework_means["iou"] < 0.43 < 0.55 < tidy_means["iou"]
    assert casework_means["is_darkest_spot_inside"] < 0.5 < tidy_means["is_darkest_spot_inside"]
    assert np.mean([latent.clear_area_rank == 1 for latent in latents]) >= 0.8
    for latent in latents:
        assert sum(further.type == "distractor" for further in latent.further_prints) == latent.distractor_count


@pytest.mark.parametrize("seed", range(3))
def test_frame_offset_above_one_cuts_the_latent(finger, seed):
    inside, cut = (
        render_simulated(finger, "glass, black powder", seed=seed, frame_offset=offset, **CLEAN_FACTORS)
        for offset in (0.9, 1.6)
    )
    for latent in (inside, cut):
        assert latent.is_cut == (latent is cut) == bool(latent.mask[[0, -1]].any() or latent.mask[:, [0, -1]].any())
    assert 0.25 < cut.mask.sum() / inside.mask.sum() < 0.97


def test_distractors_have_their_own_labels_and_keep_their_positions(finger):
    render = partial(
        render_simulated, finger, "white tape, black wetwop, high", seed=2, size=700, distractor_layout="scattered"
    )
    one, three = (render(**CLEAN_FACTORS | {"distractor_count": count}) for count in (1, 3))
    assert one.minutiae[["id", "x", "y"]].equals(three.minutiae[["id", "x", "y"]])
    assert np.array_equal(one.overlap_mask, three.further_prints[0].mask)
    assert np.array_equal(three.overlap_mask, np.any([further.mask for further in three.further_prints], 0))
    assert len({further.finger for further in three.further_prints}) == 3
    assert not three.clarity[~three.mask].any()
    labels = pd.concat([further.minutiae for further in three.further_prints]).query("visible")
    is_alone = np.sum([three.mask, *(further.mask for further in three.further_prints)], 0) == 1
    labels = labels[sample_at_points(compute_distance_transform(is_alone) > 12, labels[["x", "y"]].to_numpy())]
    assert len(labels) >= 8
    assert compute_minutia_errors(labels, rl.extract_minutiae(three)).removal < 35


def test_clear_area_rank_counts_clearer_distractors(finger):
    latent = render_simulated(
        finger, "white tape, black wetwop, high", **CLEAN_FACTORS | {"distractor_count": 2, "area_fraction": 0.05}
    )
    assert latent.clear_area_rank == 3


def test_grasp_puts_parallel_neighbours_on_both_sides(finger):
    factors = CLEAN_FACTORS | {"distractor_count": 2, "distractor_layout": "grasp", "rotation": 0, "frame_offset": 0}
    latent = render_simulated(finger, "glass, black powder", size=(1000, 512), **factors)
    offsets = [
        np.argwhere(further.mask).mean(0) - np.argwhere(latent.mask).mean(0) for further in latent.further_prints
    ]
    assert sorted(round(x / 305) for _, x in offsets) == [-1, 1] and max(abs(y) for y, _ in offsets) < 150


def test_distractor_pool_is_cached_on_disk_and_differs_by_split(tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGELAB_CACHE", str(tmp_path))
    load_finger = distractors._load_finger.__wrapped__
    generated = load_finger(5)
    monkeypatch.setattr(distractors, "_generate_pad", None)
    with monkeypatch.context() as patch:
        patch.setattr(distractors, "partial", lambda *_: pytest.fail)
        assert np.array_equal(load_finger(5).ridges, generated.ridges)
    monkeypatch.undo()
    assert distractors.get_distractor_finger(0, "train").seed != distractors.get_distractor_finger(0, "test").seed


def test_unwritable_cache_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RIDGELAB_CACHE", str(tmp_path / "file"))
    assert len(distractors._load_finger.__wrapped__(5).minutiae) > 30


def test_sensor_dirt_and_residual_prints_are_inside_their_masks(finger):
    clean, dirty = (render_simulated(finger, "CrossMatch", seed=3, clutter_level=level) for level in (0, 1))
    assert (clean.dirt_mask, clean.further_prints) == (None, ())
    assert [further.type for further in dirty.further_prints] == ["residual"]
    is_changed = np.abs(dirty.image.astype(int) - clean.image) > 30
    assert is_changed[~dirty.mask].sum() > 50
    assert not is_changed[~dilate_mask(dirty.foreground_mask | dirty.dirt_mask, 3)].any()


def test_random_textures_vary_and_some_have_structure_at_the_ridge_period():
    textures = [
        render_random_texture(RenderContext((192, 192), np.random.default_rng(seed)), 0).numpy() for seed in range(40)
    ]
    band_fractions = [filter_ridge_band(texture).std() / texture.std() for texture in textures]
    assert np.isfinite(textures).all()
    assert min(band_fractions) < 0.15 and max(band_fractions) > 0.45


@pytest.mark.parametrize(
    ("style", "polarity", "output_ppi"),
    [
        ("brown cardboard, ninhydrin", "dark", 500),
        ("mirror, white powder", "light", 500),
        ("banknote, DFO", "light", 1000),
    ],
)
def test_photograph_has_colour_true_polarity_and_ruler_and_reads_back(finger, tmp_path, style, polarity, output_ppi):
    render = partial(
        rl.render,
        finger,
        f"{style}, high",
        seed=1,
        method="simulation",
        output_ppi=output_ppi,
        frame_offset=0.3,
        **CLEAN_FACTORS,
    )
    gray, photograph = render(), render(image_mode="photograph")
    assert (photograph.image.shape, photograph.image.dtype, photograph.polarity) == (
        (*gray.image.shape, 3),
        np.uint8,
        polarity,
    )
    assert np.ptp(photograph.image, axis=2).mean() > 3
    mask = photograph.mask
    assert not (mask & ~gray.mask).any() and mask.sum() > 0.85 * gray.mask.sum()
    correlation = np.corrcoef(rl.Print(photograph.image).image[mask], gray.image[mask])[0, 1]
    assert correlation * (1 if polarity == "dark" else -1) > 0.85

    rl.save_impression(photograph, tmp_path)
    assert np.array_equal(rl.load_impression(tmp_path).image, photograph.image)
    scan = rl.read_print(tmp_path / "image.png", output_ppi=output_ppi)
    assert np.array_equal(scan.image, photograph.to_grayscale().image)
    assert np.corrcoef(scan.image[mask], gray.image[mask])[0, 1] > 0.85

    # The ticks lie in one of the four strips along the edges, a millimetre apart.
    rows = (np.rot90(scan.image, turn)[offset * output_ppi // 500] for turn in range(4) for offset in (10, 68))
    amplitudes = [
        abs(np.exp(2j * np.pi * np.arange(len(row)) * 25.4 / output_ppi) @ (row - row.mean())) / len(row)
        for row in rows
    ]
    assert max(amplitudes) > 15


def test_photograph_is_matched_like_its_grayscale_image(finger, slap):
    photograph = render_simulated(finger, "mirror, white powder, high", image_mode="photograph", **CLEAN_FACTORS)
    assert rl.match(photograph, slap) > 4
