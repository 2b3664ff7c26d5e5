"""The ridge diffusion model: its built-in weights, its sampler and its training."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from ridgelab import assets
from ridgelab.analysis.extraction import extract_with_leader
from ridgelab.analysis.pairing import compute_minutia_errors
from ridgelab.core.devices import CPU
from ridgelab.core.errors import RidgelabError
from ridgelab.image_processing.filters import blur_image, compute_distance_transform, sample_at_points
from ridgelab.image_processing.ridge_maps import render_ridge_map
from ridgelab.image_processing.ridges import analyze_ridges, estimate_ridge_period
from ridgelab.synthesis.finger import ridge_conditioning as channels
from ridgelab.synthesis.finger.ridge_conditioning import build_conditioning, estimate_orientation_field, label_ridge_map
from ridgelab.synthesis.finger.ridge_diffusion import (
    RidgeConstraint,
    RidgeDenoiser,
    load_ridge_denoiser,
    sample_ridge_map,
)
from ridgelab.training.loop import export_model
from ridgelab.training.ridge_examples import RidgeCropSampler, create_example, split_rows
from ridgelab.training.ridge_model import train_ridge_model

SHAPE = (330, 350)  # not a multiple of the denoiser's stride
FULL_MASK = np.ones(SHAPE, bool)
INTERIOR_MASK = np.pad(FULL_MASK[20:-20, 20:-20], 20)
Y, X = np.indices(SHAPE, np.float32)
CORE, DELTA = (160, 110), (250, 240)
LOOP_FIELD = (np.arctan2(Y - CORE[1], X - CORE[0]) - np.arctan2(Y - DELTA[1], X - DELTA[0])) / 2


def sample_loop(seed, period=9.0, constraint=None, **controls):
    conditioning = build_conditioning(LOOP_FIELD, np.full(SHAPE, period), **controls)
    return sample_ridge_map(conditioning, SHAPE, np.random.default_rng(seed), constraint)


def collect_minutiae(**controls):
    return pd.concat([label_ridge_map(sample_loop(seed, **controls), INTERIOR_MASK)[0] for seed in range(4)])


def create_grating_image():
    return render_ridge_map(np.cos(2 * np.pi / 9 * (Y * np.cos(0.5) - X * np.sin(0.5))), FULL_MASK)


@pytest.mark.parametrize("period", [6.5, 9, 13])
def test_sample_follows_orientation_field_and_period(period):
    ridge_map = sample_loop(0, period)
    assert ridge_map.shape == SHAPE
    assert np.cos(2 * (estimate_orientation_field(ridge_map) - LOOP_FIELD)).mean() > 0.95
    assert estimate_ridge_period(render_ridge_map(ridge_map, FULL_MASK)) == pytest.approx(period, rel=0.06)


def test_singular_points_are_within_one_millimetre_of_requested_positions():
    _, cores, deltas = label_ridge_map(sample_loop(0), INTERIOR_MASK)
    assert (len(cores), len(deltas)) == (1, 1)
    assert np.linalg.norm([cores[0] - CORE, deltas[0] - DELTA], axis=1).max() < channels.PIXELS_PER_MM


def test_seed_alone_determines_ridges():
    assert np.array_equal(sample_loop(0), sample_loop(0))
    correlations = [np.corrcoef(sample_loop(0).ravel(), sample_loop(seed).ravel())[0, 1] for seed in range(1, 5)]
    assert abs(np.mean(correlations)) < 0.15


def test_leader_detects_phase_minutiae():
    counts = np.zeros(3)
    for seed in range(3):
        ridge_map = sample_loop(seed)
        tables = label_ridge_map(ridge_map, FULL_MASK)[0], extract_with_leader(render_ridge_map(ridge_map, FULL_MASK))
        counts += compute_minutia_errors(
            *(table[sample_at_points(INTERIOR_MASK, table[["x", "y"]].to_numpy())] for table in tables)
        )[:3]
    matched_count, missing_count, spurious_count = counts
    assert matched_count > 90
    assert max(missing_count, spurious_count) < 0.1 * matched_count


def test_density_input_changes_minutia_count():
    assert len(collect_minutiae(minutia_density=0.12)) > 1.15 * len(collect_minutiae(minutia_density=0.03))


def test_inpainting_keeps_patch_and_joins_its_ridges():
    original, patch_mask = sample_loop(0), np.hypot(X - 120, Y - 200) < 60
    weight = blur_image(patch_mask, 1)
    seam_mask = compute_distance_transform(~patch_mask) <= 4
    seam_mask &= ~patch_mask
    inpainted = sample_loop(1, constraint=RidgeConstraint(original, weight))
    np.testing.assert_allclose(inpainted[weight > 0.9999], original[weight > 0.9999], atol=1e-3)
    assert np.corrcoef(inpainted[seam_mask], original[seam_mask])[0, 1] > 0.7
    distant_mask = compute_distance_transform(~patch_mask) > 80
    assert np.corrcoef(inpainted[distant_mask], original[distant_mask])[0, 1] < 0.4


def test_rolled_finger_costs_under_25_gflop():
    conditioning = build_conditioning(np.zeros((750, 800)), np.full((750, 800), 9.0))
    with FlopCounterMode(display=False) as counter:
        sample_ridge_map(conditioning, (750, 800), np.random.default_rng(0))
    assert 0 < counter.get_total_flops() < 25e9


def test_invalid_weights_raise_error_naming_file(tmp_path):
    (tmp_path / "truncated").write_bytes(assets.RIDGE_DENOISER_PATH.read_bytes()[:1000])
    export_model(RidgeDenoiser(), tmp_path / "newer", version=99)
    for name in ("missing", "truncated", "newer"):
        with pytest.raises(RidgelabError, match=f"{name}: cannot load"):
            load_ridge_denoiser(tmp_path / name)


def test_augmentation_transforms_conditioning_with_crop():
    crop_sampler = RidgeCropSampler([create_example(analyze_ridges(create_grating_image(), FULL_MASK))], CPU)
    batch = crop_sampler.sample_batch(16, np.random.default_rng(0))
    for ridge_map, conditioning in zip(batch.ridge_map[:, 0].numpy(), batch.conditioning.numpy(), strict=True):
        peak = np.unravel_index(np.abs(np.fft.fft2(ridge_map, (512, 512))).argmax(), (512, 512))
        frequency_y, frequency_x = np.fft.fftfreq(512, 2)[list(peak)]
        cosine, sine, encoded_period = conditioning[:3, 8:12, 8:12].mean((1, 2))
        assert np.cos(np.arctan2(sine, cosine) - 2 * np.arctan2(frequency_x, -frequency_y)) > 0.98
        period = channels.REFERENCE_PERIOD * np.exp(encoded_period / channels.PERIOD_GAIN)
        assert 1 / np.hypot(frequency_x, frequency_y) == pytest.approx(period, rel=0.07)


def test_validation_split_has_one_fifth_of_fingers_and_shares_none():
    rows = pd.DataFrame({"finger": [f"finger-{index // 3}" for index in range(60)], "style": "sensor"})
    training_rows, validation_rows = split_rows(rows)
    assert (len(training_rows), len(validation_rows)) == (48, 12)
    assert set(training_rows["finger"]).isdisjoint(validation_rows["finger"])


def test_training_writes_loadable_weights_and_restarts_from_them(tmp_path):
    Image.fromarray(create_grating_image()).save(tmp_path / "print.png", dpi=(500, 500))
    manifest_path = tmp_path / "manifest.csv"
    manifest_path.write_text("image,finger,style,ppi,polarity,split\nprint.png,a,sensor,500,dark,train\n")
    train_ridge_model(manifest_path, tmp_path / "first", tmp_path / "first.safetensors", (2, 0), CPU)
    initial_path = tmp_path / "first.safetensors"
    train_ridge_model(manifest_path, tmp_path / "second", tmp_path / "second.safetensors", (0, 1), CPU, initial_path)
    first, second = (
        torch.nn.utils.parameters_to_vector(load_ridge_denoiser(tmp_path / f"{name}.safetensors").parameters())
        for name in ("first", "second")
    )
    assert 0 < (first - second).abs().max() < 0.01
    assert [path.name for path in (tmp_path / "second").iterdir()] == ["ridges_adversarial.checkpoint"]
