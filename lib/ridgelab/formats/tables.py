"""The one reader of CSV and .xlsx tables, and the one writer of CSV."""

import csv
import io
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ridgelab.core.errors import RidgelabError
from ridgelab.formats.workbooks import read_worksheets

MAX_BYTES = 512 * 2**20
MAX_HEADER_LINE = 20  # lines of title or notes that may stand above the header
# A spreadsheet evaluates a cell that starts with one of these, so it is escaped with an apostrophe.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_LINE = re.compile(r".*\n|.+")  # `str.splitlines` splits at more characters, and `StringIO` takes four bytes for each
_NEGATIVE = re.compile(r"-\d*\.?\d+(e[+-]?\d+)?")


def read_text(path: Path) -> str:
    """A user's UTF-8 file, with or without a byte-order mark."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RidgelabError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise RidgelabError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RidgelabError(f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8')") from error


def read_table(path: str | Path, required: Iterable[str] = ()) -> pd.DataFrame:
    """Every cell as text, "" where empty, under lower-case column names. Rows are numbered from 0."""
    path, required = Path(path), list(required)
    texts = read_worksheets(path, MAX_BYTES) if path.suffix.lower() == ".xlsx" else [read_text(path)]
    lines, start, delimiter = _find_header([_LINE.findall(text) for text in texts], required)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [
            (start + reader.line_num, [sys.intern(_unescape_formula(cell.strip())) for cell in row]) for row in reader
        ]
    except csv.Error as error:
        raise RidgelabError(
            f"{path}: line {start + reader.line_num}: a quote is open or misplaced ({error})"
        ) from error
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not rows:
        raise RidgelabError(f"{path}: the file is empty")
    header = [name.casefold() for name in rows[0][1]]
    column_indices = {name: index for index, name in enumerate(header) if name}
    if repeated := [name for name in column_indices if header.count(name) > 1]:
        raise RidgelabError(f"{path}: two columns are called {repeated[0]!r}")
    for line, cells in rows[1:]:
        if any(cells[len(header) :]):
            raise RidgelabError(f"{path}: line {line} has {len(cells)} cells, but the header has {len(header)}")
        cells.extend([""] * (len(header) - len(cells)))
    body = [[cells[index] for index in column_indices.values()] for _, cells in rows[1:] if cells != rows[0][1]]
    table = pd.DataFrame(body, columns=list(column_indices), dtype=str)
    require_columns(table, required, path)
    return table


def require_columns(table: pd.DataFrame, required: Iterable[str], path: Path) -> None:
    if missing := [repr(name) for name in required if name not in table]:
        actual_columns = ", ".join(repr(name[:30]) for name in table.columns[:20])
        raise RidgelabError(f"{path}: needs the column {' and '.join(missing)}; it has {actual_columns}")


def read_numbers(cells: pd.Series, path: str | Path) -> pd.Series:
    """A text column as floats, with a decimal point or comma; NaN where empty."""
    with_comma = cells[cells.str.contains(",", regex=False)]
    if len(with_comma) and with_comma.str.fullmatch(r"-?[1-9]\d?,\d{3}").all():
        raise RidgelabError(
            f"{path}: row {with_comma.index[0] + 1}: {cells.name} {with_comma.iloc[0]!r} may hold thousands or "
            "decimals; write it without the comma"
        )
    numbers = pd.to_numeric(cells.str.replace(",", ".").str.replace("−", "-"), errors="coerce").astype(float)
    if len(invalid := cells[~np.isfinite(numbers) & (cells != "")]):
        raise RidgelabError(f"{path}: row {invalid.index[0] + 1}: {cells.name} {invalid.iloc[0]!r} is not a number")
    return numbers


def format_csv(frame: pd.DataFrame) -> str:
    """The table as CSV in which no cell is a spreadsheet formula. `read_table` removes the escapes."""
    escaped = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and (cells := frame.iloc[:, index].tolist()) != (
            escaped_cells := list(map(_escape_formula, cells))
        ):
            escaped.isetitem(index, np.array(escaped_cells, object))
    return escaped.to_csv(index=False, header=[_escape_formula(name) for name in frame], lineterminator="\n")


def format_csv_line(cells: Iterable[object]) -> str:
    """One line of `format_csv`, for a table that is kept as text."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerow(_escape_formula(str(cell)) for cell in cells)
    return stream.getvalue()


def _find_header(sheets: list[list[str]], required: list[str]) -> tuple[list[str], int, str]:
    """The lines of the first sheet that names the most required columns, its header's index and its delimiter."""

    def score_header(candidate: tuple[int, int, str]) -> tuple[int, bool, int, int, int]:
        sheet_index, start, delimiter = candidate
        names = {cell.strip('" \n\xa0').casefold() for cell in sheets[sheet_index][start].split(delimiter)} - {""}
        return len(names.intersection(required)), bool(names), -sheet_index, -start, len(names)

    candidates = (
        (sheet_index, start, delimiter)
        for sheet_index, lines in enumerate(sheets)
        for start, line in enumerate(lines[:MAX_HEADER_LINE])
        if not line.startswith("sep=")
        for delimiter in ",;\t|"
    )
    sheet_index, start, delimiter = max(candidates, key=score_header, default=(0, 0, ","))
    return sheets[sheet_index], start, delimiter


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
