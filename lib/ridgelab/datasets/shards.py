"""A data set as WebDataset shards, with a data card."""

import io
import json
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import batched
from pathlib import Path

import pandas as pd
import yaml

from ridgelab import __version__
from ridgelab.core.errors import add_path_to_errors
from ridgelab.core.output_directory import OutputDirectory
from ridgelab.core.progress import track_progress
from ridgelab.datasets.row_files import INDEX_FILE
from ridgelab.datasets.samples import to_file_name
from ridgelab.formats.dataset import DESCRIPTION_FILE
from ridgelab.formats.manifest import PATH_COLUMNS
from ridgelab.formats.parts import split_part
from ridgelab.formats.tables import format_csv

SAMPLES_PER_SHARD = 1000
CARD_FILE = "README.md"
FILE_COLUMNS = [column for column in PATH_COLUMNS if column not in ("mate", "ridge_map")]


def stage_shards(manifest: pd.DataFrame, output: OutputDirectory) -> pd.DataFrame:
    """Each sample is `KEY.json`, its row, and `KEY.COLUMN.SUFFIX` for each file. Returns the index of the shards."""
    keys = {image: f"{index:08d}" for index, image in enumerate(manifest["image"])}
    splits = manifest.get("split", pd.Series("", manifest.index)).replace("", "train").map(to_file_name)
    entries = []
    with track_progress(None, "Exporting", len(manifest), disable=None) as progress:
        for split, rows in manifest.groupby(splits, sort=False):
            for number, shard_rows in enumerate(batched(rows.to_dict("records"), SAMPLES_PER_SHARD, strict=False)):
                name = f"{split}-{number:05d}.tar"
                with tarfile.open(output.get_staging_path(name), "w") as archive:
                    for row in shard_rows:
                        for member_name, content in _list_members(row, keys):
                            member = tarfile.TarInfo(
                                member_name
                            )  # with no time or owner, so that shards are reproducible
                            member.size = len(content)
                            archive.addfile(member, io.BytesIO(content))
                        progress.update()
                entries.append({"file": name, "split": split, "sample_count": len(shard_rows)})
    index = pd.DataFrame(entries)
    output.stage_file(INDEX_FILE, format_csv(index))
    output.stage_file(CARD_FILE, _format_data_card(manifest, index))
    return index


def _list_members(row: Mapping[str, str], keys: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    key = keys[row["image"]]
    metadata = {name: cell for name, cell in row.items() if name not in PATH_COLUMNS}
    for column in filter(row.get, FILE_COLUMNS):
        path, part_number = split_part(row[column])
        metadata |= {f"{column}_part": str(part_number)} if part_number else {}
        with add_path_to_errors(path):
            yield f"{key}.{column}{path.suffix.lower()}", path.read_bytes()
    yield f"{key}.json", json.dumps(metadata | {"mate": keys.get(row.get("mate", ""), "")}).encode()


def _format_data_card(manifest: pd.DataFrame, index: pd.DataFrame) -> str:
    """Users' text is shown only inside an indented block, where Markdown leaves it as text."""
    data_files = [{"split": split, "path": f"{split}-*.tar"} for split in index["split"].unique()]
    header = {"tags": ["webdataset", "fingerprints"], "configs": [{"config_name": "default", "data_files": data_files}]}
    contents: dict[str, object] = {"images": len(manifest)}
    if "finger" in manifest:
        contents["fingers"] = manifest["finger"].nunique()
    for column in ("split", "kind", "origin", "identity", "quality", "style_origin", "style"):
        if column in manifest and (manifest[column] != "").any():
            contents[column] = manifest[column].replace("", "unstated").value_counts().to_dict()
    with suppress(OSError, ValueError):
        contents["generation"] = json.loads(Path(manifest.attrs["directory"], DESCRIPTION_FILE).read_bytes())
    is_synthetic = "identity" in manifest and (manifest["identity"] == "synthetic").all()
    identity = (
        "Every finger is synthetic and belongs to nobody."
        if is_synthetic
        else "**It may show real people's fingers, and is then personal data. Do not publish it without consent.**"
    )
    block = "".join(
        f"    {line}\n" for line in yaml.safe_dump(contents, sort_keys=False, allow_unicode=True).splitlines()
    )
    return f"""---
{yaml.safe_dump(header, sort_keys=False)}---

# Fingerprints with labels

Exported by ridgelab {__version__}. {identity}

## Use

For research and teaching, and not for casework. A style whose `style_origin` is `simulated` comes from a simulator, and
has not been compared with real latents. ridgelab's weights, and so the images that it generates, are for research and
education only.

## Samples

`KEY.json` holds a manifest row as text, with the mate's key as `mate`. `KEY.image.png` is the print, and each label is
`KEY.COLUMN.SUFFIX`, in the format that ridgelab's manual gives for that column. A sample lacks the files that do not
apply to it. Samples are ordered by finger, so shuffle them for training.

## Contents

{block}"""
