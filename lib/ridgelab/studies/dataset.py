"""Loading manifests into the one table that the studies use, and selecting and mapping its rows."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ridgelab.analysis.reading import read_row
from ridgelab.core.errors import RidgelabError
from ridgelab.core.files import hash_file
from ridgelab.core.parallel import run_jobs
from ridgelab.core.progress import track_progress
from ridgelab.formats.fingers import assign_fingers
from ridgelab.formats.images import read_map
from ridgelab.formats.manifest import read_manifest, report_skipped_inputs
from ridgelab.formats.manifest_columns import PATH_COLUMNS
from ridgelab.formats.parts import split_part

UNSTATED = "unstated"
PROTOCOLS = {("real", "real"): "real", ("synthetic", "synthetic"): "synthetic", ("synthetic", "real"): "hybrid"}
# Columns that describe an image's content, and so hold for every copy of it.
CONTENT_COLUMNS = ["kind", "origin", "identity", "style", "style_origin", "surface", "technique", "quality"]
COLUMNS = [*PATH_COLUMNS, *CONTENT_COLUMNS, "name", "finger", "finger_known", "source"]
COLUMNS += ["ppi", "polarity", "convention"]
# The columns that are copied into every table of per-image results.
LABELS = ["name", "finger", "style", "style_origin", "prints", "protocol", "quality"]
BY_STYLE = ["prints", "style", "style_origin"]  # so that every table labels a simulated style
Row = dict[str, Any]


def load_dataset(*paths: Path, gallery_paths: Sequence[Path] = ()) -> pd.DataFrame:
    """Return one row per readable image, indexed by its path, with the manifests' columns and all of `COLUMNS`.

    An absent cell is "". `source` is the data set, and the manifest's column of that name becomes `copied_from`.
    Added are `protocol`, `latent` and `prints` ("latent" or "sensor"). `finger` is never empty, and `finger_known` is
    a bool. An image that is in several data sets has one row, and only such an image makes them share a finger.
    `attrs["unreadable"]` holds "name: cause" for each image left out.

    Of `gallery_paths`, only the exemplars are loaded. They may be many, so they are not decoded, and only an identical
    file makes one the same image as another.
    """
    # Every manifest is validated before any image is read.
    tables = [assign_fingers(read_manifest(path), path).drop(columns="stem") for path in (*paths, *gallery_paths)]
    unreadable = [error for table in tables for error in table.attrs["unreadable"]]
    columns = list(dict.fromkeys([*COLUMNS, *(column for table in tables for column in table)]))
    readable_tables, gallery_tables, digests = [], [], []
    for number, (path, table) in enumerate(zip((*paths, *gallery_paths), tables, strict=True), start=1):
        table = table.reindex(columns=columns, fill_value="")
        table = table.assign(copied_from=table["source"], source=str(path))
        table = table.assign(finger=f"{number}: " + table["finger"]) if len(tables) > 1 else table
        if number > len(paths):
            gallery_tables.append(table[(table["mate"] == "") & (table["kind"] != "latent")])
            continue
        table, table_digests, errors = _drop_unreadable(table)
        readable_tables.append(table)
        digests += table_digests
        unreadable += errors
    rows = pd.concat(readable_tables, keys=range(len(paths)))
    if len(paths) > 1:
        rows = _merge_duplicates(rows, digests)
    if gallery_tables:
        rows = _append_gallery(rows, pd.concat(gallery_tables))
    rows = _add_derived_columns(rows.set_index("image", drop=False).rename_axis(None))
    rows.attrs = {"unreadable": tuple(unreadable)}
    return rows


def match_style_spelling(styles: pd.Series, preferred_spellings: Iterable[str] = ()) -> pd.Series:
    """Give styles that differ only in case or spacing one spelling: a preferred one, or else the first."""
    spellings: dict[str, str] = {}
    keys = {style: "".join(style.casefold().split()) for style in [*preferred_spellings, *styles.unique()]}
    return styles.map({style: spellings.setdefault(key, style) for style, key in keys.items()})


def select_mated_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["mate"] != ""]


def select_exemplars(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.index.isin(rows["mate"])]


def summarize_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The number of images, fingers and styles, by role, protocol, kind and style origin."""
    role = np.where(rows["mate"] != "", "impression", np.where(rows.index.isin(rows["mate"]), "exemplar", "no mate"))
    rows = rows.assign(role=role, kind=rows["kind"].replace("", UNSTATED))
    groups = rows.groupby(["role", "protocol", "kind", "style_origin"])
    return groups.agg(images=("name", "size"), fingers=("finger", "nunique"), styles=("style", "nunique")).reset_index()


def map_rows[Result](function: Callable[[Row], Result], rows: pd.DataFrame, description: str) -> list[Result]:
    """Apply `function` to each row, on all cores or on the cluster, with a progress bar."""
    results = run_jobs(partial(function, row) for row in rows.to_dict("records"))
    return list(track_progress(results, description, len(rows), unit="image", leave=False))


