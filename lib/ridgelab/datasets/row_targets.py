"""Reading the training targets of one manifest row as tensors. What the row does not store is derived if it can be."""

import csv
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ridgelab.analysis.labelled_prints import RowFiles
from ridgelab.core.errors import add_path_to_errors
from ridgelab.datasets.items import convert_minutiae, convert_singular_points
from ridgelab.formats.minutiae import read_point_table
from ridgelab.formats.targets import MINUTIA_COLUMNS, SINGULAR_POINT_TYPES, decode_scalar_map, read_further_prints
from ridgelab.formats.warp import Warp, compute_correspondence_map
from ridgelab.image_processing.filters import resize_image, to_unit_range
from ridgelab.image_processing.ridge_maps import decode_ridge_map
from ridgelab.image_processing.ridge_targets import compute_ridge_flow, compute_ridge_skeleton


@dataclass(frozen=True, eq=False)
class RowTargets(RowFiles):
    """The files of a data set that ridgelab generated need no conversion or validation, and are read directly."""

    is_generated: bool = False
    mate: RowTargets | None = None

    def read_targets(self, names: Iterable[str]) -> dict[str, Any]:
        item: dict[str, Any] = {"image": _to_tensor(to_unit_range(self.image))}
        for name in names:
            item |= self._read_minutiae() if name == "minutiae" else {name: self._read_target(name)}
        return item

    @cached_property
    def image(self) -> np.ndarray:
        pixels = self._read_directly("image") if self.row.get("polarity") == "dark" else None
        return super().image if pixels is None else pixels

    def read_map(self, column: str) -> np.ndarray:
        pixels = self._read_directly(column)
        return super().read_map(column) if pixels is None else pixels

    def read_mask(self, column: str, default: bool = False) -> np.ndarray:
        pixels = self._read_directly(column) if self.row[column] else None
        return super().read_mask(column, default) if pixels is None else pixels > 127

    @property
    def _is_at_output_ppi(self) -> bool:
        return self.is_generated and self.row.get("ppi") == str(self.output_ppi)

    def _read_directly(self, column: str) -> np.ndarray | None:
        """None for any file but an 8-bit gray one, which the general reader then converts or reports."""
        if self._is_at_output_ppi:
            with suppress(OSError, ValueError, SyntaxError, cv2.error):
                if column == "image":  # OpenCV decodes a noisy image faster, and Pillow a smooth one
                    pixels = cv2.imdecode(np.fromfile(self.row[column], np.uint8), cv2.IMREAD_UNCHANGED)
                else:
                    with Image.open(self.row[column], formats=["PNG"]) as image:
                        pixels = np.array(image) if image.mode == "L" and image.size[::-1] == self.image.shape else None
                return pixels if pixels is not None and pixels.ndim == 2 and pixels.dtype == np.uint8 else None
        return None

    def _read_minutiae(self) -> Mapping[str, Tensor | None]:
        if not self.row.get("minutiae"):
            return {"minutiae": None, "minutia_ids": None}
        if self._is_at_output_ppi:
            with suppress(OSError, ValueError), Path(self.row["minutiae"]).open(newline="", encoding="utf-8") as stream:
                columns = {name: cells for name, *cells in zip(*csv.reader(stream), strict=True)}
                if list(columns) == MINUTIA_COLUMNS and set(columns["visible"]) <= {"True", "False"}:
                    return convert_minutiae(columns | {"visible": [cell == "True" for cell in columns["visible"]]})
        return convert_minutiae(self.read_minutiae(self.row["minutiae"]))

    def _read_target(self, name: str) -> Any:
        is_stored = bool(self.row.get(name))
        match name:
            case "mask" | "overlap_mask" | "dirt_mask" if is_stored:
                return _to_tensor(self.read_mask(name))
            case "overlap_mask" | "dirt_mask" if self.is_generated and self.row.get("mask"):
                return _to_tensor(np.zeros(self.image.shape, bool))
            case "clarity" | "guidance" if is_stored:
                return _to_tensor(to_unit_range(self.read_map(name)))
            case "orientation_field" | "ridge_period_map" if is_stored and self._is_at_output_ppi:
                return _to_tensor(decode_scalar_map(name, self.read_map(name)))
            case "ridge_skeleton" if is_stored and self._is_at_output_ppi:
                return _to_tensor(self.read_mask(name))
            case "ridge_map" | "orientation_field" | "ridge_period_map" | "ridge_skeleton":
                return self._derive_ridge_target(name)
            case "singular_points" if is_stored:
                return self._read_singular_points(Path(self.row[name]))
            case "further_prints" if is_stored or (self.is_generated and name in self.row):
                return self._read_further_prints() if is_stored else []
            case "correspondence_map" if self.mate and self.row.get("warp") and self.row.get("mask"):
                return self._compute_correspondence(self.mate)
            case "warp" if is_stored:
                return Warp.read(self.row[name])
        return None

    @cached_property
    def _ridge_maps(self) -> tuple[Tensor, Tensor] | None:
        column = "ridge_map" if self.row.get("ridge_map") else "guidance"
        if not (self.row.get(column) and self.row.get("mask")):
            return None
        mask = self.read_mask("mask")
        return _to_tensor(decode_ridge_map(self.read_map(column), mask)), _to_tensor(mask)

    @cached_property
    def _ridge_flow(self) -> tuple[Tensor, Tensor] | None:
        return self._ridge_maps and compute_ridge_flow(*self._ridge_maps, self.output_ppi)

    def _derive_ridge_target(self, name: str) -> Tensor | None:
        if not self._ridge_maps or name == "ridge_map":
            return self._ridge_maps and self._ridge_maps[0]
        if name == "ridge_skeleton":
            return compute_ridge_skeleton(*self._ridge_maps, self.output_ppi)
        return self._ridge_flow and self._ridge_flow[name == "ridge_period_map"]

    def _read_singular_points(self, path: Path) -> Tensor:
        table = read_point_table(path, ["x", "y"], "singular point", SINGULAR_POINT_TYPES).assign(angle=0.0)
        with add_path_to_errors(path):
            return convert_singular_points(self.frame.convert_to_print(table))

    def _read_further_prints(self) -> list[dict[str, Any]]:
        return [
            {
                "type": item["type"],
                "finger": item["finger"],
                **convert_minutiae(self.frame.convert_to_print(item["minutiae"])),
            }
            | {"mask": _to_tensor(resize_image(item["mask"].astype(np.float32), self.image.shape) > 0.5)}
            for item in read_further_prints(self.row["further_prints"], self.row["further_masks"])
        ]

    def _compute_correspondence(self, mate: RowTargets) -> Tensor:
        def to_mate(points: np.ndarray) -> np.ndarray:
            return self.transform_points(points, mate)

        return torch.from_numpy(compute_correspondence_map(to_mate, self.read_mask("mask")))


def _to_tensor(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(np.require(pixels, requirements="W"))[None]
