"""Cards, slaps and photographs as exemplars."""

import cv2
import numpy as np
import pytest
from PIL import Image

import ridgelab as rl
from ridgelab.analysis import print_detection
from ridgelab.analysis.pairing import compute_minutia_errors
from ridgelab.analysis.print_detection import find_prints, segment_fingers
from ridgelab.analysis.sufs import segment_with_sufs
from ridgelab.core.prints import Print
from ridgelab.image_processing.filters import (
    blur_image,
    compute_distance_transform,
    dilate_mask,
    sample_at_points,
    to_uint8,
    to_unit_range,
)
from ridgelab.image_processing.ridges import analyze_ridges
from ridgelab.image_processing.tensors import compute_rotated_coordinates

TIP_LENGTH, FINGER_WIDTH = 340, 240


def create_slap(finger, gap, angle):
    """Four fingers with a crease and a middle phalanx, and the label image of their fingertips."""
    gray, labels = np.ones((820, 1200), np.float32), np.zeros((820, 1200), np.uint8)
    outline = cv2.line(np.zeros((540, FINGER_WIDTH), np.uint8), (120, 120), (120, 430), 1, FINGER_WIDTH)
    outline[TIP_LENGTH : TIP_LENGTH + 14] = 0
    ridges = np.vstack([finger.ridges[180:520, 280:520], np.cos(np.mgrid[:200, :FINGER_WIDTH][0] / 1.5)])
    for index, top in enumerate((170, 80, 130, 220)):
        left = 110 + index * (FINGER_WIDTH + gap)
        gray[top : top + 540, left : left + FINGER_WIDTH] -= 0.4 * (ridges + 1) * outline
        labels[top : top + TIP_LENGTH, left : left + FINGER_WIDTH] += (index + 1) * outline[:TIP_LENGTH]
    rotation = cv2.getRotationMatrix2D((600, 410), angle, 1)
    image = cv2.warpAffine(to_uint8(gray), rotation, (1200, 820), borderValue=255)
    return Print(image=image, source="hand.png"), cv2.warpAffine(labels, rotation, (1200, 820), flags=cv2.INTER_NEAREST)


@pytest.mark.parametrize(("gap", "angle"), [(25, 15), (0, -10)])
def test_slap_gives_one_fingertip_per_finger_from_the_left(finger, gap, angle):
    scan, labels = create_slap(finger, gap, angle)
    for label, mask in zip(range(1, 5), segment_fingers(scan), strict=True):
        assert (mask & (labels == label)).sum() / (mask | (labels == label)).sum() > 0.85
    prints = find_prints(scan)
    assert [crop.source for crop in prints] == [f"hand.png (finger {n} from the left)" for n in (1, 2, 3, 4)]
    assert rl.finger_from_print(prints[1]).mask.sum() == pytest.approx((labels == 2).sum(), rel=0.15)
    with pytest.raises(rl.RidgelabError, match=r"hand\.png: holds 4 fingers.*find_prints"):
        rl.finger_from_print(scan)


def test_single_print_is_returned_unchanged_and_segmented_once(slap, monkeypatch):
    assert find_prints(slap) == [slap]
    monkeypatch.setattr(
        print_detection, "segment_with_sufs", lambda *_: pytest.fail("the same pixels were segmented twice")
    )
    assert len(rl.finger_from_print(Print(image=slap.image.copy())).minutiae) > 10


def test_oversized_image_is_refused():
    with pytest.raises(rl.RidgelabError, match=r"page\.png: 4000x4000 .* 2\.4 megapixels"):
        find_prints(Print(image=np.zeros((4000, 4000), np.uint8), source="page.png"))


def test_finger_is_read_at_500_ppi(slap):
    doubled = Print(image=slap.image.repeat(2, 0).repeat(2, 1), ppi=1000)
    assert find_prints(doubled) == [doubled]
    assert rl.finger_from_print(doubled).minutiae.equals(rl.finger_from_print(slap).minutiae)


def test_pen_strokes_and_rules_are_not_ridges(slap):
    y, x = np.argwhere(slap.mask).mean(0).astype(int).tolist()
    ink = np.zeros(slap.image.shape, np.uint8)
    cv2.line(ink, (0, y + 90), (ink.shape[1], y + 90), 1, 4)
    cv2.line(ink, (x, y - 170), (x + 10, y - 60), 1, 4)
    cv2.putText(ink, "R. RING", (5, 30), cv2.FONT_HERSHEY_SIMPLEX, 1, 1, 3)
    actual = rl.finger_from_print(Print(image=to_uint8(to_unit_range(slap.image) * (1 - 0.9 * blur_image(ink, 0.8)))))
    assert not (actual.mask & ~dilate_mask(slap.mask, 20)).any()
    assert np.abs(actual.ridges[(ink > 0) & slap.mask]).mean() < 0.02
    assert not sample_at_points(dilate_mask(ink > 0, 6), actual.minutiae[["x", "y"]].to_numpy(float)).any()
    assert (
        actual.confidence[(compute_distance_transform(slap.mask) > 12) & ~dilate_mask(ink > 0, 30)] > 0.5
    ).mean() > 0.9


