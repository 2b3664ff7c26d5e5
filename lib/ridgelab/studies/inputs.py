"""Loading a study's data sets: directories, manifests and DataFrames."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ridgelab.core.errors import RidgelabError
from ridgelab.formats.hashing import hash_table
from ridgelab.formats.image_listing import resolve_path
from ridgelab.formats.manifest import read_manifest
from ridgelab.formats.manifest_columns import PATH_COLUMNS
from ridgelab.formats.parts import split_part
from ridgelab.formats.tables import format_csv
from ridgelab.studies.dataset import load_dataset, select_mated_rows

type DatasetSource = str | os.PathLike[str] | pd.DataFrame
type DatasetSources = DatasetSource | Sequence[DatasetSource]
MAX_NAMED_IMAGES = 20


@dataclass(frozen=True, eq=False)
class StudyData:
    """`rows` is the table of `load_dataset`. `names` and `hashes` have an element for each source."""

    rows: pd.DataFrame
    names: list[str]
    hashes: list[str]
    notes: list[str]
    unreadable_images: set[str]  # by name and by path, as a table of scores or markup may have either


def load_study_data(
    dataset: DatasetSources, root_directory: Path = Path(), gallery: DatasetSources | None = None
) -> StudyData:
    """Paths in a DataFrame are relative to `root_directory`. `gallery` adds exemplars, and no name or hash."""
    sources, gallery_sources = (
        [] if value is None else [value] if isinstance(value, str | os.PathLike | pd.DataFrame) else list(value)
        for value in (dataset, gallery)
    )
    if not sources:
        raise RidgelabError("dataset is an empty list; pass a directory, a manifest or a DataFrame")
    with TemporaryDirectory() as directory:
        names: dict[str, str] = {}
        image_names: dict[str, str] = {}
        paths, gallery_paths = list[Path](), list[Path]()
        for number, source in enumerate(sources + gallery_sources, start=1):
            if isinstance(source, pd.DataFrame):  # as a file, so that it passes the one reader's validation
                path = Path(directory, f"{number}.csv")
                names[str(path)] = "DataFrame" if len(sources + gallery_sources) == 1 else f"DataFrame {number}"
                image_names |= _write_manifest(source, path, root_directory.absolute())
            else:
                names[str(path := Path(source))] = str(source)
            (paths if number <= len(sources) else gallery_paths).append(path)
        try:
            paths = list(dict.fromkeys(paths))
            rows = load_dataset(*paths, gallery_paths=gallery_paths)
            manifests = [read_manifest(path) for path in paths]
        except RidgelabError as error:
            message = str(error)
            for path_text, name in names.items():
                message = message.replace(path_text, name)
            raise RidgelabError(message) from None
    errors = rows.attrs.pop("unreadable")
    unreadable = {error.partition(": ")[0] for error in errors}
    unreadable.update(*(table["image"][table["name"].isin(unreadable)] for table in manifests))
    unreadable |= {image_names.get(image, image) for image in unreadable}
    rows = rows.assign(
        name=[image_names.get(image, name) for image, name in rows["name"].items()],
        source=rows["source"].replace(names),
    )
    hashes = [hash_manifest(table) for table in manifests]
    return StudyData(
        rows, [names[str(path)] for path in paths], hashes, _describe_unreadable_images(errors), unreadable
    )


def hash_manifest(manifest: pd.DataFrame) -> str:
    """A hash of the cells and the files' content, which does not depend on where the data set is."""
    return hash_table(manifest.drop(columns="name"), PATH_COLUMNS)


def select_impressions(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a mate; all rows, in a data set that names no mates."""
    impressions = select_mated_rows(rows)
    return impressions if len(impressions) else rows


def select_headline_rows(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """`table` without real prints, which say nothing of a generator, unless all impressions in `rows` are real."""
    return table if (select_impressions(rows)["protocol"] == "real").all() else table[table["protocol"] != "real"]


def describe_headline_rows(rows: pd.DataFrame) -> list[str]:
    impressions = select_impressions(rows)
    real_count = len(impressions) - len(select_headline_rows(impressions, rows))
    note = (
        f"{real_count} of {len(impressions)} impressions are real prints. They are left out of the headline figures, "
        "and tables show them only under their own protocol."
    )
    return [note] if real_count else []


def _write_manifest(table: pd.DataFrame, path: Path, root_directory: Path) -> dict[str, str]:
    """Write `table` with absolute paths, and return the name of each image."""
    table = table.rename(columns=lambda name: str(name).casefold())
    absolute_paths = {
        column: [
            "" if pd.isna(cell) or cell == "" else os.path.normpath(root_directory / Path(str(cell)).expanduser())
            for cell in table[column]
        ]
        for column in table.columns.intersection(PATH_COLUMNS)
    }
    path.write_text(format_csv(table.assign(**absolute_paths)), "utf-8", "surrogateescape")
    if "image" not in table:
        return {}
    images = absolute_paths["image"]
    if images and not any(split_part(resolve_path(Path(), image))[0].exists() for image in images):
        raise RidgelabError(
            f"DataFrame: no image exists, such as {images[0]}; set root_directory to the directory that its paths are "
            "relative to"
        )
    return dict(zip(images, map(str, table.get("name", table["image"])), strict=True))


def _describe_unreadable_images(errors: Sequence[str]) -> list[str]:
    notes = [f"Left out as unreadable: {error}" for error in errors[:MAX_NAMED_IMAGES]]
    if len(errors) > MAX_NAMED_IMAGES:
        notes.append(f"In all, {len(errors)} images are left out as unreadable.")
    return notes
