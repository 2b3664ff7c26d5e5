"""Level 3 detail and 1000 ppi."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

import ridgelab as rl
from ridgelab.analysis.pairing import compute_minutia_errors
from ridgelab.image_processing.filters import blur_image, resize_image, sample_at_points, to_unit_range
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.ridges import estimate_ridge_period
from ridgelab.synthesis.finger.close_non_match import create_close_non_match
from ridgelab.synthesis.finger.new_fingers import synthesize_finger
from ridgelab.synthesis.finger.specification import specify_finger
from ridgelab.synthesis.finger.traits import sample_traits

PROMPT = "plain, high, CrossMatch"


def get_points(features, feature_type="pore"):
    return features.loc[features["type"] == feature_type, ["x", "y"]].to_numpy()


def detect_pores(impression):
    """Small bright spots within ridges, from the image alone."""
    image = to_unit_range(impression.image)
    response = blur_image(image, 1.2) - blur_image(ndimage.grey_opening(image, 7), 1.2)
    dyy, dxy, dxx = (ndimage.gaussian_filter(image, 1.5, order) for order in ((2, 0), (1, 1), (0, 2)))
    blobness = (dxx * dyy - dxy**2) * (dxx < 0) * (response > 0.15)
    is_peak = (blobness == ndimage.maximum_filter(blobness, 9)) & (blobness > 0.0008)
    return np.argwhere(is_peak & (impression.clarity > 0.7))[:, ::-1].astype(float)


def measure_pore_coincidence(first, second):
    """The fraction of the pores of `first` within 2 px of one of `second`, where that is clear; and that by chance."""
    points, tree = second.warp.to_image(first.warp.to_finger(detect_pores(first))), KDTree(detect_pores(second))
    points = points[sample_at_points(second.clarity, points) > 0.7]
    is_on_crest = ndimage.grey_closing(second.guidance.ridges.numpy(), 7) > 0.7  # with the pores filled in
    ridge_points = np.argwhere(is_on_crest & (second.clarity > 0.7))[::20, ::-1]
    assert len(points) > 100
    return tuple((tree.query(queries)[0] <= 2).mean() for queries in (points, ridge_points))


def test_pores_recur_in_clear_impressions_and_match_their_labels(finger):
    first, second = (rl.render(finger, PROMPT, seed=seed, output_ppi=1000) for seed in (1, 2))
    fraction, chance = measure_pore_coincidence(first, second)
    assert fraction > max(0.6, 5 * chance) and chance > 0.02  # one pair; the mean over fingers is 0.75
    assert (KDTree(get_points(first.level3_features)).query(detect_pores(first))[0] <= 2).mean() > 0.7
    other_pores = replace(finger, detail=np.roll(finger.detail, 40, 0))
    assert measure_pore_coincidence(first, rl.render(other_pores, PROMPT, seed=2, output_ppi=1000))[0] < 0.3


def test_pores_have_published_spacing_and_size(finger):
    pores = finger.level3_features.query("type == 'pore'")
    ridge_length_cm = finger.mask.sum() / estimate_ridge_period(finger.image) * 2.54 / 500
    assert 9 < len(pores) / ridge_length_cm < 18
    assert pores["width_mm"].between(0.09, 0.22).all()
    assert (sample_at_points(finger.ridges, get_points(pores)) > 0.5).mean() > 0.99


def test_incipient_ridges_and_dots_lie_in_furrows_and_are_rendered():
    traits = replace(sample_traits(0, 2), has_incipient_ridges=True, wear=20)
    finger = synthesize_finger(*specify_finger("left loop", traits, 1))
    assert {"pore", "dot", "incipient ridge", "crease"} <= set(finger.level3_features["type"])
    for feature_type in ("dot", "incipient ridge"):
        assert (sample_at_points(finger.ridges, get_points(finger.level3_features, feature_type)) < -0.5).all()
    fingers = finger, replace(finger, detail=None)
    with_detail, without = (rl.render(value, "rolled, high, CrossMatch", output_ppi=1000) for value in fingers)
    points = get_points(with_detail.level3_features, "incipient ridge")
    assert sample_at_points(with_detail.image, points).mean() < sample_at_points(without.image, points).mean() - 40


def test_close_non_match_shares_no_pores():
    specification, rng = specify_finger("left loop", sample_traits(0, 2), 3)
    finger = synthesize_finger(specification, rng)
    distances = np.linalg.norm(finger.minutiae[["x", "y"]] - finger.pad_centre, axis=1)
    non_match = create_close_non_match(finger, specification, finger.minutiae["id"][distances.argsort()[:12]], rng)
    pores = get_points(finger.level3_features)
    pores = pores[np.linalg.norm(pores - finger.pad_centre, axis=1) < np.sort(distances)[11]]
    assert len(pores) > 50
    assert (KDTree(get_points(non_match.level3_features)).query(pores)[0] <= 1).mean() < 0.25


def test_finger_from_print_gets_no_invented_detail(finger):
    smooth_finger = rl.finger_from_print(finger.image[120:520, 200:600])
    assert smooth_finger.detail is None and smooth_finger.level3_features.empty
    counts = [len(detect_pores(rl.render(value, PROMPT, output_ppi=1000))) for value in (smooth_finger, finger)]
    assert counts[0] < 0.1 * counts[1]


@pytest.mark.parametrize("prompt", [PROMPT, "inked card", "glass bottle, fluorescent powder", "newspaper, ninhydrin"])
def test_1000_ppi_shows_the_500_ppi_impression(finger, prompt):
    coarse, fine, other = (
        rl.render(finger, prompt, seed=seed, method="simulation", output_ppi=ppi)
        for seed, ppi in ((4, 500), (4, 1000), (5, 1000))
    )
    assert (fine.ppi, fine.image.shape) == (1000, tuple(2 * side for side in coarse.image.shape))
    correlations = [
        np.corrcoef(resize_image(value.image, coarse.image.shape)[coarse.mask], coarse.image[coarse.mask])[0, 1]
        for value in (fine, other)
    ]
    assert correlations[0] > 0.85 > correlations[1]
    both = coarse.minutiae.merge(fine.minutiae, on="id")
    assert len(both) >= len(coarse.minutiae) - 1
    np.testing.assert_allclose(both[["x_y", "y_y"]], 2 * both[["x_x", "y_x"]] + 0.5, atol=0.05)


def test_extracted_minutiae_match_labels_at_1000_ppi(finger):
    impression = rl.render(finger, "inked card", output_ppi=1000)
    assert (impression.method, impression.kind, impression.style_origin) == ("simulation", "rolled", "simulated")
    labels, detected = impression.minutiae.query("clarity > 0.8"), rl.extract_minutiae(impression)
    halved = [table.assign(x=table["x"] / 2, y=table["y"] / 2) for table in (labels, detected)]
    assert compute_minutia_errors(*halved).removal < 15


@pytest.mark.parametrize("options", [{"method": "simulation"}, {"output_ppi": 1000}])
def test_simulator_refuses_a_reference(finger, slap, options):
    with pytest.raises(rl.RidgelabError, match="'reference' comes from images"):
        rl.render(finger, reference=slap, **options)


def test_white_noise_at_1000_ppi_averages_to_that_at_500():
    contexts = (RenderContext((64 * scale, 48 * scale), np.random.default_rng(0), ppi=500 * scale) for scale in (1, 2))
    coarse, fine = (context.generate_white_noise().numpy() for context in contexts)
    np.testing.assert_allclose(2 * resize_image(fine, coarse.shape), coarse, atol=1e-5)
    assert fine.std() == pytest.approx(1, abs=0.05)
    assert abs(np.corrcoef(fine[:, ::2].ravel(), fine[:, 1::2].ravel())[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output_ppi": 600}, "output_ppi must be 500 or 1000, not 600"),
        ({"output_ppi": 1000, "method": "blend"}, "needs the method simulation, not blend"),
        ({"output_ppi": 1000, "size": 513}, "must be even"),
        ({"prompt": "inked card", "method": "style-transfer"}, "'inked card' needs the method simulation"),
        ({"prompt": "latent, inked card"}, "a latent needs a surface"),
        ({"prompt": "double loop"}, "asks for a double loop, and the finger is a plain whorl"),
    ],
)
def test_unsupported_request_is_refused(finger, options, message):
    with pytest.raises(rl.RidgelabError, match=message):
        rl.render(finger, **options)