@pytest.mark.parametrize(
    ("name", "mark_points"),
    [("a039", [(403, 600), (215, 370), (200, 912)]), ("b158", [(145, 220), (230, 918)]), ("a076", [(100, 120)])],
)
def test_card_marks_are_not_part_of_the_finger(shared_data, name, mark_points):
    card = rl.read_print(shared_data / "prints" / "nist-inked" / f"{name}.png", light_ridges=False)
    actual = rl.finger_from_print(card)
    assert (actual.mask & ~dilate_mask(segment_with_sufs(card.image), 12)).sum() <= 0.05 * actual.mask.sum()
    assert not sample_at_points(actual.ridges, np.array(mark_points)).any()
    assert len(actual.minutiae) > 40


def test_wet_sensor_print_is_not_classified_as_pen_strokes(shared_data):
    actual = rl.finger_from_print(
        rl.read_print(shared_data / "prints" / "fvc2004-db1b" / "104_3.png", light_ridges=False)
    )
    assert (actual.confidence >= 0.5).sum() > 95_000


def test_inked_slap_gives_four_fingertips(shared_data):
    prints = find_prints(rl.read_print(shared_data / "prints" / "nist-slaps" / "a002.png", light_ridges=False))
    assert [max(crop.image.shape) < 620 for crop in prints] == [True] * 4


def test_photograph_without_print_is_refused(shared_data):
    scan = rl.read_print(shared_data / "cases" / "no-print.png", ppi=500, light_ridges=False)
    assert find_prints(scan) == []
    with pytest.raises(rl.RidgelabError, match=r"no-print\.png: no readable ridges"):
        rl.finger_from_print(scan)


def test_from_print_preserves_minutiae(slap):
    actual = rl.finger_from_print(slap)
    assert (
        compute_minutia_errors(
            slap.minutiae[
                sample_at_points(compute_distance_transform(slap.mask) > 15, slap.minutiae[["x", "y"]].to_numpy(float))
            ],
            actual.minutiae,
        ).removal
        < 20
    )
    assert actual.ridges[~dilate_mask(slap.mask, 16)].max() <= 0


@pytest.mark.parametrize("noise", [0, 0.15])
def test_from_print_has_no_ridges_under_smudge(slap, noise):
    smudge_mask = np.hypot(*np.array(compute_rotated_coordinates(slap.image.shape, 0))) < 55
    smudge = blur_image(slap.image, 12) / 255 + noise * np.random.default_rng(0).standard_normal(smudge_mask.shape)
    actual = rl.finger_from_print(Print(image=np.where(smudge_mask, to_uint8(smudge), slap.image)))
    interior = compute_distance_transform(smudge_mask) > 12
    assert actual.mask[interior].all()
    assert np.abs(actual.ridges[interior]).mean() < 0.03
    assert not sample_at_points(interior, actual.minutiae[["x", "y"]].to_numpy(float)).any()
    impression = rl.render(actual, "plain, high quality, CrossMatch")
    warped_interior = impression.warp.resample_image(interior.astype(np.float32), impression.mask.shape) > 0.9
    assert impression.clarity[warped_interior].mean() < 0.1
    assert analyze_ridges(impression.image, impression.mask).confidence[warped_interior].mean() < 0.3


@pytest.mark.parametrize("noise_sigma", [0, 60])
def test_from_print_refuses_image_without_ridges(noise_sigma):
    image = np.random.default_rng(0).normal(128, noise_sigma, (300, 300)).clip(0, 255).astype(np.uint8)
    with pytest.raises(rl.RidgelabError, match=r"scan\.png: no readable ridges"):
        rl.finger_from_print(Print(image=image, source="scan.png"))


def test_array_pil_image_and_path_give_the_same_finger(slap, tmp_path):
    (image := Image.fromarray(slap.image)).save(tmp_path / "print.png", dpi=(500, 500))
    expected = rl.finger_from_print(slap)
    for scan in (slap.image, image, tmp_path / "print.png"):
        assert np.array_equal(rl.finger_from_print(scan, device="cpu").ridges, expected.ridges)
