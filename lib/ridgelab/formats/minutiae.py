"""Reading a minutiae file of any supported format as one table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ridgelab.core.errors import RidgelabError, add_path_to_errors, create_unknown_name_error
from ridgelab.formats import ansi_nist, efs, fmr, xyt
from ridgelab.formats.fmr import TYPES
from ridgelab.formats.parts import check_file_size, choose_part, split_part
from ridgelab.formats.tables import read_numbers, read_table, read_text

MAX_RADIANS = 6.3  # 2π, rounded up
MIN_DISTINCT_ANGLE_COUNT = 6  # this many angles in degrees are hardly ever all under MAX_RADIANS
_BOOLEAN_VALUES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_minutiae(
    path: str | Path,
    *,
    ppi: float | tuple[float, float] | None = None,
    height: int | None = None,
    convention: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, ISO 19794-2, INCITS 378, NBIS .xyt or ANSI/NIST Type-9 minutiae file.

    Args:
        path: The file. `record.iso#2` selects the second finger view or Type-9 record.
        ppi: The resolution, one number or (x, y), to which a format that states its units is converted.
        height: The image's height in pixels, for an .xyt file in the "nist" convention.
        convention: "nist" or "m1", for an .xyt file whose angles do not determine it.

    Returns:
        The columns `x` and `y` (pixels of the stored image, from its top left), `angle` (degrees anticlockwise from
        the x axis) and `type` ("ending", "bifurcation" or "unknown"), and any others that the file holds.

    Raises:
        RidgelabError: If the file is missing, damaged or ambiguous.
    """
    file, part_number = split_part(path)
    xy_ppi = ppi if ppi is None or isinstance(ppi, tuple) else (ppi, ppi)
    with add_path_to_errors(path):
        with file.open("rb") as stream:
            signature = stream.read(16)
        if signature.startswith(fmr.MAGIC):
            return choose_part(
                fmr.decode_record(check_file_size(file).read_bytes(), xy_ppi), part_number, "finger views"
            )
        if ansi_nist.START_PATTERN.match(signature):
            records = ansi_nist.read_records(check_file_size(file).read_bytes())
            markup = choose_part([record for record in records if record.type == 9], part_number, "Type-9 records")
            return efs.decode_markup(markup, records, xy_ppi)
        return xyt.decode_xyt(read_text(file), height, convention) if file.suffix.lower() == ".xyt" else _read_csv(file)


def read_point_table(path: Path, columns: Sequence[str], point_name: str, types: Sequence[str]) -> pd.DataFrame:
    """A table of points that have a value in each of `columns`, and one of `types` or else "unknown"."""
    table = read_table(path, columns)
    for column in table.columns.intersection(["x", "y", "angle", "clarity", "quality"]):
        has_decimal_comma = column not in ("x", "y")  # never in the thousands, so a comma is a decimal mark
        table[column] = read_numbers(table[column].str.replace(",", ".") if has_decimal_comma else table[column], path)
    if len(incomplete_rows := table.index[table[list(columns)].isna().any(axis=1)]):
        raise RidgelabError(f"{path}: row {incomplete_rows[0] + 1} lacks {', '.join(columns[:-1])} or {columns[-1]}")
    table["type"] = table["type"].str.lower().replace("", "unknown") if "type" in table else "unknown"
    if unknown_types := set(table["type"]) - set(types):
        raise RidgelabError(f"{path}: {create_unknown_name_error(f'{point_name} type', min(unknown_types), types)}")
    return table


def _read_csv(path: Path) -> pd.DataFrame:
    table = read_point_table(path, ["x", "y", "angle"], "minutia", TYPES)
    if table["angle"].nunique() >= MIN_DISTINCT_ANGLE_COUNT and table["angle"].abs().max() <= MAX_RADIANS:
        raise RidgelabError(f"{path}: all {len(table)} angles lie within ±2π, so they are radians; give degrees")
    table["angle"] %= 360
    if "visible" in table:
        cells = table["visible"].str.lower()
        if len(invalid := cells[~cells.isin(list(_BOOLEAN_VALUES))]):
            row_number, cell = invalid.index[0] + 1, invalid.iloc[0]
            raise RidgelabError(f"{path}: row {row_number}: visible must be true or false, not {cell!r}")
        table["visible"] = cells.map(_BOOLEAN_VALUES).astype(bool)
    return table
