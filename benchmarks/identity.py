"""The parts of fidelity.py that measure identity preservation."""

import cv2
import numpy as np
import pandas as pd
from scoring import SLAP_PROMPT, compute_error_rates, map_in_threads, print_means

import ridgelab as rl
from ridgelab.analysis.cylinder_matching import compare_cylinders, find_matched_points
from ridgelab.analysis.cylinders import encode_cylinders
from ridgelab.analysis.extraction import extract_with_leader, extract_with_mindtct
from ridgelab.analysis.matching import SAME_FINGER_SCORE
from ridgelab.analysis.measures import measure_quality
from ridgelab.analysis.pairing import pair_minutiae
from ridgelab.core.units import mm_to_pixels
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import blur_image, to_uint8, to_unit_range
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.ridges import segment_by_ridge_contrast
from ridgelab.studies.paper import LOW_NFIQ2
from ridgelab.studies.scored_region import compute_scored_region, sample_at_minutiae

EXTRACTORS = {"LEADER": extract_with_leader, "MINDTCT": extract_with_mindtct}
RANSAC_THRESHOLD_MM = 0.6096
NOISE_SIZE_MM = 0.2032
MASK_SIGMA_MM = 0.254
DEGRADATION_SIGMA_MM = 0.0508  # for a degradation strength of 1


def measure_new_fingers(real_rows: pd.DataFrame, seed: int) -> None:
    def measure_slap(index: int, _: int) -> dict:
        slap = rl.render(rl.new_finger(seed=seed + index), SLAP_PROMPT, seed=seed + index)
        detected = extract_with_leader(slap.image)
        row = compute_error_rates(slap.minutiae, detected, slap.mask, "LEADER")
        if index < 50:
            row |= compute_error_rates(slap.minutiae, extract_with_mindtct(slap.image), slap.mask, "MINDTCT")
            for name, extract in EXTRACTORS.items():
                detected = extract(slap.guidance.image)
                row |= compute_error_rates(slap.minutiae, detected, slap.mask, f"{name}, unrendered ridge map")
        return row

    print_means("New fingers as high-quality slaps", map_in_threads(measure_slap, range(100)))


def measure_exemplars(real_rows: pd.DataFrame, seed: int) -> None:
    def measure_exemplar(index: int, row: dict) -> dict:
        scan, rates = rl.read_row(row), {}
        slap = rl.render(rl.finger_from_print(scan), SLAP_PROMPT, seed=seed + index)
        for name, extract in EXTRACTORS.items():
            expected = slap.warp.transform_minutiae(extract(scan.image))
            rates |= compute_error_rates(expected, extract(slap.image), slap.mask, name)
        return rates

    exemplar_rows = _select_dev_rows(real_rows).query("mate == ''").to_dict("records")
    print_means("Real exemplars as slaps", map_in_threads(measure_exemplar, exemplar_rows))


def measure_degraded_prints(real_rows: pd.DataFrame, seed: int) -> None:
    """Low-quality prints of new fingers, with blur and noise added until NFIQ 2 is under the paper's threshold."""

    def measure_print(index: int, _: int) -> dict:
        finger, rng = rl.new_finger(seed=seed + index), np.random.default_rng(seed + index)
        source = rl.render(finger, f"low, {('CrossMatch', 'Precise', 'FCJ2020')[index % 3]}", seed=seed + index)
        gray = to_unit_range(source.image)
        contrast = gray[source.mask].std() * blur_image(source.mask, mm_to_pixels(MASK_SIGMA_MM))
        for strength in (0, 0.4, 0.8, 1.2, 1.6):
            noise = RenderContext(gray.shape, rng).generate_smooth_noise(NOISE_SIZE_MM).numpy()
            blurred = blur_image(gray, mm_to_pixels(DEGRADATION_SIGMA_MM * (0.1 + strength)))
            image = to_uint8(blurred + 0.6 * strength * contrast * noise)
            if not (quality := measure_quality(image, None)[0]) >= LOW_NFIQ2:
                break
        try:
            slap = rl.render(rl.finger_from_print(rl.Print(image)), SLAP_PROMPT, seed=seed + index)
        except rl.RidgelabError:
            return {"refused, %": 100}
        expected = slap.warp.transform_minutiae(source.warp.transform_minutiae(finger.minutiae))
        row = {"NFIQ 2": quality, "refused, %": 0}
        for name, extract in EXTRACTORS.items():
            row |= compute_error_rates(expected, extract(slap.image), slap.mask, name)
        return row

    print_means("Degraded prints of new fingers as slaps", map_in_threads(measure_print, range(30)))


def measure_poor_exemplars(real_rows: pd.DataFrame, seed: int) -> None:
    """From each real finger's worst print, the minutiae of a slap that no overlapping real impression confirms."""

    def measure_finger(index: int, rows: pd.DataFrame) -> dict:
        scans = [rl.read_row(row) for row in rows.to_dict("records")]
        qualities = np.nan_to_num([measure_quality(scan.image, None)[0] for scan in scans])
        scans = [scans[scan_index] for scan_index in np.argsort(qualities, kind="stable")]
        references = [(segment_by_ridge_contrast(scan.image), extract_with_leader(scan.image)) for scan in scans[-3:]]
        slap = rl.render(rl.finger_from_print(scans[0]), SLAP_PROMPT, seed=seed + index)
        source_minutiae, detected = extract_with_leader(scans[0].image), extract_with_leader(slap.image)
        detected = detected[sample_at_minutiae(compute_scored_region(slap.mask), detected)]
        slap_minutiae = slap.warp.transform_minutiae(detected, back=True)
        return {"NFIQ 2": qualities.min()} | {
            f"unconfirmed in the {name}": _compute_unconfirmed_percentage(minutiae, source_minutiae, references)
            for name, minutiae in (("slap", slap_minutiae), ("poor print itself", source_minutiae))
        }

    fingers = [rows for _, rows in _select_dev_rows(real_rows).groupby("finger")]
    print_means("Real fingers' worst prints as slaps", map_in_threads(measure_finger, fingers[::2]))


def _select_dev_rows(real_rows: pd.DataFrame) -> pd.DataFrame:
    return real_rows[real_rows["split"] == "dev"]


def _compute_unconfirmed_percentage(
    minutiae: pd.DataFrame, source_minutiae: pd.DataFrame, references: list[tuple[np.ndarray, pd.DataFrame]]
) -> float:
    """`minutiae` are in the coordinates of `source_minutiae`, which aligns them to each (mask, minutiae) reference."""
    is_covered, is_confirmed = np.zeros((2, len(minutiae)), bool)
    source_template = encode_cylinders(source_minutiae)
    for mask, reference_minutiae in references:
        reference_template = encode_cylinders(reference_minutiae)
        if compare_cylinders(source_template, [reference_template])[0] > SAME_FINGER_SCORE:
            points = find_matched_points(source_template, reference_template)
            affine = cv2.estimateAffine2D(*points, ransacReprojThreshold=mm_to_pixels(RANSAC_THRESHOLD_MM))[0]
            aligned = Warp(affine).transform_minutiae(minutiae)
            is_covered |= sample_at_minutiae(compute_scored_region(mask), aligned)
            is_confirmed[pair_minutiae(aligned, reference_minutiae)[:, 0]] = True
    return 100 * np.mean(~is_confirmed[is_covered]) if is_covered.any() else np.nan
