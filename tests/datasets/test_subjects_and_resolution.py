"""Data sets of subjects, and at 1000 ppi."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ridgelab as rl
from ridgelab.cli import main
from ridgelab.datasets.finger_sources import list_new_fingers
from ridgelab.datasets.splits import SplitPlan
from ridgelab.formats.minutiae import read_minutiae
from ridgelab.parameters import GenerationParameters


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("subjects")
    run_command("generate", "--out", directory, "--subject-count", 1, "--styles", "none", "--output-ppi", 1000)
    return directory


def test_subject_has_one_exemplar_for_each_position(directory):
    rows = rl.read_manifest(directory)
    assert rows["finger_position"].astype(int).tolist() == list(range(1, 11))
    assert set(zip(rows["kind"], rows["ppi"], rows["method"], strict=True)) == {("rolled", "1000", "simulation")}
    (subject_id,), row = set(rows["subject_id"]), rows.iloc[1]
    finger = rl.create_subject(int(subject_id.removeprefix("subject-"))).fingers[2]
    assert (row["pattern"], int(row["ridge_count"])) == (finger.pattern, finger.ridge_count)
    pores = pd.read_csv(row["level3_features"]).query("type == 'pore'")
    assert len(pores) > 500 and pores["id"].isin(finger.level3_features["id"]).all()


def test_readers_give_500_ppi_unless_asked(directory):
    path = rl.read_manifest(directory)["image"].iloc[0]
    assert (rl.read_print(path).image.shape, rl.read_print(path, output_ppi=1000).ppi) == ((750, 800), 1000)
    coarse, fine = rl.PrintDataset(directory)[0], rl.PrintDataset(directory, output_ppi=1000)[0]
    assert (coarse["mask"].shape, fine["mask"].shape) == ((1, 750, 800), (1, 1500, 1600))
    np.testing.assert_allclose(fine["minutiae"][:, :2], 2 * coarse["minutiae"][:, :2] + 0.5, atol=0.01)


@pytest.mark.parametrize("format_name", ["an2", "iso"])
def test_export_at_either_resolution_has_the_same_minutiae(directory, tmp_path, format_name):
    rows = pd.read_csv(directory / "manifest.csv")[:1]
    rows.to_csv(manifest := directory / f"{format_name}.csv", index=False)
    tables = []
    for ppi in (500, 1000):
        run_command("export", manifest, "--format", format_name, "--out", tmp_path / str(ppi), "--output-ppi", ppi)
        tables.append(read_minutiae(next((tmp_path / str(ppi)).glob(f"*.{format_name}")))[["x", "y"]])
    np.testing.assert_allclose(tables[1], 2 * tables[0], atol=2.5)
    with pytest.raises(rl.RidgelabError, match="output_ppi"):
        rl.export_dataset(manifest, format_name, tmp_path / "1000")


def test_studies_measure_1000_ppi_as_they_do_500(tmp_path):
    rows = rl.generate(tmp_path / "set", fingers=2, styles="Identix", quality="high", output_ppi=1000)
    options = {"second_opinion": None, "cache_directory": tmp_path / "cache"}
    assert rl.studies.evaluate_verification(rows, **options).summary["tmr"] == 100
    summary = rl.studies.evaluate_local_errors(rows, **options).summary
    assert summary["removal"] < 15 and summary["addition"] < 15
    assert rl.studies.evaluate_global_hallucination(rows).summary["error_rate"] == 0


def test_paper_preset_has_twenty_fingers_of_each_pattern():
    options = GenerationParameters(preset="paper").options
    sources = list_new_fingers(options["fingers"], 0, options["pattern_frequencies"], SplitPlan())
    assert pd.Series([source.pattern for source in sources]).value_counts().to_dict() == dict.fromkeys(rl.PATTERNS, 20)
    assert GenerationParameters().options["pattern_frequencies"] == "natural"


def test_conflicting_finger_sources_are_refused(tmp_path):
    with pytest.raises(rl.RidgelabError, match="give fingers or subject_count, not both"):
        rl.generate(tmp_path, fingers=2, subject_count=1)
    with pytest.raises(rl.RidgelabError, match="'equal' applies to fingers, not to subject_count"):
        rl.generate(tmp_path, subject_count=1, pattern_frequencies="equal")
