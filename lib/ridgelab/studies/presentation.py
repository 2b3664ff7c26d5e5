"""Formatting a study's tables as text and HTML, for notebooks and the report."""

from functools import cache
from typing import Any

import jinja2
import pandas as pd

from ridgelab.studies.statistics import SUFFIXES, list_estimates

TITLES = {
    "tmr": "true matches, %",
    "fmr": "false matches, %",
    "at_fmr": "ours are at false matches, %",
    "paper_tmr": "paper: mean of 14 styles at 0.01% false matches",
    **{f"paper_{name}": f"paper: {name} at 0.01% false matches" for name in ("real", "synthetic", "hybrid")},
    "rank_1": "found at rank 1, %",
    "rank_20": "found by rank 20, %",
    "fpir": "false positives",
    "fnir": "missed mates, %",
    "removal": "removal, %",
    "addition": "addition, %",
    "removal_tight": "removal ±4.5, %",
    "addition_tight": "addition ±4.5, %",
    "expected": "expected minutiae",
    "error_rate": "IoU under 0.8, %",
    "paper_error_rate": "paper: IoU under 0.8, %",
    "iou": "mean IoU",
    "ridge_map_iou": "IoU of the bare ridge map",
    "visible_found": "labelled visible and found, % of visible",
    "found_visible": "found and labelled visible, % of found true",
    "false_in_clear": "false, % of those found in clear areas",
    "nfiq2": "NFIQ 2",
    "nfiq2_mean": "mean NFIQ 2",
    "clear_area": "clear area, mm²",
    "auc": "AUC",
    "genuine": "mean genuine score",
    "distance": "distance from the bank's style",
}
# Other floats have one decimal. A threshold and a user's score can be on any scale.
NUMBER_FORMATS = dict.fromkeys(["iou", "ridge_map_iou", "auc"], ".2f") | dict.fromkeys(["fmr", "at_fmr"], ".3g")
NUMBER_FORMATS |= dict.fromkeys(["threshold", "user_score"], ".4g") | dict.fromkeys(["fingers", "gallery_size"], ".0f")


def get_title(column: str) -> str:
    return TITLES.get(column, column.replace("paper_", "paper: ").replace("_", " "))


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, with each estimate's four columns as one: `mean (low–high; n=…)`."""
    estimates = list_estimates(table)
    merged_columns = {name + suffix for name in estimates for suffix in SUFFIXES[1:]}
    columns = {}
    for name in (name for name in table if name not in merged_columns):
        if name in estimates:
            rows = table[[name + suffix for suffix in SUFFIXES]].to_numpy(float)
            columns[get_title(name)] = [_format_estimate(name, *row) for row in rows]
        else:
            columns[get_title(name)] = [_format_cell(name, value) for value in table[name]]
    return pd.DataFrame(columns)


def render_template(name: str, **context: Any) -> str:
    """HTML in which users' text is escaped."""
    return _load_templates().get_template(name).render(**context)


@cache
def _load_templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("ridgelab.studies")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _format_estimate(name: str, mean: float, low: float, high: float, count: float) -> str:
    if pd.isna(mean):
        return "–"
    interval = "no interval" if pd.isna(low) else f"{_format_cell(name, low)}–{_format_cell(name, high)}"
    return f"{_format_cell(name, mean)} ({interval}; n={count:,.0f})"


def _format_cell(name: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return str(value)
    return format(value, ".4g" if name.startswith("paper_") else NUMBER_FORMATS.get(name, ".1f"))
