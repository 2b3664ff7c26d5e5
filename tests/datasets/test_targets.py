"""Training targets on an impression, in a data set and from `PrintDataset`; splits, growth and shards."""

import json
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch.utils.data import DataLoader

import ridgelab as rl
from ridgelab.cli import main
from ridgelab.datasets.splits import SPLITS, create_split_plan
from ridgelab.image_processing.filters import compute_distance_transform, sample_at_points
from ridgelab.image_processing.ridge_targets import compute_ridge_flow, compute_ridge_skeleton

OPTIONS = {"styles": "glass + black powder; envelope + ninhydrin", "method": "simulation", "quality": "high", "seed": 3}
OPTIONS |= {"targets": "all", "split_percentages": "50/0/50", "held_out_surfaces": "envelope"}
OPTIONS |= {"factors": {"distractor_count": 1, "pressure": (0.4, 0.6), "contact_region": "pad"}}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    rl.generate(directory := tmp_path_factory.mktemp("targets"), fingers=2, impressions=2, **OPTIONS)
    return directory


@given(st.floats(0, 180), st.floats(6.5, 13), st.sampled_from([1, 2]))
def test_flow_and_skeleton_of_a_grating(degrees, period, scale):
    y, x = np.indices((96 * scale,) * 2)
    mask = torch.tensor(np.hypot(x - 48 * scale, y - 48 * scale) < 44 * scale)
    phase = 2 * np.pi * (x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))) / period / scale
    ridge_map = torch.tensor(np.cos(phase), dtype=torch.float32) * mask
    orientation, period_map = compute_ridge_flow(ridge_map, mask, 500 * scale)
    assert (torch.deg2rad(2 * (orientation[mask] - degrees)).cos() > np.cos(np.radians(12))).all()
    assert float(period_map[mask].median()) == pytest.approx(period * scale, rel=0.03)
    skeleton = compute_ridge_skeleton(ridge_map, mask, 500 * scale)
    assert ridge_map[skeleton].mean() > 0.85
    assert 0.6 < skeleton.sum() * period * scale / mask.sum() < 1.3


def test_impression_targets_agree_with_its_minutiae_and_finger(finger, slap):
    minutiae = slap.minutiae
    orientations = sample_at_points(slap.orientation_field, minutiae[["x", "y"]].to_numpy())
    assert np.median(np.cos(np.radians(2 * (orientations - minutiae["angle"])))) > np.cos(np.radians(12))
    assert not slap.orientation_field[~slap.mask].any() and not slap.ridge_skeleton[~slap.mask].any()
    cores = slap.singular_points.query("type == 'core'")[["x", "y"]].to_numpy()
    assert np.allclose(slap.warp.to_finger(cores), finger.cores, atol=0.05)
    x, y = slap.correspondence_map[:, slap.mask]
    assert np.isnan(slap.correspondence_map[:, ~slap.mask]).all()
    assert (
        np.corrcoef(ndimage.map_coordinates(finger.ridges, [y, x]), slap.ridge_map[slap.mask])[0, 1] > 0.83
    )  # with level 3 detail


def test_correspondence_maps_ridges_and_minutiae_onto_the_mate(dataset):
    for item in rl.PrintDataset(dataset, targets="all", mated_pairs=True, filters={"split": "train"}):
        mate, mask = item["mate"], item["mask"][0].numpy()
        x, y = item["correspondence_map"].numpy()[:, mask]
        is_shared = sample_at_points(mate["mask"][0].numpy(), np.column_stack([x, y]))
        on_mate = ndimage.map_coordinates(mate["ridge_map"][0].numpy(), [y, x])
        assert np.corrcoef(on_mate[is_shared], item["ridge_map"][0].numpy()[mask][is_shared])[0, 1] > 0.95
        _, indices, mate_indices = np.intersect1d(item["minutia_ids"], mate["minutia_ids"], return_indices=True)
        columns, rows = item["minutiae"][indices, :2].round().long().T
        assert len(indices) > 10
        assert (item["correspondence_map"][:, rows, columns].T - mate["minutiae"][mate_indices, :2]).abs().max() < 1.5


