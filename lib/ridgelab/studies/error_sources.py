"""Where local errors come from: the extractor itself, a stage of the generator, or a latent's unclear areas."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd

from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.analysis.measures import measure_latent, segment_image
from ridgelab.analysis.pairing import compute_minutia_errors
from ridgelab.analysis.reading import read_row
from ridgelab.core.prints import CLARITY_THRESHOLD
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import to_unit_range
from ridgelab.studies.dataset import Row, map_rows, sample_rows, select_exemplars, tabulate_results
from ridgelab.studies.expectation import Case
from ridgelab.studies.local_errors import RATES, TIGHT_RATES, compute_error_rates, select_measurable
from ridgelab.studies.scored_region import (
    compute_scored_region,
    flag_paired_minutiae,
    flag_scored_minutiae,
    sample_at_minutiae,
    select_scored_minutiae,
)
from ridgelab.studies.statistics import estimate_means

ROTATION_DEGREES = 17  # enough to move every pixel off its grid
STAGES = ["guidance", "placement", "guidance and placement", "rendering", "whole"]
CAUSES = ["hidden", "contradicted", "invented", "clutter", "second_print"]
LABEL_CHECKS = ["visible_found", "found_visible", "false_in_clear"]


def measure_noise_floor(
    rows: pd.DataFrame, extractors: list[MatchingPipeline], count: int, seed: int = 0
) -> pd.DataFrame:
    """The errors that each extractor reports between an exemplar and a rotated copy of it."""
    exemplars, columns = sample_rows(select_exemplars(rows), count, seed), RATES + TIGHT_RATES
    tables = []
    for pipeline in extractors:
        results = map_rows(partial(_compare_with_rotated_copy, pipeline), exemplars, "Noise floor")
        tables.append(tabulate_results(exemplars, results, columns).assign(extractor=pipeline.extractor))
    return estimate_means(pd.concat(tables), columns, ["extractor"])


def _compare_with_rotated_copy(pipeline: MatchingPipeline, row: Row) -> dict[str, float]:
    image = read_row(row).image
    height, width = image.shape
    warp = Warp(cv2.getRotationMatrix2D((width / 2, height / 2), ROTATION_DEGREES, 1))
    rotated = 255 - warp.resample_image(255 - image, (height, width))
    mask = segment_image(image, pipeline.cache, "sufs", pipeline.device)
    mask = warp.resample_image(mask.astype(np.float32), (height, width)) > 0.5
    expected, detected = warp.transform_minutiae(pipeline.extract_minutiae(image)), pipeline.extract_minutiae(rotated)
    return compute_error_rates(expected, detected, compute_scored_region(mask))


def measure_stages(cases: pd.DataFrame, pipeline: MatchingPipeline, count: int, seed: int = 0) -> pd.DataFrame:
    """Errors from each image to the next: exemplar, its ridge map, the placed ridge map, the impression."""
    usable = select_measurable(cases).query("guidance != '' and warp != ''")
    sample = pd.concat([sample_rows(usable[usable["latent"] == latent], count // 2, seed) for latent in (False, True)])
    results = map_rows(partial(_measure_case_stages, pipeline), sample, "Measuring stages")
    keys = ["protocol", "prints", "stage"]
    table = pd.DataFrame([row for rows in results for row in rows], columns=["finger", *keys, *RATES])
    return estimate_means(table.assign(stage=pd.Categorical(table["stage"], STAGES)), RATES, keys)


def _measure_case_stages(pipeline: MatchingPipeline, row: Row) -> list[tuple]:
    case = Case(row, pipeline)
    impression, exemplar = case.impression, case.exemplar
    placed = pipeline.extract_minutiae(impression.read_map("guidance"))
    stages = {
        "guidance and placement": select_scored_minutiae(case.expected, placed, case.region),
        "rendering": select_scored_minutiae(placed, case.detected, case.region),
        "whole": select_scored_minutiae(case.expected, case.detected, case.region),
    }
    if exemplar.row["guidance"]:
        exemplar_region = compute_scored_region(exemplar.read_mask("mask", default=True))

        def flag_inside_both_regions(minutiae: pd.DataFrame) -> np.ndarray:
            on_exemplar = impression.transform_minutiae(minutiae, exemplar)
            return sample_at_minutiae(case.region, minutiae) & sample_at_minutiae(exemplar_region, on_exemplar)

        mapped = exemplar.transform_minutiae(pipeline.extract_minutiae(exemplar.read_map("guidance")), impression)
        for stage, before, after in [("guidance", case.expected, mapped), ("placement", mapped, placed)]:
            flags = flag_scored_minutiae(
                before, after, flag_inside_both_regions(before), flag_inside_both_regions(after)
            )
            stages[stage] = before[flags[0]], after[flags[1]]
    labels = row["finger"], row["protocol"], row["prints"]
    return [(*labels, stage, *compute_minutia_errors(*minutiae)[-2:]) for stage, minutiae in stages.items()]


def measure_latent_causes(cases: pd.DataFrame, pipeline: MatchingPipeline) -> pd.DataFrame:
    """For each latent, removal and addition split by the local clarity, and the accuracy of its labels.

    `hidden` and `contradicted` add up to removal, `invented` and `clutter` to addition. `second_print` is
    the percentage of extracted minutiae that are excused.
    """
    latents = select_measurable(cases).query("prints == 'latent'")
    results = map_rows(partial(_measure_case_causes, pipeline), latents, "Measuring latents")
    return tabulate_results(latents, results, CAUSES + LABEL_CHECKS)


def _measure_case_causes(pipeline: MatchingPipeline, row: Row) -> dict[str, Any]:
    case = Case(row, pipeline)
    # From the image alone: a generator's own clarity map is low wherever the ridges contradict its guidance.
    clear_mask = measure_latent(case.impression.image, pipeline.cache, pipeline.device)[1] >= CLARITY_THRESHOLD
    expected, detected = select_scored_minutiae(case.expected, case.detected, case.region)
    is_missing, is_spurious = (~flags for flags in flag_paired_minutiae(expected, detected))
    is_expected_clear, is_detected_clear = (sample_at_minutiae(clear_mask, table) for table in (expected, detected))
    return _check_labels(case) | {
        "hidden": _compute_percentage(is_missing & ~is_expected_clear),
        "contradicted": _compute_percentage(is_missing & is_expected_clear),
        "invented": _compute_percentage(is_spurious & is_detected_clear),
        "clutter": _compute_percentage(is_spurious & ~is_detected_clear),
        "second_print": _compute_percentage(case.is_excused[sample_at_minutiae(case.region, case.extracted)]),
    }


def _check_labels(case: Case) -> dict[str, float]:
    if not case.row["minutiae"]:
        return {}
    labels = case.impression.read_minutiae(case.row["minutiae"])
    labels, detected = select_scored_minutiae(labels, case.detected, case.region)
    is_label_paired, is_detected_paired = flag_paired_minutiae(labels, detected)
    checks = {}
    if "visible" in labels:
        is_visible = labels["visible"].to_numpy(bool)
        checks["visible_found"] = _compute_percentage(is_label_paired[is_visible])
        checks["found_visible"] = _compute_percentage(is_visible[is_label_paired])
    if case.row["clarity"]:
        is_clear = sample_at_minutiae(to_unit_range(case.impression.read_map("clarity")), detected) >= CLARITY_THRESHOLD
        checks["false_in_clear"] = _compute_percentage(~is_detected_paired[is_clear])
    return checks


def _compute_percentage(flags: np.ndarray) -> float:
    return 100 * flags.mean() if len(flags) else np.nan
