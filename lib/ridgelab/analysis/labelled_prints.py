"""A manifest row's print with its labels, all at one resolution whatever the files' resolution."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgelab.analysis.minutia_checks import check_minutia_scale
from ridgelab.analysis.reading import read_row
from ridgelab.core.errors import RidgelabError, add_path_to_errors
from ridgelab.core.prints import Print
from ridgelab.core.units import PPI
from ridgelab.formats.image_frames import ImageFrame
from ridgelab.formats.images import read_scan
from ridgelab.formats.masks import decode_mask
from ridgelab.formats.minutiae import read_minutiae
from ridgelab.formats.targets import read_further_prints
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import resize_image, to_unit_range


@dataclass(frozen=True, eq=False)
class RowFiles:
    """Reads a row's files lazily. Maps, minutiae and warps on disk are in the pixels of the image as it is stored."""

    row: Mapping[str, Any]
    output_ppi: int = PPI

    @cached_property
    def image(self) -> np.ndarray:
        return read_row(self.row, self.output_ppi).image

    @cached_property
    def frame(self) -> ImageFrame:
        scan = read_scan(self.row["image"])
        return ImageFrame(scan.pixels.shape, scan.orientation, self.image.shape)

    @cached_property
    def _warp(self) -> Warp:
        return Warp.read(Path(self.row["warp"])) if self.row.get("warp") else Warp()

    def read_map(self, column: str) -> np.ndarray:
        scan = read_scan(self.row[column])
        return resize_image(self._orient_map(column, scan.composite_alpha(0), scan.orientation), self.image.shape)

    def read_mask(self, column: str, default: bool = False) -> np.ndarray:
        """A mask column as bools; `default` everywhere if the row has none."""
        if not self.row[column]:
            return np.full(self.image.shape, default)
        scan = read_scan(self.row[column])
        with add_path_to_errors(self.row[column]):
            mask = decode_mask(scan)
            if column == "mask" and not mask.any():  # an empty overlap_mask only says that there is no second print
                raise ValueError("the mask is empty; it must be non-zero where the finger touched")
        return resize_image(self._orient_map(column, mask, scan.orientation).astype(np.float32), self.image.shape) > 0.5

    def read_minutiae(self, path: str) -> pd.DataFrame:
        if self.output_ppi != PPI:  # the checks need the working resolution
            working = RowFiles(self.row)
            return self.frame.convert_to_print(working.frame.convert_to_stored(working.read_minutiae(path)))
        frame, convention = self.frame, self.row.get("convention") or None
        stored = read_minutiae(path, ppi=frame.stored_ppi, height=frame.stored_shape[0], convention=convention)
        with add_path_to_errors(path):
            check_minutia_scale(stored, frame, self.image, self.read_mask("mask") if self.row.get("mask") else None)
        return frame.convert_to_print(stored)

    def transform_minutiae(self, minutiae: pd.DataFrame, to: RowFiles) -> pd.DataFrame:
        """Where this image's minutiae lie in another image of the finger."""
        on_finger = self._warp.transform_minutiae(self.frame.convert_to_stored(minutiae), back=True)
        return to.frame.convert_to_print(to._warp.transform_minutiae(on_finger))

    def transform_points(self, points: np.ndarray, to: RowFiles) -> np.ndarray:
        table = pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "angle": 0.0})
        return self.transform_minutiae(table, to)[["x", "y"]].to_numpy()

    def read_further_mask(self) -> np.ndarray:
        """The union of everything that the generator put in the image besides the target: prints and dirt."""
        masks = [self.read_mask(column) for column in ("overlap_mask", "dirt_mask")]
        if self.row["further_prints"]:
            prints = read_further_prints(self.row["further_prints"], self.row["further_masks"])
            masks.append(
                resize_image(np.any([item["mask"] for item in prints], 0).astype(np.float32), self.image.shape) > 0.5
            )
        return np.any(masks, 0)

    def _orient_map(self, column: str, label_map: np.ndarray, map_orientation: int) -> np.ndarray:
        """A map with an EXIF orientation of its own is upright already. Any other takes the image's."""
        is_upright = map_orientation != 1
        expected_shape = self.frame.upright_shape if is_upright else self.frame.stored_shape
        if label_map.shape != expected_shape:
            actual, expected = (f"{shape[1]}x{shape[0]}" for shape in (label_map.shape, expected_shape))
            if self.frame.is_transposed and not is_upright:
                expected += f" as stored, before its EXIF orientation {self.frame.orientation} is applied"
            raise RidgelabError(f"{self.row[column]}: this {column} is {actual} pixels, but its image is {expected}")
        return label_map if is_upright else self.frame.orient_map(label_map)


@dataclass(eq=False, repr=False, kw_only=True)
class LabelledPrint(Print):
    """`mask` is bool and `clarity` runs from 0 to 1. A label that the row lacks is None."""

    mask: np.ndarray | None
    clarity: np.ndarray | None
    minutiae: pd.DataFrame | None


def read_labelled(row: Mapping[str, Any], output_ppi: int = PPI) -> LabelledPrint:
    files = RowFiles(row, output_ppi)
    return LabelledPrint(
        image=files.image,
        ppi=output_ppi,
        source=row["image"],
        mask=files.read_mask("mask") if row.get("mask") else None,
        clarity=to_unit_range(files.read_map("clarity")) if row.get("clarity") else None,
        minutiae=files.read_minutiae(row["minutiae"]) if row.get("minutiae") else None,
    )