def tabulate_results(rows: pd.DataFrame, results: list[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Each row's `LABELS` and the `columns` of its result, with NaN for a missing key."""
    return rows[LABELS].join(pd.DataFrame(results, index=rows.index, columns=list(columns)))


def shuffle_rows(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=seed % 2**32)  # pandas takes only 32-bit seeds


def sample_rows(rows: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    return rows if len(rows) <= count else shuffle_rows(rows, seed)[:count]


def sample_impressions(rows: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """All the exemplars, with at most `count` of the impressions."""
    return rows[rows.index.isin([*rows["mate"], *sample_rows(select_mated_rows(rows), count, seed).index])]


def label_connected_components(node_count: int, first: Iterable[int], second: Iterable[int]) -> np.ndarray:
    """The component index of each node, in the undirected graph with edges (first[i], second[i])."""
    edges = np.fromiter(first, int), np.fromiter(second, int)
    return connected_components(coo_array((np.ones(len(edges[0])), edges), (node_count, node_count)), directed=False)[1]


def _drop_unreadable(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the rows whose image and mate are readable, their pixel hashes, and "name: cause" for the others."""
    results = map_rows(_hash_pixels, rows[["image", "ppi", "polarity"]], "Checking images")
    causes = {
        image: str(result).removeprefix(f"{image}: ")
        for image, result in zip(rows["image"], results, strict=True)
        if isinstance(result, RidgelabError)
    }
    names = dict(zip(rows["image"], rows["name"], strict=True))
    for image, mate in rows.loc[rows["mate"].isin(causes), ["image", "mate"]].to_numpy():
        causes.setdefault(image, f"its mate {names[mate]} is unreadable")
    report_skipped_inputs([RidgelabError(f"{image}: {cause}") for image, cause in causes.items()], len(rows))
    digests = [str(result) for image, result in zip(rows["image"], results, strict=True) if image not in causes]
    return rows[~rows["image"].isin(causes)], digests, [f"{names[image]}: {cause}" for image, cause in causes.items()]


def _hash_pixels(row: Row) -> str | RidgelabError:
    """Hash the print as it is read, so that a file and the copy that `generate` makes of it are equal."""
    try:
        image = read_row(row).image
    except RidgelabError as error:
        return error
    if image.min() == image.max():  # blank images are equal without showing one finger
        return row["image"]
    return f"{image.shape}{hashlib.sha256(image.tobytes()).hexdigest()}"


def _merge_duplicates(rows: pd.DataFrame, digests: list[str]) -> pd.DataFrame:
    """Keep one row for an image that is in several data sets. The first index level of `rows` is the data set."""
    dataset_indices = pd.Series(rows.index.get_level_values(0))
    rows = rows.reset_index(drop=True)
    # Equal images within one data set stay apart: the n-th of them pairs with the n-th in another data set.
    keys = pd.Series(digests).groupby(rows["image"]).transform("first")
    keys += "#" + keys.groupby([keys, dataset_indices]).cumcount().astype(str)
    keys = keys.groupby(rows["image"]).transform("first")

    is_warp_target = rows["image"].isin(rows["mate"][rows["warp"] != ""])
    priorities = pd.DataFrame(
        {
            "is_warp_target": is_warp_target,
            "is_exemplar": rows["image"].isin(rows["mate"]),
            "file_count": (rows[list(PATH_COLUMNS)] != "").sum(axis=1),
            "is_original": rows["copied_from"] == "",
        }
    )
    order = priorities.sort_values(list(priorities), ascending=False, kind="stable").index
    kept_indices = order.to_series().groupby(keys).transform("first").sort_index()

    finger_indices, fingers = pd.factorize(rows["finger"])
    groups = label_connected_components(len(fingers), finger_indices, finger_indices[kept_indices])[finger_indices]
    rows["finger"] = rows["finger"].groupby(groups).transform("first")
    stated = rows[CONTENT_COLUMNS].mask(rows[CONTENT_COLUMNS] == "")
    rows[CONTENT_COLUMNS] = stated.fillna(stated.groupby(keys).transform("first")).fillna("")

    # A warp is in the stored pixels of its mate, so a copy at another resolution cannot replace that mate.
    for index in rows.index[is_warp_target & (kept_indices != rows.index)]:
        if read_map(rows["image"][index]).shape != read_map(rows["image"][kept_indices[index]]).shape:
            kept_indices[index] = index
    kept_images = dict(zip(rows["image"], rows["image"][kept_indices], strict=True))
    rows["mate"] = rows["mate"].map(kept_images | {"": ""})
    return rows[kept_indices == rows.index].drop_duplicates("image")


def _append_gallery(rows: pd.DataFrame, gallery: pd.DataFrame) -> pd.DataFrame:
    """Without the files that `rows` or an earlier row already has, which would be their own finger's impostors."""
    combined = pd.concat([rows, gallery], ignore_index=True)
    is_repeated = pd.Series([_identify_file(image) for image in combined["image"]]).duplicated()
    return combined[~is_repeated | (combined.index < len(rows))]


def _identify_file(image: str) -> str:
    path, part_number = split_part(image)
    try:
        return f"{hash_file(path)}#{part_number}"
    except OSError:  # it is reported when it is enrolled
        return image


def _add_derived_columns(rows: pd.DataFrame) -> pd.DataFrame:
    identity = rows["identity"].mask(rows["origin"] == "real", "real")
    rows["protocol"] = [PROTOCOLS.get(pair, UNSTATED) for pair in zip(rows["origin"], identity, strict=True)]
    # An impression of unstated kind is a latent: the latent settings work on sensor prints, but not the reverse.
    rows["latent"] = (rows["kind"] == "latent") | ((rows["kind"] == "") & (rows["mate"] != ""))
    rows["prints"] = np.where(rows["latent"], "latent", "sensor")
    rows["style"] = match_style_spelling(rows["style"], rows["style"][rows["origin"] == "synthetic"].unique())
    text_columns = ["style", "style_origin", "quality"]
    rows[text_columns] = rows[text_columns].replace("", UNSTATED)
    return rows
