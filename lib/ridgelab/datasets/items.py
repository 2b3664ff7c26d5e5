"""The items of `PrintDataset` and `PrintStream`, and their batches."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ridgelab.formats.fmr import TYPES
from ridgelab.formats.targets import SINGULAR_POINT_TYPES
from ridgelab.image_processing.tensors import stack_images

PADDING_VALUES = {"image": 1.0, "guidance": 1.0, "correspondence_map": math.nan}  # any other map is padded with 0


def convert_minutiae(table: Mapping[str, Any]) -> dict[str, Tensor | None]:
    """`minutiae` and `minutia_ids` from columns. The second is None unless the ids are whole numbers."""
    types = [TYPES.index(name) for name in table["type"]]
    visible = table["visible"] if "visible" in table else np.ones(len(types))
    values = np.array([table["x"], table["y"], table["angle"], types, visible], np.float32).T
    try:
        ids = torch.tensor(np.array(table["id"]).astype(np.int64))
    except KeyError, ValueError:
        ids = None
    return {"minutiae": torch.tensor(values), "minutia_ids": ids}


def convert_singular_points(table: Mapping[str, Any]) -> Tensor:
    types = [SINGULAR_POINT_TYPES.index(name) for name in table["type"]]
    return torch.tensor(np.array([table["x"], table["y"], types], np.float32).T)


def collate_items(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
    batch: dict[str, Any] = {}
    for name in items[0]:
        batch[name] = values = [item[name] for item in items]
        if all(isinstance(value, Tensor) and value.ndim == 3 for value in values):
            batch[name] = stack_images(values, PADDING_VALUES.get(name, 0))
        elif all(isinstance(value, dict) for value in values):
            batch[name] = collate_items(values)
    return batch
