"""Creating one case: a latent of a given difficulty, an exemplar of a given kind, and their ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial import KDTree

from ridgelab.core.errors import RidgelabError
from ridgelab.core.prints import CLARITY_THRESHOLD
from ridgelab.core.units import mm_to_pixels
from ridgelab.course.difficulty import (
    classify_difficulty,
    compute_legible_mask,
    measure_clear_area,
    select_visible_minutiae,
)
from ridgelab.course.ground_truth import CaseGroundTruth, Difference, Feature
from ridgelab.course.terms import CLARITY_GRID_SIZE, IMAGE_SIZES, LATENT_SIZE, NO_VALUE, Kind, Side
from ridgelab.datasets.generation_config import EXEMPLAR_PROMPT
from ridgelab.image_processing.filters import resize_image, sample_at_points
from ridgelab.synthesis.finger.close_non_match import create_close_non_match
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.new_fingers import (
    FingerSpecification,
    new_finger,
    sample_finger_specification,
    synthesize_finger,
)
from ridgelab.synthesis.impression import Impression
from ridgelab.synthesis.render import render
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR
from ridgelab.synthesis.styles.prompts import Prompt

# The (quality, contact_area) to try for each difficulty; the last entries suit faint styles.
RENDER_SETTINGS = {
    "easy": [("high", 1.0)],
    "moderate": [("average", 1.0), ("high", 0.7), ("high", 1.0)],
    "hard": [("average", 0.85), ("low", 1.0), ("high", 0.4), ("high", 0.7), ("high", 1.0)],
    NO_VALUE: [("low", 0.6), ("low", 0.35)],
}
# The comparison page cannot rotate a latent, so it is roughly upright.
CASE_FACTORS: dict[str, Any] = {
    "distractor_count": 0,
    "rotation": (-45, 45),
    "frame_offset": (0, 0.8),
    "clutter_level": (0, 0.3),
}
LATENTS_PER_FINGER, CLOSE_NON_MATCHES_PER_LATENT = 6, 6  # attempts
MIN_DIFFERENCE_COUNT = 3  # visible minutiae of the latent that a close non-match lacks
MIN_DIFFERENCE_DISTANCE_MM = 0.6096  # from the other finger's nearest minutia; more than distortion explains
UNRELATED_ID_OFFSET = 10_000


@dataclass(frozen=True, eq=False)
class RenderedFinger:
    finger: Finger
    impression: Impression

    @cached_property
    def visible_minutiae(self) -> pd.DataFrame:
        return select_visible_minutiae(self.impression)


@dataclass(frozen=True, eq=False)
class Case:
    latent: Impression
    exemplar: Impression
    truth: CaseGroundTruth


def create_case(kind: Kind, attempts: Sequence[tuple[Prompt, str]], shared_minutia_count: int, rng: Generator) -> Case:
    """Use the first (style, difficulty) of `attempts` that succeeds. Latents are sampled independently of `kind`."""
    for difficulty, specification, latent in _generate_latents(attempts, rng):
        if kind != "close non-match":
            exemplar = _render_exemplar(latent.finger if kind == "mate" else _sample_unrelated_finger(rng), rng)
            return _assemble_case(kind, difficulty, latent, exemplar, [])
        for exemplar in _generate_close_non_matches(latent, specification, shared_minutia_count, rng):
            differences = _find_differences("latent", latent, exemplar)
            if len(differences) >= MIN_DIFFERENCE_COUNT:
                differences += _find_differences("exemplar", exemplar, latent)
                return _assemble_case(kind, difficulty, latent, exemplar, differences)
    styles = "; ".join(dict.fromkeys(f"{style.surface}{STYLE_SEPARATOR}{style.technique}" for style, _ in attempts))
    difficulties = " or ".join(dict.fromkeys(difficulty for _, difficulty in attempts))
    raise RidgelabError(
        f"{styles}: gave no {difficulties} case in {len(attempts) * LATENTS_PER_FINGER} latents; "
        "choose another style or difficulty"
    )


def _sample_seed(rng: Generator) -> int:
    return int(rng.integers(2**48))


def _generate_latents(
    attempts: Sequence[tuple[Prompt, str]], rng: Generator
) -> Iterator[tuple[str, FingerSpecification, RenderedFinger]]:
    for style, difficulty in attempts:
        specification, finger_rng = sample_finger_specification(None, _sample_seed(rng))
        finger = synthesize_finger(specification, finger_rng)
        for index in range(LATENTS_PER_FINGER):
            quality, contact_area = RENDER_SETTINGS[difficulty][index % len(RENDER_SETTINGS[difficulty])]
            prompt = replace(style, quality=quality)
            seed = _sample_seed(rng)
            impression = render(finger, prompt, seed=seed, size=LATENT_SIZE, contact_area=contact_area, **CASE_FACTORS)
            if not impression.further_prints:  # with a second print, a trainee cannot know which one to compare
                latent = RenderedFinger(finger, impression)
                if classify_difficulty(measure_clear_area(impression), len(latent.visible_minutiae)) == difficulty:
                    yield difficulty, specification, latent


def _render_exemplar(finger: Finger, rng: Generator) -> RenderedFinger:
    return RenderedFinger(finger, render(finger, EXEMPLAR_PROMPT, seed=_sample_seed(rng), size=IMAGE_SIZES["exemplar"]))


def _sample_unrelated_finger(rng: Generator) -> Finger:
    finger = new_finger(seed=_sample_seed(rng))
    return replace(finger, minutiae=finger.minutiae.assign(id=finger.minutiae["id"] + UNRELATED_ID_OFFSET))


def _generate_close_non_matches(
    latent: RenderedFinger, specification: FingerSpecification, shared_minutia_count: int, rng: Generator
) -> Iterator[RenderedFinger]:
    """Exemplars that share a compact cluster of the latent's clearest minutiae, of `shared_minutia_count` at most."""
    minutiae = latent.visible_minutiae
    cluster_size = min(shared_minutia_count, len(minutiae) - MIN_DIFFERENCE_COUNT)
    points = minutiae[["x", "y"]].to_numpy()
    distances, clusters = KDTree(points).query(points, cluster_size)
    scores = minutiae["clarity"].to_numpy()[clusters].mean(1) ** 2 / np.sqrt(distances.mean(1))
    for indices in clusters[np.argsort(-scores)[:CLOSE_NON_MATCHES_PER_LATENT]]:
        finger = create_close_non_match(latent.finger, specification, minutiae["id"].to_numpy()[indices], rng)
        exemplar = _render_exemplar(finger, rng)
        if minutiae["id"].isin(exemplar.visible_minutiae["id"]).sum() >= cluster_size:
            yield exemplar


