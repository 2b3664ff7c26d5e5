import multiprocessing
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import ridgelab as rl
from ridgelab.analysis.pairing import compute_minutia_errors
from ridgelab.image_processing.filters import compute_distance_transform, sample_at_points

OPTIONS = {"size": 64, "batch_size": 2, "styles": "CrossMatch", "crops_per_finger": 2}


def read_indices(stream, count, **loader_options):
    loader = DataLoader(stream, 2, collate_fn=rl.PrintStream.collate, **loader_options)
    batches = list(islice(loader, count))
    return [index for batch in batches for index in batch["index"]], torch.cat([batch["image"] for batch in batches])


def test_labels_are_true_of_the_crops_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGELAB_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    factors = {"rotation": (0, 360), "is_mirrored": True, "distractor_count": 1}
    stream = rl.PrintStream(
        1, styles="CrossMatch", quality="high", targets="all", batch_size=2, scale_range=(0.9, 1.2), factors=factors
    )
    items, counts = list(islice(stream, 16)), np.zeros(3)
    for item in items:
        is_alone = (item["mask"] & ~item["overlap_mask"])[0]
        if is_alone.sum() < 10_000:
            continue
        assert np.corrcoef(item["image"][0][is_alone], item["ridge_map"][0][is_alone])[0, 1] < -0.7
        assert item["clarity"][0][is_alone].mean() > 0.7
        assert item["correspondence_map"][0].isnan().equal(~item["mask"][0])
        labels = pd.DataFrame(item["minutiae"][:, :3].numpy(), columns=["x", "y", "angle"])
        detected = rl.extract_minutiae(item["image"][0].numpy())
        interior = compute_distance_transform(np.pad(is_alone, 1))[1:-1, 1:-1] > 16
        labels = labels[sample_at_points(interior, labels[["x", "y"]].to_numpy())]
        counts += compute_minutia_errors(labels, detected)[:3]
        nearest = np.linalg.norm(
            labels[["x", "y"]].to_numpy()[:, None] - detected[["x", "y"]].to_numpy(), axis=2
        ).argmin(1)
        assert np.median(np.cos(np.radians(labels["angle"].to_numpy() - detected["angle"].to_numpy()[nearest]))) > 0.9
    assert counts[0] > 60 and counts[1] < 0.15 * counts[0]
    assert any(item["further_prints"] for item in items)
    assert not list(tmp_path.iterdir())


def test_merged_labels_cover_further_prints():
    options = {"size": 128, "batch_size": 4, "styles": "glass + black powder", "factors": {"distractor_count": 5}}
    options |= {"targets": ["mask", "minutiae", "further_prints"], "blank_fraction": 0.2}
    targets, merged = (list(islice(rl.PrintStream(labelled_prints=name, **options), 16)) for name in ("target", "all"))
    assert sum(bool(item["further_prints"]) for item in targets) > 8 and not all(item["mask"].any() for item in targets)
    for target, item in zip(targets, merged, strict=True):
        prints = [target, *target["further_prints"]]
        assert torch.equal(item["image"], target["image"])
        assert torch.equal(item["mask"], torch.stack([labels["mask"] for labels in prints]).any(0))
        assert torch.equal(item["minutiae"], torch.cat([labels["minutiae"] for labels in prints]))


def test_stream_resumes_and_ranks_differ():
    indices, images = read_indices(rl.PrintStream(**OPTIONS), 9)  # past the end of its first shard
    resumed_indices, resumed_images = read_indices(rl.PrintStream(**OPTIONS, start_index=11), 3)
    assert resumed_indices == indices[11:17] and torch.equal(resumed_images, images[11:17])
    other_indices, other_images = read_indices(rl.PrintStream(**OPTIONS, rank=1, world_size=2), 2)
    assert len(torch.cat([images[:16], other_images]).flatten(1).unique(dim=0)) == 20
    assert set(other_indices).isdisjoint(indices[:16])


def test_workers_never_repeat_and_resume_in_order():
    multiprocessing.set_forkserver_preload(["ridgelab.datasets.stream"])  # the four workers then import nothing
    loader_options = {"num_workers": 2, "multiprocessing_context": "forkserver"}
    indices, images = read_indices(rl.PrintStream(**OPTIONS), 6, **loader_options)
    assert len(set(indices)) == len(images.flatten(1).unique(dim=0)) == 12
    resumed_indices, resumed_images = read_indices(rl.PrintStream(**OPTIONS, start_index=6), 3, **loader_options)
    assert resumed_indices == indices[6:] and torch.equal(resumed_images, images[6:])


def test_spawned_worker_gives_the_crops_of_this_process():
    stream = rl.PrintStream(**OPTIONS)
    expected, actual = read_indices(stream, 1), read_indices(stream, 1, num_workers=1, multiprocessing_context="spawn")
    assert actual[0] == expected[0] and torch.allclose(actual[1], expected[1], atol=0.01)


def test_other_renderer_gets_each_crop():
    def render_ridges(guidance, appearance, rng):
        return 0.5 - guidance.ridges / 2

    item = next(iter(rl.PrintStream(**OPTIONS, method=render_ridges, targets=["ridge_map"])))
    assert item["ridge_map"].any() and torch.allclose(item["image"], 0.5 - item["ridge_map"] / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 8}, "parameter size"),
        ({"styles": "glas + black powder"}, "'glass'"),
        ({"styles": {"CrossMatch": 0}}, "must be positive"),
        ({"factors": {"image_mode": "photograph"}}, "needs a whole frame"),
        ({"rank": 2, "world_size": 2}, "less than world_size"),
    ],
)
def test_invalid_option_is_named_at_construction(options, message):
    with pytest.raises(rl.RidgelabError, match=message):
        rl.PrintStream(**options)
