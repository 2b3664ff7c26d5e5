"""A data set directory as a PyTorch `Dataset`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch.utils.data import Dataset

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.units import PPI, check_output_ppi
from ridgelab.datasets.items import collate_items
from ridgelab.datasets.row_targets import RowTargets
from ridgelab.formats.dataset import is_output_directory
from ridgelab.formats.manifest import PATH_COLUMNS, read_manifest
from ridgelab.formats.tables import read_numbers
from ridgelab.formats.targets import LABEL_TARGETS, parse_targets


class PrintDataset(Dataset):
    """Each item is a dict of the manifest's text columns, `image` and `targets`, at `output_ppi`, 500 or 1000.

    `image` is (1, H, W) from 0 to 1, in gray with dark ridges. `targets` is "all", or a list of these; one that a row
    lacks is None.

    - `mask`, `overlap_mask`, `dirt_mask`, `ridge_skeleton`: bool (1, H, W).
    - `clarity`, `guidance`: 0 to 1. `ridge_map`: +1 on a ridge, -1 in a furrow and 0 outside the mask.
    - `orientation_field`: degrees anticlockwise, 0 to 180. `ridge_period_map`: pixels. Both are 0 outside the mask.
    - `minutiae`: (N, 5) of x, y, angle in degrees, type (0 unknown, 1 ending, 2 bifurcation) and visible. It comes
      with `minutia_ids`, which are the same in every impression of a finger.
    - `singular_points`: (N, 3) of x, y and type (1 core, 2 delta).
    - `further_prints`: a dict of `type`, `finger`, `mask`, `minutiae` and `minutia_ids` for each other print.
    - `correspondence_map`: (2, H, W), the x and y in the mate of each pixel, and NaN outside the mask.
    - `warp`: a `Warp` from the finger to the stored image.

    `filters` maps a column to a value, a list of values, or a (low, high) range. With `mated_pairs`, only rows with a
    mate are kept, and an item's `mate` is the mate's item.

    >>> manifest = rl.generate("set", fingers=1, styles="glass + black powder", method="simulation")
    >>> item = rl.PrintDataset("set", targets=["mask", "orientation_field"], mated_pairs=True)[0]
    >>> item["kind"], item["mate"]["kind"], tuple(item["orientation_field"].shape)
    ('latent', 'rolled', (1, 512, 512))
    """

    def __init__(
        self,
        path: str | Path,
        *,
        targets: str | Iterable[str] = LABEL_TARGETS,
        filters: Mapping[str, Any] | None = None,
        mated_pairs: bool = False,
        output_ppi: int = PPI,
    ) -> None:
        self.targets, self.mated_pairs, self.output_ppi = (
            parse_targets(targets),
            mated_pairs,
            check_output_ppi(output_ppi),
        )
        self._all_rows = self.manifest = read_manifest(path, ["mate"] * mated_pairs)
        self._is_generated = is_output_directory(Path(self.manifest.attrs["directory"]))
        for column, expected in (filters or {}).items():
            self.manifest = self.manifest[_flag_matching_rows(self.manifest, column, expected, Path(path))]
        if mated_pairs:
            self.manifest = self.manifest[self.manifest["mate"] != ""]
        if self.manifest.empty:
            raise RidgelabError(f"{path}: no row is left by {filters=} and {mated_pairs=}")
        # One array is quicker to index than a table.
        self._cells, self._indices = (
            self._all_rows.to_numpy(object),
            self._all_rows.index.get_indexer(self.manifest.index),
        )
        self._columns = self._all_rows.columns.tolist()
        self._index_by_image = {image: index for index, image in enumerate(self._all_rows["image"])}
        self.manifest = self.manifest.reset_index(drop=True)

    def __len__(self) -> int:
        return len(self.manifest)

    def __getitem__(self, index: int) -> dict[str, Any]:
        files = self._open_row(self._indices[index])
        item = self._read_item(files)
        return item | {"mate": self._read_item(files.mate)} if self.mated_pairs and files.mate else item

    @staticmethod
    def collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """A `DataLoader`'s `collate_fn`: stacks the maps, padded on the right and below, and lists the rest."""
        return collate_items(items)

    def _open_row(self, index: int, *, needs_mate: bool = True) -> RowTargets:
        row, mate = dict(zip(self._columns, self._cells[index], strict=True)), None
        if needs_mate and row.get("mate") in self._index_by_image:
            mate = self._open_row(self._index_by_image[row["mate"]], needs_mate=False)
        elif needs_mate and row.get("mate"):  # a file that has no row
            mate = RowTargets(dict.fromkeys(row, "") | {"image": row["mate"]}, self.output_ppi)
        return RowTargets(row, self.output_ppi, self._is_generated, mate)

    def _read_item(self, files: RowTargets) -> dict[str, Any]:
        return {name: text for name, text in files.row.items() if name not in PATH_COLUMNS} | files.read_targets(
            self.targets
        )


def _flag_matching_rows(manifest: pd.DataFrame, column: str, expected: Any, path: Path) -> pd.Series:
    if column not in manifest:
        raise create_unknown_name_error("column", column, manifest.columns)
    cells = manifest[column]
    values = list(expected) if isinstance(expected, list | tuple | set | frozenset | range) else [expected]
    if not all(pd.api.types.is_number(value) and not pd.api.types.is_bool(value) for value in values):
        return cells.str.casefold().isin([str(value).casefold() for value in values])
    numbers = read_numbers(cells, path)
    return numbers.between(*expected) if isinstance(expected, tuple) and len(expected) == 2 else numbers.isin(values)