def _find_differences(source_side: Side, source: RenderedFinger, target: RenderedFinger) -> list[Difference]:
    """The visible minutiae of `source` at whose coordinates `target` is legible and has no minutia."""
    source_points = source.visible_minutiae[["x", "y"]].to_numpy()
    finger_points = source.impression.warp.to_finger(source_points)
    target_points = target.impression.warp.to_image(finger_points)
    distances = KDTree(target.finger.minutiae[["x", "y"]]).query(finger_points)[0]
    is_difference = distances > mm_to_pixels(MIN_DIFFERENCE_DISTANCE_MM)
    is_difference &= sample_at_points(compute_legible_mask(target.impression), target_points)
    pairs = np.stack([source_points, target_points] if source_side == "latent" else [target_points, source_points], 1)
    return [
        Difference(only_in=source_side, latent=latent_point, exemplar=exemplar_point)
        for latent_point, exemplar_point in pairs[is_difference].round(1).tolist()
    ]


def _list_features(rendered: RenderedFinger, singular_id_offset: int = 0) -> list[Feature]:
    """All features inside the image, also outside the contact mask: a mark on any of them is not spurious."""
    finger, impression = rendered.finger, rendered.impression
    singular_points = np.vstack([finger.cores, finger.deltas])
    ids = np.concatenate([finger.minutiae["id"], -1 - np.arange(len(singular_points)) - singular_id_offset])
    x, y = impression.warp.to_image(np.vstack([finger.minutiae[["x", "y"]], singular_points])).round(1).T
    table = pd.DataFrame({"id": ids, "x": x, "y": y, "visible": np.isin(ids, rendered.visible_minutiae["id"])})
    height, width = impression.image.shape
    return [Feature(**row) for row in table[(x >= 0) & (x < width) & (y >= 0) & (y < height)].to_dict("records")]


def _assemble_case(
    kind: Kind, difficulty: str, latent: RenderedFinger, exemplar: RenderedFinger, differences: list[Difference]
) -> Case:
    is_clear = resize_image(latent.impression.clarity, (CLARITY_GRID_SIZE, CLARITY_GRID_SIZE)) >= CLARITY_THRESHOLD
    truth = CaseGroundTruth(
        kind=kind,
        difficulty=difficulty,
        style=latent.impression.style,
        clear_area=measure_clear_area(latent.impression),
        clear="".join(is_clear.ravel().astype(int).astype(str)),
        latent=_list_features(latent),
        exemplar=_list_features(exemplar, 0 if kind in ("mate", "close non-match") else UNRELATED_ID_OFFSET),
        differences=differences,
    )
    return Case(latent.impression, exemplar.impression, truth)
