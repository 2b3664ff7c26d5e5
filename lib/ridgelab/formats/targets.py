"""The files of a data set's training targets. Each dense one is a PNG in the pixels of its image."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from ridgelab.core.errors import add_path_to_errors, create_unknown_name_error
from ridgelab.core.versions import check_version
from ridgelab.formats.images import encode_png, read_map

VERSION = 1
LEVELS_PER_UNIT = {"orientation_field": 1.25, "ridge_period_map": 8}  # for a degree, and for a pixel
CORRESPONDENCE_LEVELS_PER_PIXEL, CORRESPONDENCE_OFFSET = 16, 1024  # 16 bits then span -1024 to 3072 pixels
OPTIONAL_TARGETS = ("orientation_field", "ridge_period_map", "ridge_skeleton", "correspondence_map")
DEFAULT_STORED_TARGETS = OPTIONAL_TARGETS[:3]  # the two warps give the correspondence on demand
LABEL_TARGETS = ("mask", "clarity", "minutiae")
TARGETS = (
    *(*LABEL_TARGETS, "ridge_map", *OPTIONAL_TARGETS, "singular_points"),
    *("further_prints", "overlap_mask", "dirt_mask", "guidance", "warp"),
)
SINGULAR_POINT_TYPES = ("unknown", "core", "delta")  # a tensor holds the index
MINUTIA_COLUMNS = ["id", "x", "y", "angle", "type", "clarity", "visible"]


def parse_targets(targets: str | Iterable[str], known_targets: Sequence[str] = TARGETS) -> tuple[str, ...]:
    """`targets` is "all", "none", or names in a list or joined by ";". The result has the order of `known_targets`."""
    names = [name.strip() for name in (targets.replace(",", ";").split(";") if isinstance(targets, str) else targets)]
    for name in names:
        if name not in (*known_targets, "all", "none", ""):
            raise create_unknown_name_error("target", name, known_targets)
    return tuple(name for name in known_targets if name in names or "all" in names)


def encode_scalar_map(name: str, values: np.ndarray, ppi: float) -> bytes:
    return encode_png(np.rint(values * LEVELS_PER_UNIT[name]).clip(0, 255).astype(np.uint8), ppi=ppi)


def decode_scalar_map(name: str, levels: np.ndarray) -> np.ndarray:
    values = levels / np.float32(LEVELS_PER_UNIT[name])
    return values % 180 if name == "orientation_field" else values


def encode_correspondence_map(coordinates: np.ndarray) -> bytes:
    """A 16-bit image with the x map above the y map, and 0 for NaN."""
    levels = np.nan_to_num((coordinates + CORRESPONDENCE_OFFSET) * CORRESPONDENCE_LEVELS_PER_PIXEL)
    return cv2.imencode(".png", np.vstack(list(np.rint(levels).clip(0, 2**16 - 1).astype(np.uint16))))[1].tobytes()


def encode_further_prints(descriptions: Sequence[Mapping[str, Any]]) -> str:
    """Each description has `type`, `finger`, `clear_area_mm2` and a `minutiae` table."""
    prints = [{**item, "minutiae": item["minutiae"][MINUTIA_COLUMNS].to_dict("list")} for item in descriptions]
    return json.dumps({"version": VERSION, "prints": prints})


def read_further_prints(description_path: str | Path, masks_path: str | Path) -> list[dict[str, Any]]:
    """The descriptions of `encode_further_prints`, each with its `mask`. The masks are stored one above the other."""
    with add_path_to_errors(description_path):
        try:
            content = json.loads(Path(description_path).read_bytes())
            check_version(content["version"], VERSION)
            masks = np.split(read_map(masks_path) > 0, len(content["prints"]))
            dtypes = dict(zip(MINUTIA_COLUMNS, (int, float, float, float, str, float, bool), strict=True))
            return [
                item | {"mask": mask, "minutiae": pd.DataFrame(item["minutiae"]).astype(dtypes)}
                for item, mask in zip(content["prints"], masks, strict=True)
            ]
        except (KeyError, TypeError, ZeroDivisionError) as error:
            raise ValueError(f"not a list of further prints ({error})") from error
