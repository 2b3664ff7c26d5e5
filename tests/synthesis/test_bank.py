import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import torch
from huggingface_hub import errors as hub_errors

import ridgelab as rl
from ridgelab.core.output_directory import OutputDirectory
from ridgelab.formats.images import encode_png
from ridgelab.synthesis.styles import bank_building, vgg
from ridgelab.synthesis.styles.bank import BankEntry, load_bank
from ridgelab.synthesis.styles.catalogue import load_catalogue
from ridgelab.synthesis.styles.references import create_reference_entry

RELEASE_DIRECTORY = Path(__file__).parents[1] / "releases" / "0.1.0"


def write_images(directory, **gray_levels):
    directory.mkdir(parents=True, exist_ok=True)
    for name, level in gray_levels.items():
        image = np.full((128, 128), level, np.uint8)
        (directory / f"{name}.png").write_bytes(encode_png(image))


def write_manifest(path, **surfaces):
    rows = [f"{name}.png,{surface},soot,dark\n" for name, surface in surfaces.items()]
    path.write_text("image,surface,technique,polarity\n" + "".join(rows))
    return path


def read_entries(directory):
    """The file name, surface and embedded gray level of each entry of the bank."""
    entries = load_bank(directory).entries
    return [(Path(entry.image).stem, entry.style.split()[0], entry.embedding[0]) for entry in entries]


@pytest.fixture
def embedder(monkeypatch):
    """Replaces the networks: an image's embedding and background are its first pixel."""

    def embed_first_pixel(scan, _device, with_background, **labels):
        pixel = scan.image[:1, :1].copy()
        return BankEntry(
            embedding=pixel[0], tone=pixel, background=pixel if with_background else None, pressure=0.5, **labels
        )

    monkeypatch.setattr(bank_building, "load_vgg", Mock())
    monkeypatch.setattr(bank_building, "create_reference_entry", mock := Mock(side_effect=embed_first_pixel))
    return mock


def test_builtin_bank_has_every_style_and_no_image():
    bank = load_bank()
    # A random texture has no one look, so it takes the embeddings of its technique.
    assert {*bank.styles, "random texture + unknown"} == {*load_catalogue().latent_styles, *load_catalogue().sensors}
    assert all(entry.background is None and not entry.image for entry in bank.entries)


def test_rebuild_embeds_only_new_images(latents, latent, tmp_path, monkeypatch):
    first = bank_building.build_style_bank(latents, tmp_path / "bank")
    assert set(first.styles) == {"Tiles + Soot", "duct tape + x"}
    (latents / "Tiles + Soot" / "2.png").write_bytes(encode_png(latent.image))
    monkeypatch.setattr(bank_building, "create_reference_entry", embedder := Mock(wraps=create_reference_entry))
    bank_building.build_style_bank(latents, tmp_path / "bank")
    assert [Path(call.args[0].source).name for call in embedder.call_args_list] == ["2.png"]
    assert np.array_equal(load_bank(tmp_path / "bank").entries[0].background, first.entries[0].background)
    manifest = rl.generate(tmp_path / "set", fingers=1, bank=tmp_path / "bank").query("kind == 'latent'")
    assert manifest[["style", "style_origin"]].to_numpy().tolist() == [
        ["duct tape + x", "real"],
        ["Tiles + Soot", "real"],
    ]


def test_damaged_bank_error_names_file(tmp_path):
    (tmp_path / "bank.safetensors").write_bytes(b"half a file")
    with pytest.raises(rl.RidgelabError, match=r"bank\.safetensors: not a readable style bank"):
        load_bank(tmp_path)


def test_rebuild_drops_stale_entries_and_keeps_other_collections(tmp_path, embedder):
    write_images(tmp_path, same=1, removed=2, changed=3, relabelled=4, other=5, deleted=6)
    first = write_manifest(tmp_path / "first.csv", same="a", removed="a", changed="a", relabelled="a")
    for manifest in (first, write_manifest(tmp_path / "second.csv", other="b", deleted="b")):
        bank_building.build_style_bank(manifest, bank := tmp_path / "bank")
    content = (bank / "bank.safetensors").read_bytes()
    bank_building.build_style_bank(first, bank)
    assert len(read_entries(bank)) == 6 and (bank / "bank.safetensors").read_bytes() == content
    write_images(tmp_path, changed=7)
    (tmp_path / "deleted.png").unlink()
    bank_building.build_style_bank(write_manifest(first, same="a", changed="a", relabelled="c"), bank)
    assert read_entries(bank) == [("same", "a", 1), ("changed", "a", 7), ("relabelled", "c", 4), ("other", "b", 5)]
    assert embedder.call_count == 7


