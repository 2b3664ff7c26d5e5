"""Comparing cylinder codes: local similarities, then a relaxation over the best pairs' mutual geometry.

The score is the size of the largest group of mutually compatible pairs, weighted by their similarity. It is not
divided by the minutia count, so a latent with few minutiae cannot score high by chance.
"""

from collections.abc import Sequence
from dataclasses import fields
from itertools import batched

import numpy as np

from ridgelab.analysis.cylinders import Cylinders
from ridgelab.core.units import mm_to_pixels

CANDIDATE_COUNT = 40  # minutia pairs that enter the relaxation
BATCH_SIZE, PROBE_BATCH_SIZE = 24, 6  # templates in one matrix product, whose arrays fit the CPU's cache
DISTANCE_OFFSET = 0.1  # gives two empty cylinders a similarity of 0
LENGTH_TOLERANCE_MM, LENGTH_TOLERANCE_FRACTION = 0.4318, 0.057  # their sum limits the length error between two pairs
BEARING_TOLERANCE = 0.135  # limits the sum of 1 - cos over the two bearing errors
ITERATION_COUNT = 5
SELF_WEIGHT = 12.0  # a pair's own weight in an iteration, relative to that of a compatible pair


def _concatenate_cylinders(templates: Sequence[Cylinders]) -> Cylinders:
    return Cylinders(
        *(np.concatenate([getattr(item, field.name) for item in templates]) for field in fields(Cylinders))
    )


def _compute_dissimilarity(probe: Cylinders, exemplars: Cylinders) -> np.ndarray:
    """(exemplar minutia, probe minutia), from 0 to 1, over the cells that are valid in both cylinders."""
    probe_norm, exemplar_norm = exemplars.validity @ probe.energy.T, exemplars.energy @ probe.validity.T
    distance = exemplars.code @ (-2 * probe.code.T)
    distance += probe_norm
    distance += exemplar_norm
    for squares in (np.maximum(distance, 0, out=distance), probe_norm, exemplar_norm):  # in place, to stay in the cache
        np.sqrt(squares, out=squares)
    distance += DISTANCE_OFFSET
    probe_norm += exemplar_norm
    probe_norm += DISTANCE_OFFSET
    return np.divide(distance, probe_norm, out=distance)


