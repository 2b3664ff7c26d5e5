"""The labels of a batch of streamed crops."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_array
from ridgelab.core.prints import CLARITY_THRESHOLD
from ridgelab.datasets.items import convert_minutiae, convert_singular_points
from ridgelab.image_processing.filters import sample_at_points
from ridgelab.image_processing.ridge_targets import compute_ridge_flow, compute_ridge_skeleton
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.contact.placement import PlacedMaps, PosedContact
from ridgelab.synthesis.labels import measure_clarity
from ridgelab.synthesis.layout import FurtherContact
from ridgelab.synthesis.styles.appearance import Appearance


class Crop(NamedTuple):
    target: PosedContact
    further: FurtherContact | None
    layers: Tensor
    appearance: Appearance
    metadata: dict[str, Any]


def label_crops(
    crops: list[Crop],
    posed: list[PosedContact],
    maps: PlacedMaps,
    image: Tensor,
    further_indices: Tensor,
    dirt_mask: Tensor,
    targets: tuple[str, ...],
    merges_prints: bool,
) -> list[dict[str, Any]]:
    """`posed` and `maps` hold each crop's target, and then the further prints of the crops at `further_indices`."""
    count, guidance = len(crops), maps.guidance
    clarity = (
        measure_clarity(torch.cat([image, image[further_indices]]), guidance.ridges, guidance.mask) * maps.visibility
    )
    levels = to_array(((1.5 + 254 * clarity) * guidance.mask).byte())  # one transfer gives the mask and the clarity
    landmarks = [_label_landmarks(item, print_levels) for item, print_levels in zip(posed, levels, strict=True)]
    dense = _compute_dense_targets(guidance, clarity, further_indices, count, targets, merges_prints)
    dense |= {"image": image, "dirt_mask": dirt_mask, "overlap_mask": torch.zeros_like(dirt_mask)}
    if "correspondence_map" in targets:
        dense["correspondence_map"] = torch.where(
            guidance.mask[:count, None], maps.finger_coordinates[:count], torch.nan
        )
    further_rows = iter(range(count, len(posed)))
    items, further_prints = [], list[dict[str, Any]]()
    for index, crop in enumerate(crops):
        labels, further_prints = landmarks[index], []
        if crop.further and levels[row := next(further_rows)].any():
            further_prints = [
                {"type": crop.further.type, "finger": crop.further.finger, "mask": guidance.mask[row, None]}
                | landmarks[row]
            ]
            if crop.further.type == "distractor" and "overlap_mask" in targets:
                dense["overlap_mask"][index] = guidance.mask[row]
            if merges_prints:
                labels = {name: torch.cat([values, landmarks[row][name]]) for name, values in labels.items()}
        items.append(crop.metadata | labels | {"further_prints": further_prints})
    names = {"image", *targets, *["minutia_ids"] * ("minutiae" in targets), *crops[0].metadata}
    columns = {
        name: (values if values.ndim == 4 else values[:, None]).unbind()
        for name, values in dense.items()
        if name in names
    }
    return [
        {name: value for name, value in item.items() if name in names}
        | {name: values[index] for name, values in columns.items()}
        for index, item in enumerate(items)
    ]


def _compute_dense_targets(
    guidance: Guidance,
    clarity: Tensor,
    further_indices: Tensor,
    count: int,
    names: tuple[str, ...],
    merges_prints: bool,
) -> dict[str, Tensor]:
    targets = {"mask": guidance.mask, "clarity": clarity, "ridge_map": guidance.ridges}
    if {"orientation_field", "ridge_period_map"}.intersection(names):
        used = np.s_[:] if merges_prints else np.s_[:count]
        flow = compute_ridge_flow(guidance.ridges[used], guidance.mask[used])
        targets |= {"orientation_field": flow[0], "ridge_period_map": flow[1]}
    merged = {name: values[:count] for name, values in targets.items()}
    if merges_prints:  # each pixel takes the labels of its clearer print
        is_further = (clarity[count:] > clarity[further_indices]) | (
            guidance.mask[count:] > guidance.mask[further_indices]
        )
        for name, values in targets.items():
            merged[name] = merged[name].index_copy(
                0, further_indices, values[count:].where(is_further, values[further_indices])
            )
    if "ridge_skeleton" in names:
        merged["ridge_skeleton"] = compute_ridge_skeleton(merged["ridge_map"], merged["mask"])
    return merged


def _label_landmarks(posed: PosedContact, levels: np.ndarray) -> dict[str, Any]:
    """The minutiae and singular points in a mask. `levels` is 0 outside it, and otherwise 1 + 254 times the clarity."""
    labels: dict[str, Any] = {}
    for name, table in posed.contact.landmarks.items():
        points = posed.transform_points(table["points"])
        point_levels = sample_at_points(levels, points)
        columns = {"x": points[:, 0], "y": points[:, 1], "type": table["type"]}
        if name == "minutiae":
            dx, dy = posed.pose[:, :2] @ table["directions"].T
            columns |= {"id": table["id"], "angle": np.degrees(np.arctan2(-dy, dx)) % 360}
            columns["visible"] = point_levels >= 1 + 254 * CLARITY_THRESHOLD
        columns = {column: values[point_levels > 0] for column, values in columns.items()}
        labels |= convert_minutiae(columns) if name == "minutiae" else {name: convert_singular_points(columns)}
    return labels
