"""Validating and normalizing the columns of a manifest file."""

import re
from pathlib import Path

import pandas as pd

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.formats.resolution import MAX_PPI, MIN_PPI
from ridgelab.formats.tables import read_numbers

PATH_COLUMNS = (
    *("image", "mate", "mask", "guidance", "warp", "overlap_mask", "clarity", "minutiae", "level3_features"),
    *("singular_points", "further_prints", "further_masks", "dirt_mask", "ridge_map", "orientation_field"),
    *("ridge_period_map", "ridge_skeleton", "correspondence_map"),
)
# Each column's values, and the synonyms of each value.
VOCABULARY: dict[str, dict[str, tuple[str, ...]]] = {
    "kind": {"rolled": ("roll",), "plain": ("slap", "flat"), "latent": ()},
    "origin": {"real": (), "synthetic": ()},
    "identity": {"real": (), "synthetic": ()},
    "polarity": {"dark": (), "light": ()},  # of the ridges
    "finger_known": {"true": ("1", "yes"), "false": ("0", "no")},
}
LOWERCASE_COLUMNS = (*VOCABULARY, "quality", "split", "convention")
NAME_COLUMNS = ("finger", "style", "surface", "technique")  # rows are grouped by equal text in these
UNKNOWN = "unknown"


def normalize_columns(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return `table` with canonical column names and values, or raise an error that names the row of `path`."""
    table = table.rename(columns=lambda name: name.replace(" ", "_"))
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise RidgelabError(f"{path}: two columns are called {repeated[0]!r}")
    for column in table.columns.intersection(PATH_COLUMNS):
        table[column] = table[column].str.replace("\\", "/")
    for column in table.columns.intersection(LOWERCASE_COLUMNS):
        table[column] = table[column].str.lower()
    for column in table.columns.intersection(NAME_COLUMNS):
        table[column] = table[column].str.normalize("NFC")
    if len(blank := table.index[table["image"] == ""]):
        raise RidgelabError(f"{path}: row {blank[0] + 1} names no image")
    for column in table.columns.intersection(list(VOCABULARY)):
        table[column] = _normalize_vocabulary(table[column], VOCABULARY[column], path)
    if "surface" in table or "technique" in table:
        table["style"] = [row.get("style") or _join_style(row) for row in table.to_dict("records")]
    return table.assign(ppi=_read_ppi_columns(table, path)).drop(columns="dpi", errors="ignore")


def _normalize_vocabulary(cells: pd.Series, values: dict[str, tuple[str, ...]], path: Path) -> pd.Series:
    canonical = {"": ""} | {word: value for value, synonyms in values.items() for word in (value, *synonyms)}
    if len(invalid := cells[~cells.isin(canonical)]):
        raise RidgelabError(
            f"{path}: row {invalid.index[0] + 1}: {create_unknown_name_error(str(cells.name), invalid.iloc[0], values)}"
        )
    return cells.map(canonical)


def _join_style(row: dict[str, str]) -> str:
    """Return "surface + technique" as a bank spells it, where "+" and ";" only ever separate names."""
    parts = [" ".join(re.sub(r"[+;]", " and ", row.get(column, "")).split()) for column in ("surface", "technique")]
    return " + ".join(part or UNKNOWN for part in parts) if any(parts) else ""


def _read_ppi_columns(table: pd.DataFrame, path: Path) -> list[str]:
    ppi, dpi = (_read_ppi_column(table, column, path) for column in ("ppi", "dpi"))
    if len(conflicts := table.index[(ppi - dpi).abs() > 0]):
        index = conflicts[0]
        raise RidgelabError(f"{path}: row {index + 1} has ppi {ppi[index]:g} but dpi {dpi[index]:g}")
    return ["" if pd.isna(value) else f"{value:g}" for value in ppi.fillna(dpi)]


def _read_ppi_column(table: pd.DataFrame, column: str, path: Path) -> pd.Series:
    if column not in table:
        return pd.Series(index=table.index, dtype=float)
    cells = table[column].str.replace(r"(?i)(?<=\d)(\s*[dp]pi$|\s(?=\d{3}\b))", "", regex=True)  # 1 000 dpi
    values = read_numbers(cells, path)
    if len(invalid := cells[(values < MIN_PPI) | (values > MAX_PPI)]):
        hint = "; write it without a thousands separator" if re.fullmatch(r"\d+[.,]\d{3}", invalid.iloc[0]) else ""
        raise RidgelabError(
            f"{path}: row {invalid.index[0] + 1}: {column} {invalid.iloc[0]!r} is outside {MIN_PPI} to {MAX_PPI}{hint}"
        )
    return values
