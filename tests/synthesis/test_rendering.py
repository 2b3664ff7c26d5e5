import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import ridgelab as rl
from ridgelab.formats.images import encode_png
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import (
    blur_image,
    compute_distance_transform,
    dilate_mask,
    sample_at_points,
    to_unit_range,
)
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.labels import label_minutiae, measure_clarity
from ridgelab.synthesis.renderers.denoiser import Denoiser
from ridgelab.synthesis.renderers.weights import save_denoiser
from ridgelab.synthesis.styles.catalogue import load_catalogue

Y, X = np.indices((512, 512)) - 256


def test_impression_has_documented_fields(finger, latent):
    assert (latent.image.dtype, latent.image.shape, latent.ppi, latent.mask.dtype) == (np.uint8, (512, 512), 500, bool)
    assert list(latent.minutiae) == ["id", "x", "y", "angle", "type", "clarity", "visible"]
    assert sample_at_points(latent.mask, latent.minutiae[["x", "y"]].to_numpy()).all()
    assert (latent.style, latent.style_origin) == ("glass + black powder", "simulated")
    assert latent.minutiae["type"].tolist() == finger.minutiae.set_index("id")["type"][latent.minutiae["id"]].tolist()
    assert rl.render(finger, "rolled, whorl pattern").image.shape == (750, 800)
    assert rl.render(finger, "duct tape", size=(301, 333)).image.shape == (333, 301)


def test_seed_determines_image(finger, latent):
    repeated, other = (rl.render(finger, "black powder, GLASS, high", seed=seed) for seed in (3, 4))
    assert np.array_equal(repeated.image, latent.image)
    assert not np.array_equal(other.mask, latent.mask)


def test_two_fingers_get_different_scenes_from_one_seed(finger):
    first, second = (
        rl.render(source, "newspaper, ninhydrin", method="simulation") for source in (finger, rl.new_finger("whorl", 2))
    )
    is_background = ~dilate_mask(first.mask | second.mask, 80)
    assert np.mean(first.image[is_background] == second.image[is_background]) < 0.2


def test_impression_matches_only_its_own_finger(slap, latent):
    assert rl.match(latent, slap) > 2 * rl.match(latent, rl.render(rl.new_finger("whorl", seed=9), "plain"))


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("left loop pattern", {}, "asks for a left loop, and the finger is a plain whorl"),
        ("glass, ninhydrin", {}, "does not work on glass"),
        ("", {"size": 9000}, "outside 128 to 2048"),
        ("", {"method": "difusion"}, "nearest known: 'diffusion'"),
        ("", {"device": "abacus"}, "'abacus' is not available"),
        ("", {"weights": "nowhere"}, "nowhere: not a weights directory"),
        ("", {"bank": "nowhere"}, "nowhere: not a style bank"),
        ("", {"reference": "scan.png"}, r"scan\.png: No such file"),
        ("", {"reference": []}, "empty list"),
    ],
)
def test_invalid_request_names_cause(finger, prompt, options, message):
    with pytest.raises(rl.RidgelabError, match=message):
        rl.render(finger, prompt, **options)


def test_reference_may_be_print_array_pil_image_or_path(finger, slap, tmp_path):
    (path := tmp_path / "reference.png").write_bytes(encode_png(slap.image))
    references = slap, slap.image, Image.fromarray(slap.image), path
    first, *others = (rl.render(finger, reference=reference, size=128).image for reference in references)
    assert all(np.array_equal(first, other) for other in others)


def test_every_style_can_be_clear_and_quality_orders_clarity(finger):
    rows = []
    for seed, style in enumerate(load_catalogue().latent_styles):
        for quality in QUALITIES if seed % 3 == 0 else ["high"]:
            latent = rl.render(
                finger, f"{style}, {quality}", seed=seed, method="simulation", size=320, distractor_count=0
            )
            rows.append((quality, latent.clarity[latent.mask].mean()))
    table = pd.DataFrame(rows, columns=["quality", "clarity"])
    assert table.query("quality == 'high'")["clarity"].min() > 0.2
    assert (table.groupby("quality").mean().loc[list(QUALITIES)].pct_change()[1:] > 0.15).all(axis=None)


