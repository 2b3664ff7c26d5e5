import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ridgelab as rl
from ridgelab.cli.runner import find_notebooks, run_notebooks
from ridgelab.studies import search
from ridgelab.studies.identification import rank_candidates


@given(arrays(float, (3, 5), elements=st.sampled_from([np.nan, 0, 1, 2, 3])))
def test_ranks_follow_their_definition_in_any_blocks(scores):
    probe_blocks, exemplar_blocks = (np.array([0, 1]), np.array([2])), (np.array([0, 1, 2]), np.array([3, 4]))
    blocks = [(rows, columns, scores[np.ix_(rows, columns)]) for rows in probe_blocks for columns in exemplar_blocks]
    results = rank_candidates(blocks, pd.Series(list("abc")), pd.Series(list("abcde")), 5)
    for index, row in enumerate(scores):
        expected = np.inf if np.isnan(row[index]) else np.sum(row >= row[index])
        assert results.ranks[index] == expected
        assert expected == np.inf or results.candidates[index].tolist().index(index) + 1 == expected


def test_wrong_finger_lowers_rank_and_groups_show_it(builder, cache_directory, monkeypatch):
    builder.add_fingers(3, pressure="0.5")
    builder.add_impression(0, seed=1, pressure="0.9")  # the ridges of another finger
    builder.add_exemplar(7)
    monkeypatch.setattr(search, "GALLERY_BLOCK_SIZE", 3)
    monkeypatch.setattr(search, "PROBE_BLOCK_SIZE", 3)
    result = rl.studies.evaluate_identification(
        builder.write_manifest(), group_by="Pressure", candidate_count=2, cache_directory=cache_directory
    )
    assert [result.summary[name] for name in ("rank_1", "rank_20", "gallery_size")] == [75, 100, 4]
    assert result.tables["by_pressure"].set_index("pressure")["rank_1"].to_dict() == {"0.5": 100, "0.9": 0}
    first = result.tables["candidates"].query("position == 1")
    assert first[["exemplar", "is_mate"]].to_numpy().tolist() == [
        ["e0.png", True],
        ["e1.png", True],
        ["e2.png", True],
        ["e1.png", False],
    ]
    assert result.tables["cmc"]["found"].iloc[[0, -1]].tolist() == [75, 100]
    assert result.summary["threshold"] == pytest.approx(first["score"].iloc[-1])


def test_gallery_adds_exemplars_once_and_is_enrolled_from_the_cache(builder, tmp_path, monkeypatch):
    dataset = builder.add_fingers(2).write_manifest()
    gallery = type(builder)(tmp_path / "gallery")
    for finger in (0, 5, 6):  # the first is the data set's own exemplar again
        gallery.add_exemplar(finger)
    gallery.write_manifest().joinpath("e6.png").write_bytes(b"damaged")
    options = {"gallery": gallery.directory, "cache_directory": tmp_path / "cache"}
    first = rl.studies.evaluate_identification(dataset, **options)
    assert (first.summary["gallery_size"], first.summary["rank_1"]) == (3, 100)
    assert any("e6.png" in note for note in first.notes)
    monkeypatch.setattr(search.MatchingPipeline, "extract_minutiae", None)
    pd.testing.assert_frame_equal(
        rl.studies.evaluate_identification(dataset, **options).tables["candidates"], first.tables["candidates"]
    )


def test_outside_candidate_lists_give_ranks_and_open_set_rates_in_the_notebook(builder, tmp_path):
    rows = [("i1.png", "e0.png", 9), ("i1.png", "e1.png", 2), ("i3.png", "e1.png", 4), ("i5.png", "e0.png", 5)]
    builder.add_fingers(3).write_file("scores.csv", pd.DataFrame(rows, columns=["probe", "exemplar", "score"]))
    values = {"dataset": str(builder.write_manifest()), "scores": str(builder.directory / "scores.csv")}
    run_notebooks(find_notebooks(["identification"]), tmp_path / "out", values)
    summary = json.loads((tmp_path / "out" / "identification" / "summary.json").read_text())
    # The third mate has no score, and the second is first but under the threshold that the third probe sets.
    assert [summary[name] for name in ("rank_1", "rank_20", "fnir", "threshold")] == pytest.approx([200 / 3] * 3 + [5])
    assert "Is the mate found" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_verification_groups_numbers_into_ordered_intervals(builder):
    builder.add_fingers(2)
    for value in range(20):
        builder.records.append(
            builder.records[1]
            | {
                "image": builder.write_file(f"p{value}.png", np.full((40, 40), value, np.uint8)),
                "ppi": 500,
                "age_days": value * 10,
            }
        )
    pairs = [
        (f"p{value}.png", name, score)
        for value in range(20)
        for name, score in (("e0.png", 9 * (value < 8)), ("e1.png", 1))
    ]
    builder.write_file("scores.csv", pd.DataFrame(pairs, columns=["probe", "exemplar", "score"]))
    options = {"scores": builder.directory / "scores.csv", "second_opinion": None}
    table = rl.studies.evaluate_verification(builder.write_manifest(), group_by="age_days", **options).tables[
        "by_age_days"
    ]
    assert table["age_days"].tolist() == ["0 to 30", "40 to 70", "80 to 110", "120 to 150", "160 to 190", "unstated"]
    assert table["tmr"].tolist() == [100, 100, 0, 0, 0, 0]
    with pytest.raises(rl.RidgelabError, match=r"unknown group_by column 'age'.*'age_days'"):
        rl.studies.evaluate_verification(builder.directory, group_by="age", **options)
