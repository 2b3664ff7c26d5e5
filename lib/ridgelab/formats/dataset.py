"""Writing a data set so that a stopped run resumes. A sample exists once the manifest lists it."""

import json
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ridgelab.core.errors import RidgelabError, add_path_to_errors
from ridgelab.core.files import PARTIAL_SUFFIX, write_atomically
from ridgelab.core.output_directory import OutputDirectory, OutputRecord, create_legacy_record, read_output_record
from ridgelab.core.versions import check_version
from ridgelab.formats.tables import format_csv_line, read_table

VERSION = 1
COMMAND = "generate"
DESCRIPTION_FILE, MANIFEST_FILE = "dataset.json", "manifest.csv"
# The column of each file of a sample, and its path template.
FILES = {
    "image": "images/{}.png",
    "mask": "masks/{}.png",
    "guidance": "guidance/{}.png",
    "warp": "warps/{}.json",
    "overlap_mask": "overlap_masks/{}.png",
    "clarity": "clarity/{}.png",
    "minutiae": "minutiae/{}.csv",
    "level3_features": "level3_features/{}.csv",
    "singular_points": "singular_points/{}.csv",
    "further_prints": "further_prints/{}.json",
    "further_masks": "further_masks/{}.png",
    "dirt_mask": "dirt_masks/{}.png",
    "orientation_field": "orientation_fields/{}.png",
    "ridge_period_map": "ridge_period_maps/{}.png",
    "ridge_skeleton": "ridge_skeletons/{}.png",
    "correspondence_map": "correspondence_maps/{}.png",
}
COLUMNS = [
    *("image", "finger", "kind", "origin", "identity", "mate", "style", "quality", "method", "reference", "ppi"),
    *("seed", "redraws", "mask", "guidance", "warp", "overlap_mask", "clarity", "minutiae"),
    *("pattern", "finger_known", "style_origin", "source", "redraw_limit_reached", "contact_seed"),
    *("subject_id", "finger_position", "pattern_subclass", "ridge_count", "contact_region", "level3_features"),
    *("split", "polarity", "ridge_map"),
]
COLUMNS += [column for column in FILES if column not in COLUMNS]
GROWING_PARAMETERS = ("fingers", "subject_count", "impressions")


def get_image_path(name: str) -> str:
    return FILES["image"].format(name)


def is_output_directory(directory: Path) -> bool:
    """Whether ridgelab generated the images in `directory`, so that they are no user's prints."""
    return (_read_description(directory) or read_output_record(directory)) is not None


def require_complete_dataset(directory: Path) -> None:
    """Refuse a generated data set whose run has not finished. Any other directory passes."""
    record = _read_dataset_record(directory)
    if record and not record.is_complete:
        raise RidgelabError(
            f"{directory}: this data set is incomplete; run the same generate command again to finish it, or copy "
            f"{MANIFEST_FILE} to another name to use the part that exists"
        )


def _read_description(directory: Path) -> dict[str, Any] | None:
    """dataset.json, of any version. None if it is absent, or another program's file of that name."""
    try:
        description = json.loads((directory / DESCRIPTION_FILE).read_bytes())
        return description if description.keys() >= {"version", "package"} else None
    except OSError, ValueError, AttributeError:
        return None


def _read_dataset_record(directory: Path) -> OutputRecord | None:
    """From dataset.json, which survives a copy that omits hidden files."""
    if (stored := _read_description(directory)) is None:
        return None
    with add_path_to_errors(directory / DESCRIPTION_FILE):
        check_version(stored["version"], VERSION)
    try:
        inputs = _flatten_description(stored)
        is_complete = stored["complete"] if "complete" in stored else _count_missing_images(directory, inputs) <= 0
    except KeyError, TypeError:
        return None
    record = create_legacy_record(directory, COMMAND, [DESCRIPTION_FILE], **inputs)
    return record.model_copy(update={"is_complete": is_complete})


