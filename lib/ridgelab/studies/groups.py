"""A study's results by any column of the manifest, such as a factor."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ridgelab.core.errors import create_unknown_name_error
from ridgelab.studies.dataset import UNSTATED, select_mated_rows
from ridgelab.studies.result import Part, Plot, Table
from ridgelab.studies.statistics import estimate_means

MAX_LEVEL_COUNT, INTERVAL_COUNT = 11, 5  # a column with more distinct numbers is divided into equal-count intervals


def label_groups(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """For each row with a mate, its group in each of `columns`, as ordered categories."""
    for column in columns:
        if column.casefold() not in rows:
            raise create_unknown_name_error("group_by column", column, rows.columns)
    probes = select_mated_rows(rows)
    return pd.DataFrame({name: _categorize_cells(probes[name]) for name in map(str.casefold, columns)}, probes.index)


def tabulate_groups(probes: pd.DataFrame, groups: pd.DataFrame, measures: Sequence[str], unit: str) -> Iterator[Part]:
    for column in groups:
        keys = list(dict.fromkeys(["prints", column]))
        means = estimate_means(probes.assign(**{column: groups[column]}), measures, keys).astype({column: str})
        name = "by_" + "".join(character if character.isalnum() else "_" for character in column)
        yield (table := Table(name, means, f"By {column}: {unit}.", unit=unit))
        yield Plot(name, table.create_figure, f"By {column}.")


def _categorize_cells(cells: pd.Series) -> pd.Series:
    cells = cells.astype(str).replace("", UNSTATED)
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.isna().all() or (numbers.isna() & (cells != UNSTATED)).any():
        return cells.astype("category")
    if numbers.nunique() > MAX_LEVEL_COUNT:
        # The mode may fill several quantiles, as 0 does for a rare effect.
        edges = numbers.quantile([index / INTERVAL_COUNT for index in range(INTERVAL_COUNT + 1)]).unique()
        edges = edges if len(edges) > 2 else [edges[0], numbers[numbers > edges[0]].min() - 1e-9, edges[-1]]
        intervals = numbers.groupby(pd.cut(numbers, edges, include_lowest=True), observed=True)
        low, high = intervals.transform("min"), intervals.transform("max")
        cells = (low.map("{:g}".format) + " to " + high.map("{:g}".format)).where(numbers.notna(), UNSTATED)
    return cells.astype(pd.CategoricalDtype(cells[numbers.sort_values().index].unique(), ordered=True))