def _compute_compatibility(probe_points: np.ndarray, exemplar_points: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """For every two pairs, from 0 to 1: how well one rigid motion explains both. 0 if they share a minutia.

    The arguments are complex (candidate, comparison), so that the longest axis of each operation is contiguous.
    """
    first, second = np.triu_indices(len(rotation), 1)
    px, py, ex, ey = (
        part[first] - part[second] for points in (probe_points, exemplar_points) for part in _split_complex(points)
    )
    cosine, sine = (part[first] + part[second] for part in _split_complex(rotation))
    probe_length, exemplar_length = np.sqrt(px * px + py * py), np.sqrt(ex * ex + ey * ey)
    length_tolerance = mm_to_pixels(LENGTH_TOLERANCE_MM) + LENGTH_TOLERANCE_FRACTION * probe_length
    length_error = (probe_length - exemplar_length) / length_tolerance
    # The sum of the cosines of both pairs' errors in the rotation from the probe's vector to the exemplar's.
    bearing = ((ex * px + ey * py) * cosine + (ey * px - ex * py) * sine) / (probe_length * exemplar_length + 1e-6)
    compatibility = np.zeros((len(rotation), *rotation.shape), np.float32)
    values = np.maximum(1 - length_error * length_error + (bearing - 2) * (1 / BEARING_TOLERANCE), 0) ** 2
    compatibility[first, second] = compatibility[second, first] = values
    return np.ascontiguousarray(compatibility.transpose(2, 0, 1))


def _split_complex(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(values.real), np.ascontiguousarray(values.imag)


def _select_candidates(probes: Sequence[Cylinders], exemplars: Cylinders, counts: np.ndarray) -> list[np.ndarray]:
    """The probe's position, the exemplar's, the rotation and the similarity of the most similar pairs of cylinders.

    Each is (probe, exemplar, candidate), padded with zeros. `exemplars` holds templates of `counts` minutiae in a row.
    """
    ends, slots = counts.cumsum()[:, None], np.arange(max(counts.max(), CANDIDATE_COUNT))
    is_padding, rows = slots >= counts[:, None], (ends - counts[:, None] + slots).clip(max=len(exemplars) - 1)
    dissimilarities, start = _compute_dissimilarity(_concatenate_cylinders(probes), exemplars), 0
    results: list[np.ndarray] = [
        np.zeros((len(probes), len(counts), CANDIDATE_COUNT), dtype) for dtype in (*[np.complex64] * 3, np.float32)
    ]
    for index, probe in enumerate(probes):
        if len(probe):
            block = dissimilarities[rows, start : start + len(probe)]
            block[is_padding] = np.inf
            block = block.reshape(len(counts), -1)
            best = block.argpartition(CANDIDATE_COUNT - 1)[:, :CANDIDATE_COUNT]
            values, (slot, i) = np.take_along_axis(block, best, 1), np.divmod(best, len(probe))
            j, is_pair = np.take_along_axis(rows, slot, 1), values < np.inf
            rotation = exemplars.direction[j] * probe.direction[i].conj()
            columns = probe.position[i], exemplars.position[j], rotation, np.maximum(1 - values, 0)
            for result, field in zip(results, columns, strict=True):
                result[index] = field * is_pair
        start += len(probe)
    return results


def _relax_candidates(*candidates: np.ndarray) -> np.ndarray:
    """Each candidate's contribution to its score, from the results of `_select_candidates`."""
    *geometry, similarity = (values.reshape(-1, CANDIDATE_COUNT) for values in candidates)
    compatibility, similarity = _compute_compatibility(*(values.T for values in geometry)), similarity[..., None]
    relaxed = similarity**2
    for _ in range(ITERATION_COUNT):
        relaxed = relaxed + compatibility @ relaxed / SELF_WEIGHT
    weight = relaxed / (np.linalg.norm(relaxed, axis=1, keepdims=True) + 1e-20) * np.sqrt(similarity)
    return (weight * (compatibility @ weight)).reshape(candidates[0].shape)


def find_matched_points(probe: Cylinders, exemplar: Cylinders) -> np.ndarray:
    """The minutiae that contribute most of the score, as (x, y) rows in each print."""
    if not len(exemplar):
        return np.zeros((2, 0, 2))
    candidates = _select_candidates([probe], exemplar, np.array([len(exemplar)]))
    contribution = _relax_candidates(*candidates)
    points = np.stack(candidates[:2])[:, contribution > contribution.max() / 5]
    return np.ascontiguousarray(np.stack([points.real, -points.imag], -1))


def compare_all_cylinders(probes: Sequence[Cylinders], exemplars: Sequence[Cylinders]) -> np.ndarray:
    """A score for each probe and exemplar: 0 for nothing in common, higher for more similar."""
    scores, sizes = np.zeros((len(probes), len(exemplars))), np.array([len(exemplar) for exemplar in exemplars], int)
    # Exemplars of similar size share a batch, which then needs little padding.
    for columns in map(list, batched(np.argsort(sizes, stable=True)[(sizes == 0).sum() :], BATCH_SIZE, strict=False)):
        batch = _concatenate_cylinders([exemplars[column] for column in columns])
        for start in range(0, len(probes), PROBE_BATCH_SIZE):
            rows = slice(start, start + PROBE_BATCH_SIZE)
            scores[rows, columns] = _relax_candidates(*_select_candidates(probes[rows], batch, sizes[columns])).sum(2)
    return scores


def compare_cylinders(probe: Cylinders, exemplars: Sequence[Cylinders]) -> np.ndarray:
    return compare_all_cylinders([probe], exemplars)[0]