def test_stored_targets_equal_derived_ones(dataset, tmp_path):
    manifest = rl.read_manifest(dataset).drop(columns="name")
    manifest.drop(columns=["orientation_field", "ridge_period_map", "ridge_skeleton", "ridge_map"]).to_csv(
        tmp_path / "bare.csv", index=False
    )
    stored, derived = (rl.PrintDataset(path, targets="all")[1] for path in (dataset, tmp_path / "bare.csv"))
    interior = torch.tensor(compute_distance_transform(stored["mask"][0].numpy()) > 8)[None]
    agreement = torch.deg2rad(2 * (stored["orientation_field"] - derived["orientation_field"]))[interior].cos()
    assert agreement.quantile(0.001) > 0.99  # the orientation is undefined at a singular point
    assert (stored["ridge_period_map"] - derived["ridge_period_map"])[interior].abs().max() < 0.2
    assert (stored["ridge_skeleton"] != derived["ridge_skeleton"]).sum() < 0.2 * stored["ridge_skeleton"].sum()
    for name in ("image", "mask", "clarity", "minutiae", "minutia_ids", "singular_points", "overlap_mask"):
        assert torch.equal(stored[name], derived[name]), name
    levels = cv2.imread(manifest["correspondence_map"][1], cv2.IMREAD_UNCHANGED).reshape(2, 512, 512)
    expected = np.where(levels, levels / 16 - 1024, np.nan)
    np.testing.assert_allclose(stored["correspondence_map"], expected, atol=0.05)


def test_dataset_filters_and_collates_pairs(dataset):
    manifest = rl.read_manifest(dataset)
    pressures = manifest.query("kind == 'latent'")["pressure"].astype(float)
    assert pressures.between(0.4, 0.6).all() and pressures.nunique() > 3
    filters = {"kind": "latent", "pressure": (0, pressures.median()), "is_mirrored": False, "distractor_count": [1, 2]}
    pairs = rl.PrintDataset(
        dataset, targets=["further_prints", "correspondence_map"], filters=filters, mated_pairs=True
    )
    batch = next(iter(DataLoader(pairs, 8, collate_fn=rl.PrintDataset.collate)))
    assert (batch["correspondence_map"].shape, batch["mate"]["image"].shape) == ((3, 2, 512, 512), (3, 1, 750, 800))
    assert batch["finger"] == batch["mate"]["finger"] and "mask" not in batch
    assert all("distractor" in [item["type"] for item in prints] for prints in batch["further_prints"])
    for options, message in [
        ({"targets": ["skeleton"]}, "nearest known: 'ridge_skeleton'"),
        ({"filters": {"spilt": "test"}}, "nearest known: 'split'"),
        ({"filters": {"split": "validation"}}, "no row is left"),
    ]:
        with pytest.raises(rl.RidgelabError, match=message):
            rl.PrintDataset(dataset, **options)


@pytest.mark.parametrize(("row", "message"), [(",9,core", "row 1 lacks x or y"), ("9,9,cor", "singular point type")])
def test_invalid_singular_points_are_refused(tmp_path, row, message):
    cv2.imwrite(tmp_path / "print.png", np.full((128, 128), 200, np.uint8))
    (tmp_path / "points.csv").write_text(f"x,y,type\n{row}\n")
    (tmp_path / "manifest.csv").write_text(
        "image,finger,kind,ppi,polarity,singular_points\nprint.png,a,latent,500,dark,points.csv\n"
    )
    with pytest.raises(rl.RidgelabError, match=rf"points\.csv.*{message}"):
        rl.PrintDataset(tmp_path, targets=["singular_points"])[0]


def test_dataset_of_first_release_gives_derived_targets():
    path = next((Path(__file__).parents[1] / "releases" / "0.1.0").rglob("dataset.json")).parent
    item = rl.PrintDataset(path, targets="all", mated_pairs=True)[0]
    assert 7 < item["ridge_period_map"][item["mask"]].median() < 12
    assert item["correspondence_map"][:, item["mask"][0]].isfinite().all()
    assert item["singular_points"] is None and len(item["minutia_ids"]) == len(item["minutiae"])


