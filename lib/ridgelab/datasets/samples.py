"""Encoding one row of a data set and its files."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ridgelab.core.prints import Print
from ridgelab.core.units import DETAIL_PPI, PPI
from ridgelab.formats.images import encode_png
from ridgelab.formats.tables import format_csv
from ridgelab.formats.targets import (
    LEVELS_PER_UNIT,
    encode_correspondence_map,
    encode_further_prints,
    encode_scalar_map,
)
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import to_uint8
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.impression import Impression
from ridgelab.synthesis.labels import label_minutiae, label_singular_points

# The description in a PNG, by origin and identity.
NOTICES = {
    ("synthetic", "synthetic"): "Synthetic fingerprint made by ridgelab. The finger belongs to nobody.",
    ("synthetic", "real"): "Synthetic image made by ridgelab from a real person's fingerprint. It is personal data.",
    ("real", "real"): "A real person's fingerprint. It is personal data.",
}


@dataclass(frozen=True)
class Sample:
    row: dict[str, Any]
    files: dict[str, bytes | str]  # by manifest column
    name: str = ""  # its files' path within each of the data set's directories


def to_file_name(text: str) -> str:
    """A name that is safe on every file system, and different for different texts."""
    slug = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:60].strip("-")
    return text if slug == text else f"{slug}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


def encode_impression(impression: Impression, targets: Collection[str] = (), mate_warp: Warp | None = None) -> Sample:
    """`targets` are the optional ones to store. A correspondence map needs `mate_warp`."""
    identity, ppi = impression.identity, impression.ppi
    files = _encode_labels(
        impression.mask, impression.guidance.image, impression.clarity, impression.minutiae, identity, ppi
    )
    files |= {
        "image": encode_marked_png(impression.image, "synthetic", identity, ppi, impression.polarity == "light"),
        "warp": impression.warp.to_json(),
        "singular_points": format_csv(impression.singular_points),
    }
    for name in ("overlap_mask", "dirt_mask"):
        if (mask := getattr(impression, name)) is not None:
            files[name] = encode_png(mask, ppi=ppi)
    if prints := impression.further_prints:
        names = "type", "finger", "clear_area_mm2", "minutiae"
        files["further_prints"] = encode_further_prints(
            [{name: getattr(item, name) for name in names} for item in prints]
        )
        files["further_masks"] = encode_png(np.vstack([item.mask for item in prints]), ppi=ppi)
    if ppi == DETAIL_PPI:  # 500 ppi hardly resolves them
        files["level3_features"] = format_csv(impression.level3_features)
    files |= {
        name: encode_scalar_map(name, getattr(impression, name), ppi) for name in LEVELS_PER_UNIT if name in targets
    }
    if "ridge_skeleton" in targets:
        files["ridge_skeleton"] = encode_marked_png(impression.ridge_skeleton, "synthetic", identity, ppi)
    if "correspondence_map" in targets and mate_warp:
        files["correspondence_map"] = encode_correspondence_map(impression.compute_correspondence(mate_warp))
    return Sample(impression.factors, files)


def encode_user_print(scan: Print, input_row: Mapping[str, str], finger: Finger | None) -> Sample:
    """A user's print at 500 ppi, with the metadata of its `input_row`. An exemplar has its `finger`'s labels."""
    origin, identity = input_row.get("origin") or "real", input_row.get("identity") or "real"
    files: dict[str, bytes | str] = {"image": encode_marked_png(scan.image, origin, identity)}
    if finger:
        minutiae = label_minutiae(finger.minutiae, Warp(), finger.mask, to_uint8(finger.confidence))
        files |= _encode_labels(finger.mask, finger.image, finger.confidence, minutiae, identity)
        files["singular_points"] = format_csv(label_singular_points(finger, Warp(), finger.mask))
    row = {
        "kind": input_row.get("kind") or "plain",
        "origin": origin,
        "identity": identity,
        "ppi": PPI,
        "polarity": "dark",
    }
    row |= {"style": input_row.get("style", ""), "quality": input_row.get("quality", ""), "source": input_row["name"]}
    return Sample(row, files)


def encode_marked_png(
    image: np.ndarray, origin: str, identity: str, ppi: float = PPI, light_ridges: bool = False
) -> bytes:
    notice = NOTICES.get((origin, identity), NOTICES["real", "real"])
    return encode_png(
        image, ppi=ppi, text={"Description": notice, "origin": origin, "identity": identity}, light_ridges=light_ridges
    )


def _encode_labels(
    mask: np.ndarray,
    ridge_map: np.ndarray,
    clarity: np.ndarray,
    minutiae: pd.DataFrame,
    identity: str,
    ppi: float = PPI,
) -> dict[str, bytes | str]:
    return {
        "mask": encode_png(mask, ppi=ppi),
        "guidance": encode_marked_png(ridge_map, "synthetic", identity, ppi),
        "clarity": encode_png(to_uint8(clarity), ppi=ppi),
        "minutiae": format_csv(minutiae),
    }