def test_rebuild_replaces_background_of_removed_image(tmp_path, embedder, monkeypatch):
    monkeypatch.setattr(bank_building, "BACKGROUNDS_PER_STYLE", 1)
    write_images(tmp_path, a=1, b=2)
    bank_building.build_style_bank(write_manifest(tmp_path / "list.csv", a="x", b="x"), tmp_path / "bank")
    [entry] = bank_building.build_style_bank(write_manifest(tmp_path / "list.csv", b="x"), tmp_path / "bank").entries
    assert entry.background.item() == 2


def test_interrupt_saves_embedded_and_unreached_entries(tmp_path, embedder):
    write_images(tmp_path, a=1, b=2, c=3)
    bank_building.build_style_bank(write_manifest(tmp_path / "list.csv", c="x"), bank := tmp_path / "bank")
    embed_first_pixel = embedder.side_effect

    def interrupt_at_b(scan, *arguments, **options):
        if scan.image[0, 0] == 2:
            raise KeyboardInterrupt
        return embed_first_pixel(scan, *arguments, **options)

    embedder.side_effect = interrupt_at_b
    with pytest.raises(KeyboardInterrupt):
        bank_building.build_style_bank(write_manifest(tmp_path / "list.csv", a="x", b="x", c="x"), bank)
    assert sorted(read_entries(bank)) == [("a", "x", 1), ("c", "x", 3)]


def test_concurrent_bank_build_is_refused(tmp_path, embedder):
    write_images(tmp_path, a=1)
    with (
        OutputDirectory(tmp_path / "bank", bank_building.COMMAND, {}),
        pytest.raises(rl.RidgelabError, match="another run"),
    ):
        bank_building.build_style_bank(write_manifest(tmp_path / "list.csv", a="x"), tmp_path / "bank")


def test_bank_is_independent_of_its_location(tmp_path, embedder):
    for root in (tmp_path / "alice", tmp_path / "deeper" / "bob"):
        write_images(root / "images", a=1)
        bank_building.build_style_bank(write_manifest(root / "images" / "list.csv", a="x"), root / "bank")
    moved = (tmp_path / "alice").rename(tmp_path / "moved")
    for name in ("bank/bank.safetensors", "bank/.ridgelab/record.json"):
        assert (moved / name).read_bytes() == (root / name).read_bytes()
    assert load_bank(moved / "bank").entries[0].image == str(moved / "images" / "a.png")


def test_bank_outside_home_directory_holds_no_user_name(tmp_path, embedder, monkeypatch):
    write_images(home := tmp_path / "alice", a=1)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    bank_building.build_style_bank(write_manifest(home / "list.csv", a="x"), tmp_path / "bank")
    assert b"alice" not in (tmp_path / "bank" / "bank.safetensors").read_bytes()
    assert load_bank(tmp_path / "bank").entries[0].image == str(home / "a.png")


def test_rebuild_migrates_version_1_and_discards_its_backgrounds(tmp_path, embedder):
    latents, bank = (shutil.copytree(RELEASE_DIRECTORY / name, tmp_path / name) for name in ("latents", "bank"))
    assert [entry.background.shape for entry in load_bank(bank).entries] == [(512, 512)] * 2
    bank_building.build_style_bank(latents, bank)
    arrays = safetensors.numpy.load_file(bank / "bank.safetensors")
    expected_paths = [f"../latents/slate + black powder/{number}.png" for number in (1, 2)]
    assert json.loads(arrays["entries"].tobytes())["image"] == expected_paths
    assert [entry.background.shape for entry in load_bank(bank).entries] == [(1, 1)] * 2


@pytest.mark.parametrize(
    "error_type",
    [
        hub_errors.LocalEntryNotFoundError,
        hub_errors.EntryNotFoundError,
        hub_errors.XetDownloadError,
        hub_errors.HTTPError,
        RuntimeError,
    ],
)
def test_refused_vgg_download_gives_one_line_error(error_type, monkeypatch):
    monkeypatch.setattr(vgg, "hf_hub_download", download := Mock(side_effect=error_type("403\nForbidden")))
    with pytest.raises(rl.RidgelabError, match=r"^timm/vgg16.tv_in1k: the download .*403 Forbidden\)$"):
        vgg.load_vgg.__wrapped__(torch.device("cpu"))
    assert download.call_args.kwargs == {"revision": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"}


def test_bank_of_newer_version_is_refused(tmp_path):
    safetensors.numpy.save_file({}, tmp_path / "bank.safetensors", {"version": "99"})
    with pytest.raises(rl.RidgelabError, match=r"bank\.safetensors: .*newer ridgelab: format version 99"):
        load_bank(tmp_path)