def _count_missing_images(directory: Path, parameters: Mapping[str, Any]) -> int:
    """Of a 0.1.0 data set. Unreadable exemplars were left out, so of real fingers only those that were begun count."""
    counts = [len(list(finger.glob("*.png"))) for finger in directory.glob("images/*/")]
    finger_count = max(len(counts), 1) if parameters["exemplars"] else parameters["fingers"]
    expected_count = 1 + len(parameters["styles"]) * parameters["impressions"]
    return finger_count * expected_count - sum(min(count, expected_count) for count in counts)


def _flatten_description(description: Mapping[str, Any]) -> dict[str, Any]:
    return {name: description[name] for name in ("version", "package", "weights")} | description["parameters"]


class DatasetWriter(OutputDirectory):
    """Samples are written in place, as none is ever replaced, and the manifest is the list of their files.

    `rows` maps each finished sample's image to its sort key and its manifest line, which is smaller than a dict.
    """

    def __init__(self, path: Path, description: Mapping[str, Any], further_columns: Iterable[str] = ()) -> None:
        self._columns = list(dict.fromkeys([*COLUMNS, *further_columns]))
        self._description = {"version": VERSION, **description}
        super().__init__(path, COMMAND, _flatten_description(self._description), _read_dataset_record)
        self.rows: dict[str, tuple[str, bool, str]] = {}
        self._has_unlisted_rows, self._next_listing_time = False, 0.0

    def load_finished_rows(self) -> None:
        """Refuse a directory that holds anything but this data set, or one that grows into it."""
        _read_dataset_record(self.path)  # checks the version
        self.require_empty_if_new()
        self.require_same_inputs(*(name for name in self._record.inputs if not self._has_grown(name)))
        if (self.path / MANIFEST_FILE).exists():
            table = read_table(self.path / MANIFEST_FILE, self._columns)
            self._columns = table.columns.tolist()  # with any that the user has added
            for cells in table.itertuples(index=False, name=None):
                row = dict(zip(self._columns, cells, strict=True))
                if all((self.path / row[column]).is_file() for column in FILES if row[column]):
                    self._list_row(row)
        for partial_file in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
            partial_file.unlink()

    def add_sample(self, name: str, row: Mapping[str, Any], files: Mapping[str, bytes | str]) -> None:
        if not self.has_same_inputs or (self.previous and self.previous.is_complete):
            self._commit_description(is_complete=False)
        paths = {column: FILES[column].format(name) for column in files}
        for column, content in files.items():
            write_atomically(self.path / paths[column], content)
        self._list_row({**row, **paths, "ridge_map": paths.get("guidance", "")})
        self._has_unlisted_rows = True
        if (start_time := time.monotonic()) > self._next_listing_time:
            self._write_manifest()
            # The interval grows with the manifest, so that rewriting it stays a fixed fraction of the time.
            self._next_listing_time = time.monotonic() + max(1, 50 * (time.monotonic() - start_time))

    def mark_complete(self) -> None:
        self._write_manifest()
        if not (self.has_same_inputs and self.previous and self.previous.is_complete):
            self._commit_description(is_complete=True)

    def __exit__(self, *details: object) -> None:
        try:
            self._write_manifest()
        finally:
            self.rows.clear()  # the caller reads the manifest next
            super().__exit__(*details)

    def _list_row(self, row: Mapping[str, Any]) -> None:
        line = format_csv_line(row.get(column, "") for column in self._columns)
        self.rows[row["image"]] = row["finger"], bool(row["mate"]), line

    def _has_grown(self, name: str) -> bool:
        stored, current = self.previous.inputs.get(name) if self.previous else None, self._record.inputs[name]
        return name in GROWING_PARAMETERS and isinstance(stored, int) and isinstance(current, int) and current > stored

    def _commit_description(self, is_complete: bool) -> None:
        self.stage_file(DESCRIPTION_FILE, json.dumps(self._description | {"complete": is_complete}, indent=1) + "\n")
        self.commit(is_complete=is_complete)

    def _write_manifest(self) -> None:
        if self._has_unlisted_rows:
            images = sorted(self.rows, key=lambda image: (*self.rows[image][:2], image))
            lines = [format_csv_line(self._columns), *(self.rows[image][2] for image in images)]
            write_atomically(self.path / MANIFEST_FILE, "".join(lines))
            self._has_unlisted_rows = False