def test_no_finger_or_held_out_surface_crosses_a_split(dataset):
    manifest = rl.read_manifest(dataset)
    assert manifest.groupby("finger")["split"].unique().map(tuple).tolist() == [("train",), ("test",)]
    assert set(manifest.query("style == 'envelope + ninhydrin'")["split"]) == {"test"}
    for item in rl.PrintDataset(dataset, targets=["further_prints"], filters={"kind": "latent"}):
        names = [further["finger"] for further in item["further_prints"] if further["finger"]]
        assert names and all(name.startswith(f"distractor-{item['split']}-") for name in names)


@given(st.integers(10, 400))
def test_any_number_of_subjects_is_split_in_proportion(count):
    splits = list(map(create_split_plan("80/10/10", None, []).assign_index, range(count)))
    assert [splits.count(name) for name in SPLITS] == pytest.approx([0.8 * count, 0.1 * count, 0.1 * count], abs=2.5)


def test_mixed_surface_is_held_out_with_its_member_and_invalid_splits_are_named():
    styles = ["glass + black powder", "crime scene + unknown", "banknote + DFO"]
    assert create_split_plan((80, 10, 10), "Glass", styles).list_styles(styles, "validation") == styles[2:]
    for arguments, message in [
        (("80/20", None), "three numbers"),
        (("80/10/10", "glas"), "'glass'"),
        ((None, "glass"), "test split"),
    ]:
        with pytest.raises(rl.RidgelabError, match=message):
            create_split_plan(*arguments, styles)


def test_growth_equals_one_run_and_any_other_change_is_refused(dataset, tmp_path, read_directory_files):
    rl.generate(tmp_path, fingers=1, **OPTIONS)
    rl.generate(tmp_path, fingers=2, impressions=2, **OPTIONS)
    expected = read_directory_files(dataset)
    assert read_directory_files(tmp_path) == expected
    for change in ({"fingers": 1}, {"fingers": 3, "impressions": 1}, {"seed": 4}, {"factors": {}}, {"targets": "none"}):
        with pytest.raises(rl.RidgelabError, match="use an empty output directory"):
            rl.generate(tmp_path, **OPTIONS | {"fingers": 2, "impressions": 2} | change)
    assert read_directory_files(tmp_path) == expected


def test_webdataset_shards_hold_every_file_by_split(dataset, tmp_path):
    index, manifest = rl.export_dataset(dataset, "webdataset", tmp_path), rl.read_manifest(dataset)
    assert index.set_index("file")["sample_count"].to_dict() == {"train-00000.tar": 3, "test-00000.tar": 5}
    with tarfile.open(tmp_path / "test-00000.tar") as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    keys = [name.split(".")[0] for name in members]
    assert keys == sorted(keys)  # a sample's files are adjacent
    row, metadata = manifest.iloc[-1], json.loads(members["00000007.json"])
    assert members["00000007.further_masks.png"] == Path(row["further_masks"]).read_bytes()
    assert members[f"{metadata['mate']}.image.png"] == Path(row["mate"]).read_bytes()
    assert metadata["pressure"] == row["pressure"]
    card = (tmp_path / "README.md").read_text("utf-8")
    assert "belongs to nobody" in card and "images: 8" in card and str(dataset) not in card + str(metadata)


def test_command_sets_factors_and_image_mode(tmp_path):
    arguments = ["generate", "--out", str(tmp_path), "--fingers", "1", "--styles", "mirror + white powder"]
    arguments += ["--method", "simulation", "--image-mode", "photograph", "--factor", "rotation", "-20:-10"]
    assert CliRunner().invoke(main, [*arguments, "--factor", "motion_type", "twist"]).exit_code == 0
    row = pd.read_csv(tmp_path / "manifest.csv").iloc[1]
    assert 340 <= row["rotation"] <= 350 and (row["motion_type"], row["polarity"]) == ("twist", "light")
    item = rl.PrintDataset(tmp_path, targets=["ridge_map", "mask"])[1]
    assert np.corrcoef(item["image"][item["mask"]], item["ridge_map"][item["mask"]])[0, 1] < -0.1  # dark ridges
    assert (
        "--factor rotation is given twice" in CliRunner().invoke(main, [*arguments, "--factor", "rotation", "0"]).output
    )
    assert "pressure                  0:1" in CliRunner().invoke(main, ["factors"]).output
