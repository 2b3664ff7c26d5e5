"""Building a bank from the user's own latents."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from ridgelab.analysis.reading import read_row
from ridgelab.core.devices import choose_device
from ridgelab.core.errors import RidgelabError
from ridgelab.core.output_directory import OutputDirectory, OutputRecord, create_legacy_record
from ridgelab.core.parallel import run_in_threads
from ridgelab.core.progress import track_progress
from ridgelab.formats.hashing import hash_table
from ridgelab.formats.layouts import read_latents
from ridgelab.formats.manifest import find_manifest_file, report_skipped_inputs
from ridgelab.formats.parts import split_part
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.styles.bank import BANK_FILE, BankEntry, StyleBank, encode_path, load_bank
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue
from ridgelab.synthesis.styles.references import create_reference_entry
from ridgelab.synthesis.styles.vgg import load_vgg

COMMAND = "style_bank"
BACKGROUNDS_PER_STYLE = 12
SAVE_INTERVAL = 1000
ROW_COLUMNS = ["image", "mate", "style", "ppi", "polarity", "kind", "quality", "origin", "collection"]
log = logging.getLogger(__name__)


def embed_images(rows: pd.DataFrame, device: torch.device, cached: Iterable[BankEntry] = ()) -> Iterator[BankEntry]:
    """An entry for each usable row, which has a `style`. An image in `cached` is re-embedded only for a background."""
    entries_by_digest = {entry.digest: entry for entry in cached}
    load_vgg(device)  # so that a failed download is not reported as a bad image

    def create_entry(row: dict[str, str], needs_background: bool) -> BankEntry | RidgelabError:
        labels: dict[str, Any] = {name: row.get(name, "") for name in ROW_COLUMNS}
        labels["kind"] = labels["kind"] if labels["kind"] in ("plain", "rolled") else "latent"
        labels["quality"] = labels["quality"] if labels["quality"] in QUALITIES else ""
        labels["origin"] = "simulated" if labels["origin"] in ("synthetic", "simulated") else "real"
        labels["is_background_extracted"] = needs_background
        try:
            scan = read_row(row)
            digest = hashlib.sha256(scan.image.tobytes()).hexdigest()[:32]
            entry = entries_by_digest.get(digest)
            if entry and (entry.is_background_extracted or not needs_background):
                return replace(entry, background=entry.background if needs_background else None, **labels)
            return create_reference_entry(scan, device, with_background=needs_background, digest=digest, **labels)
        except RidgelabError as error:
            return error

    errors, needs_background = [], rows.groupby("style").cumcount() < BACKGROUNDS_PER_STYLE
    jobs = (partial(create_entry, *job) for job in zip(rows.to_dict("records"), needs_background, strict=True))
    for result in track_progress(run_in_threads(jobs), "Embedding", len(rows), unit="image"):
        if isinstance(result, RidgelabError):
            errors.append(result)
        else:
            yield result
    report_skipped_inputs(errors, len(rows))


def build_style_bank(
    latents: str | Path,
    output_directory: str | Path,
    *,
    ppi: float | None = None,
    light_ridges: bool | None = None,
    device: str | None = None,
) -> StyleBank:
    """Add `latents` to the style bank in `output_directory`, or update their entries there, and return the bank.

    `latents` is a directory with a subdirectory for each style (`surface + technique`), a manifest, or an SD302 or MOLF
    collection. `ppi` and `light_ridges` apply as in `read_print`, and `device` runs the networks. Only new images are
    embedded. The entries of other collections remain while their images can be read. The first use downloads VGG-16.
    """
    directory, collection = Path(output_directory).expanduser(), _resolve_collection(latents)
    encode_path(str(collection), directory.resolve())  # fail before the embedding, not after it
    rows = read_latents(latents, ppi=ppi, light_ridges=light_ridges)
    rows["style"] = (
        _normalize_spelling(rows["surface"], "surfaces")
        + STYLE_SEPARATOR
        + _normalize_spelling(rows["technique"], "techniques")
    )
    rows = rows.reindex(columns=ROW_COLUMNS, fill_value="")
    inputs = {"latents": hash_table(rows, ["image", "mate"])}
    with OutputDirectory(directory, COMMAND, inputs, _read_legacy_record) as output:
        output.require_writable(BANK_FILE)
        previous_entries = load_bank(directory).entries if (directory / BANK_FILE).exists() else []
        rows = _merge_collections(rows, collection, previous_entries)
        entries: dict[str, BankEntry] = {}
        try:
            for count, entry in enumerate(embed_images(rows, choose_device(device), previous_entries), 1):
                if entry.digest not in entries or entry.collection == str(collection):
                    entries[entry.digest] = entry
                if count % SAVE_INTERVAL == 0:
                    _commit_partial_bank(output, entries, previous_entries)
        except BaseException:  # includes KeyboardInterrupt
            if entries:
                _commit_partial_bank(output, entries, previous_entries)
            raise
        bank = StyleBank(entries.values())
        output.stage_file(BANK_FILE, bank.serialize(directory))
        output.commit()
    if removed_count := sum(entry.digest not in entries for entry in previous_entries):
        log.warning(
            "%s: removed %d entries whose image is changed, missing or no longer listed", directory, removed_count
        )
    return bank


def _resolve_collection(latents: str | Path) -> Path:
    """A directory and its manifest.csv are one collection."""
    path = Path(latents).expanduser().resolve()
    return path.parent if path == find_manifest_file(path.parent) else path


def _merge_collections(rows: pd.DataFrame, collection: Path, previous_entries: list[BankEntry]) -> pd.DataFrame:
    """`rows`, and the rows of the bank's other collections. Each collection keeps its position in the bank."""
    images, root = set(rows["image"]), collection.parent if collection.is_file() else collection

    def is_replaced(entry: BankEntry) -> bool:
        if entry.image in images or entry.collection == str(collection):
            return True
        return not entry.collection and Path(entry.image).is_relative_to(root)  # version 1 names no collection

    retained = [entry for entry in previous_entries if not is_replaced(entry) and split_part(entry.image)[0].is_file()]
    table = pd.concat(
        [StyleBank(retained).to_table()[ROW_COLUMNS], rows.assign(collection=str(collection))], ignore_index=True
    )
    order = list(dict.fromkeys([*(entry.collection for entry in previous_entries), str(collection)]))
    return table.sort_values("collection", key=lambda names: names.map(order.index), kind="stable")


def _commit_partial_bank(
    output: OutputDirectory, entries: dict[str, BankEntry], previous_entries: list[BankEntry]
) -> None:
    """Save `entries`, and the previous entries that the build has not reached."""
    images = {entry.image for entry in entries.values()}
    unreached_entries = {
        entry.digest: entry if entry.is_background_extracted else replace(entry, background=None)
        for entry in previous_entries
        if entry.image not in images
    }
    output.stage_file(BANK_FILE, StyleBank((unreached_entries | entries).values()).serialize(output.path))
    output.commit(is_complete=False)


def _read_legacy_record(directory: Path) -> OutputRecord | None:
    """Also adopts a bank file that was copied without its record."""
    return create_legacy_record(directory, COMMAND, [BANK_FILE]) if (directory / BANK_FILE).is_file() else None


def _normalize_spelling(names: pd.Series, section: str) -> pd.Series:
    """Give names that differ only in case one spelling: the catalogue's, else that of the first row."""
    names = names.str.replace(r"\s*[+;]\s*", " and ", regex=True)  # both separate style names
    spelling = {name.casefold(): name for name in [*names[::-1], *getattr(load_catalogue(), section)]}
    return names.str.casefold().map(spelling)