def test_clarity_falls_for_erased_ridges_but_not_for_tonal_reversal(slap):
    x, y = min(slap.minutiae[["x", "y"]].to_numpy() - 256, key=np.linalg.norm)
    gray, disc = to_unit_range(slap.image), np.hypot(X - x, Y - y) < 50
    erased, reversed_tone = (
        measure_clarity(torch.tensor(np.where(disc, fault, gray)), slap.guidance.ridges, slap.guidance.mask).numpy()
        for fault in (blur_image(gray, 9), 1 - gray)
    )
    assert erased[compute_distance_transform(disc) > 14].max() < 0.3
    assert reversed_tone[compute_distance_transform(disc) > 14].mean() > 0.8
    assert erased[(compute_distance_transform(slap.mask) > 12) & ~dilate_mask(disc, 14)].mean() > 0.8
    labels = label_minutiae(slap.minutiae, Warp(), slap.mask, (erased * 255).astype(np.uint8))
    is_erased = np.hypot(labels["x"] - 256 - x, labels["y"] - 256 - y) < 36
    assert is_erased.any()
    assert not labels["visible"][is_erased].any()


@pytest.mark.parametrize("centre", [(0, -90), (-205, -205)], ids=["inside mask", "outside mask"])
@pytest.mark.parametrize(("fault_count", "expected"), [(0, (0, False)), (1, (1, False)), (9, (3, True))])
def test_image_with_false_ridges_is_redrawn(finger, centre, fault_count, expected):
    faults = iter(range(fault_count))

    def render_with_false_ridges(guidance, appearance, rng):
        image = appearance.background.numpy() * (1 - 0.4 * (guidance.signal.numpy() + 1) * guidance.mask.numpy())
        disc = (np.hypot(X - centre[0], Y - centre[1]) < 40) & (next(faults, None) is not None)
        return np.where(disc, 0.6 + 0.4 * np.cos(X * 0.7), image)

    impression = rl.render(finger, "plain, high, CrossMatch", seed=1, method=render_with_false_ridges)
    assert (impression.redraws, impression.redraw_limit_reached) == expected


def test_weights_load_with_architecture_of_their_own_config(finger, tmp_path):
    save_denoiser(Denoiser(["glass"], width=8, condition_size=16), tmp_path)
    narrow, built_in = (rl.render(finger, "glass, black powder", size=128, weights=path) for path in (tmp_path, None))
    assert np.array_equal(narrow.mask, built_in.mask)
    assert not np.array_equal(narrow.image, built_in.image)


def test_user_catalogue_adds_surfaces_techniques_and_styles(finger, tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGELAB_CATALOGUE", str(path := tmp_path / "user.yaml"))
    path.write_text(
        "surfaces: {slate: {kind: non-porous, tone: 0.6, layers: [[brushed, 0.05]]}}\n"
        "techniques: {soot: {family: powder, process: dusting, tone: dark, grain: 2, opacity: 1,"
        " works_on: [non-porous], because: it is dry}}\n"
        "styles: {slate: [soot]}\n",
        encoding="utf-8-sig",
    )
    assert "slate + soot" in load_catalogue().latent_styles
    assert rl.render(finger, "slate, soot, high").minutiae["visible"].sum() > 10
    for text, message in [
        ("surfaces: {slate: {kind: non-porous, tone: 6}}", "surfaces > slate > tone"),
        ("surfaces: {slate: {kind: porous, tone: 0.5, layers: [[brusht, 0.1]]}}", "nearest known: 'brushed'"),
        ("styles: {glass: [DFO]}", "does not work on glass"),
        ("styles: [", "while parsing|line 1"),
    ]:
        path.write_text(text)
        with pytest.raises(rl.RidgelabError, match=rf"user\.yaml: .*({message})"):
            load_catalogue()
