"""A data set's prints and minutiae in the formats of other tools."""

import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ridgelab.analysis.labelled_prints import LabelledPrint, read_labelled
from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.output_directory import OutputDirectory, OutputRecord, create_legacy_record
from ridgelab.core.units import PPI, check_output_ppi
from ridgelab.datasets.row_files import INDEX_FILE, EncodedRow, hash_location, require_same_dataset, stage_row_files
from ridgelab.datasets.shards import stage_shards
from ridgelab.formats import fmr, xyt
from ridgelab.formats.hashing import hash_table
from ridgelab.formats.manifest import PATH_COLUMNS, read_manifest
from ridgelab.formats.tables import read_table
from ridgelab.formats.transactions import TransactionPrint, encode_transaction, get_notice

VERSION = 1
COMMAND, WEBDATASET = "export", "webdataset"
DESCRIPTION_FILE = "export.json"
SUFFIXES: dict[str, str] = {"an2": ".an2", "iso": ".iso", "incits": ".378", "xyt": ".xyt", "xyt-m1": ".xyt"}
POSITION_TEXTS = {str(position) for position in range(1, 11)}  # any other finger_position is exported as unknown


def export_dataset(
    dataset: str | Path, format: str, output_directory: str | Path, *, hidden: bool = False, output_ppi: int = PPI
) -> pd.DataFrame:
    """Write one file for each image of `dataset`, and return the table that is saved as `index.csv`.

    `format` is "an2", "iso", "incits", "xyt" or "xyt-m1". Minutiae labelled as not visible are written only with
    `hidden`. `output_directory` must be empty, or hold an earlier export of this data set in this format.
    Images and coordinates are at `output_ppi`, 500 or 1000.

    The format "webdataset" writes tar shards of every file as it is stored, by split, and a data card.
    """
    if format not in (*SUFFIXES, WEBDATASET):
        raise create_unknown_name_error("format", format, (*SUFFIXES, WEBDATASET))
    if check_output_ppi(output_ppi) != PPI and format == WEBDATASET:
        raise RidgelabError("webdataset holds the files as they are stored, so output_ppi does not apply")
    manifest = read_manifest(dataset, required=[] if format in ("an2", WEBDATASET) else ["minutiae"])
    description = {"version": VERSION, "format": format, "hidden": hidden, "dataset": hash_location(dataset)}
    if output_ppi != PPI:  # absent for 500, as in the exports of 0.1.0
        description["output_ppi"] = output_ppi
    content_hash = hash_table(manifest, PATH_COLUMNS)

    def encode_row(row: Mapping[str, str]) -> EncodedRow:
        return encode_sample(read_labelled(row, output_ppi), row, format, hidden), {}

    inputs = description | {"content": content_hash}
    with OutputDirectory(output_directory, COMMAND, inputs, _read_legacy_record) as output:
        output.require_empty_if_new()
        output.require_same_inputs("format", "hidden", "output_ppi")
        require_same_dataset(output, content_hash)
        if format == WEBDATASET:
            index = stage_shards(manifest, output)
        else:
            index = stage_row_files(manifest, SUFFIXES[format], encode_row, output, "Exporting")
        output.stage_file(DESCRIPTION_FILE, json.dumps(description))
        output.commit()
    return index


def _read_legacy_record(directory: Path) -> OutputRecord | None:
    """0.1.0 left an earlier export's files unlisted, so every file of the format that predates the index is owned."""
    try:
        description = json.loads((directory / DESCRIPTION_FILE).read_bytes())
        templates = list(directory.glob(f"*{SUFFIXES[description['format']]}"))
    except OSError, ValueError, KeyError, TypeError:
        return None
    if (index := directory / INDEX_FILE).exists():
        listed = set(read_table(index, ["file"])["file"])
        templates = [
            path for path in templates if path.name in listed or path.stat().st_mtime_ns < index.stat().st_mtime_ns
        ]
    names = [DESCRIPTION_FILE, INDEX_FILE, *(path.name for path in templates)]
    return create_legacy_record(directory, COMMAND, names, **description)


def encode_sample(sample: LabelledPrint, row: Mapping[str, str], format: str, hidden: bool) -> bytes | str:
    minutiae = sample.minutiae
    if minutiae is not None:
        if "visible" in minutiae and not hidden:
            minutiae = minutiae[minutiae["visible"]]
        if "clarity" in minutiae:
            minutiae = minutiae.assign(quality=minutiae["clarity"])
    kind, position_text = row.get("kind", ""), str(row.get("finger_position", ""))
    position = int(position_text) if position_text in POSITION_TEXTS else 0
    if format == "an2":
        item = TransactionPrint(sample.image, sample.ppi, kind, position, minutiae, sample.mask, sample.clarity)
        return encode_transaction([item], get_notice(row.get("origin", ""), row.get("identity", "")))
    if minutiae is None:
        raise ValueError("its row names no minutiae file")
    if format in ("iso", "incits"):
        return fmr.encode_record(
            minutiae, sample.image.shape, incits=format == "incits", kind=kind, ppi=sample.ppi, finger_position=position
        )
    return xyt.encode_xyt(minutiae, len(sample.image), "m1" if format == "xyt-m1" else "nist")
