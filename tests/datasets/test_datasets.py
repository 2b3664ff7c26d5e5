import json
import shutil

import pytest
from PIL import Image

import ridgelab as rl
from ridgelab.core.output_directory import OutputDirectory
from ridgelab.datasets.export import export_dataset
from ridgelab.formats import dataset as dataset_format
from ridgelab.formats.images import encode_png, read_map
from ridgelab.formats.manifest import read_manifest
from ridgelab.formats.tables import read_table

SMALL = {"fingers": 2, "styles": "Duct tape + black adhesive-side powder; lined paper + 1,2-indanedione", "seed": 7}
ONE_STYLE = {"styles": "glass + black powder", "method": "simulation"}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    rl.generate(directory := tmp_path_factory.mktemp("set"), **SMALL)
    return directory


@pytest.fixture
def prints(tmp_path, finger, slap):
    (directory := tmp_path / "prints").mkdir()
    for name, scan in {"a": slap, "b": rl.render(finger, "plain", seed=5), "c": slap}.items():
        (directory / f"{name}.png").write_bytes(encode_png(scan.image))
    return directory


def test_dataset_layout_matches_manual(dataset):
    manifest = read_manifest(dataset)
    assert manifest.groupby("finger")["kind"].agg(list).tolist() == [["rolled", "latent", "latent"]] * 2
    latents = manifest[manifest["kind"] == "latent"]
    assert manifest.set_index("image")["finger"][latents["mate"]].tolist() == latents["finger"].tolist()
    for row in manifest.itertuples():
        with Image.open(row.image) as image:
            assert (image.mode, round(image.info["dpi"][0]), image.info["origin"]) == ("L", 500, "synthetic")
            assert all(read_map(path).shape == image.size[::-1] for path in (row.mask, row.guidance, row.clarity))
    description = json.loads((dataset / "dataset.json").read_text())
    assert (description["version"], description["parameters"]["seed"], len(description["weights"]["renderer"])) == (
        1,
        7,
        64,
    )


def test_sample_is_independent_of_other_samples(dataset, tmp_path, read_directory_files):
    rl.generate(tmp_path, fingers=1, styles=["lined paper + indanedione"], seed=7)
    subset, full_set = read_directory_files(tmp_path), read_directory_files(dataset)
    assert {path.name for path in subset if subset[path] != full_set[path]} == {
        "dataset.json",
        "manifest.csv",
        "record.json",
    }


def test_interrupted_run_resumes_to_same_files(dataset, tmp_path, monkeypatch, read_directory_files):
    write = dataset_format.write_atomically

    def write_until_disk_is_full(path, content):
        if "images/s7-f00001/lined" in path.as_posix():
            raise OSError("no space left")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(dataset_format, "write_atomically", write_until_disk_is_full)
        rl.generate(tmp_path, **SMALL)
    for read in (read_manifest, rl.PrintDataset, lambda path: export_dataset(path, "iso", tmp_path / ".export")):
        with pytest.raises(rl.RidgelabError, match="data set is incomplete"):
            read(tmp_path)
    listed_rows = read_table(tmp_path / "manifest.csv")
    assert len(listed_rows) == 5
    kept_path, deleted_path = (tmp_path / name for name in listed_rows["image"][:2])
    modification_time = kept_path.stat().st_mtime_ns
    deleted_path.unlink()
    rl.generate(tmp_path, **SMALL)
    assert read_directory_files(tmp_path) == read_directory_files(dataset)
    assert kept_path.stat().st_mtime_ns == modification_time


def test_occupied_directory_is_refused_and_unchanged(dataset, tmp_path, read_directory_files):
    before = read_directory_files(dataset)
    with pytest.raises(rl.RidgelabError, match=r"seed=7, but this run has seed=8"):
        rl.generate(dataset, **SMALL | {"seed": 8})
    with OutputDirectory(dataset, "generate", {}), pytest.raises(rl.RidgelabError, match="another run"):
        rl.generate(dataset, **SMALL)
    assert read_directory_files(dataset) == before
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(rl.RidgelabError, match=r"thesis\.tex"):
        rl.generate(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("option", ["exemplars", "reference"])
@pytest.mark.parametrize("name", ["missing", "empty", "broken.png"])
def test_unusable_input_is_named_and_nothing_is_written(tmp_path, option, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.png").write_text("not a PNG")
    with pytest.raises(rl.RidgelabError, match=name) as error:
        rl.generate(tmp_path / "out", **{option: tmp_path / name})
    assert "\n" not in str(error.value)
    assert not (tmp_path / "out").exists()


def test_impressions_keep_finger_id_of_manifest(prints, tmp_path):
    (prints / "manifest.csv").write_text("image,finger,mate\nb.png,00023,a.png\na.png,00023,\nc.png,../=x,\n")
    manifest = rl.generate(tmp_path / "out", exemplars=prints, **ONE_STYLE)
    assert manifest["finger"].value_counts().to_dict() == {"00023": 3, "../=x": 2}
    assert manifest[manifest["mate"] == ""]["source"].tolist() == ["c.png", "a.png"]
    assert all(image.startswith(str(tmp_path / "out" / "images")) for image in manifest["image"])
    with Image.open(manifest[manifest["kind"] == "latent"]["image"].iloc[0]) as image:
        assert image.info["identity"] == "real"
        assert "personal data" in image.info["Description"]


def test_unreadable_print_is_skipped_and_changed_input_is_refused(prints, tmp_path, caplog):
    (prints / "b.png").write_text("not a PNG")
    manifest = rl.generate(tmp_path / "out", exemplars=prints, **ONE_STYLE)
    assert set(zip(manifest["finger"], manifest["finger_known"], strict=True)) == {("a", "false"), ("c", "false")}
    assert "b.png" in caplog.text
    shutil.copy(prints / "a.png", prints / "b.png")
    with pytest.raises(rl.RidgelabError, match="different exemplars"):
        rl.generate(tmp_path / "out", exemplars=prints, **ONE_STYLE)


def test_latent_of_real_print_matches_its_mate(shared_data):
    first, second, impostor = (
        rl.read_print(shared_data / "prints" / "fvc2002-db1b" / f"{name}.png") for name in ("108_1", "108_2", "109_1")
    )
    latent = rl.render(rl.finger_from_print(first), "high quality, white tape, black wetwop", seed=1)
    assert rl.match(latent, second) > 1.5 * rl.match(latent, impostor)


@pytest.mark.parametrize("corrected_row", ["b.png,,real", "b.png,a.png,synthetic"], ids=["identity", "mate"])
def test_corrected_manifest_is_refused_as_changed_input(prints, tmp_path, corrected_row):
    header = "image,mate,identity\na.png,,synthetic\n"
    (prints / "manifest.csv").write_text(header + "b.png,,synthetic\n")
    rl.generate(tmp_path / "out", exemplars=prints, **ONE_STYLE)
    (prints / "manifest.csv").write_text(header + corrected_row)
    with pytest.raises(rl.RidgelabError, match="different exemplars"):
        rl.generate(tmp_path / "out", exemplars=prints, **ONE_STYLE)


def test_output_inside_exemplar_directory_is_not_read_as_input(prints):
    (prints / "c.png").unlink()
    first, second = (rl.generate(prints / "out", exemplars=prints, **ONE_STYLE) for _ in range(2))
    assert first.equals(second)
    assert set(second["finger"]) == {"a", "b"}


def test_quality_of_finger_does_not_depend_on_its_index(prints, tmp_path):
    (prints / "c.png").unlink()
    both = rl.generate(tmp_path / "both", exemplars=prints, **ONE_STYLE).query("finger == 'b' and kind == 'latent'")
    subset = rl.generate(tmp_path / "subset", exemplars=prints / "b.png", **ONE_STYLE).query("kind == 'latent'")
    assert both["quality"].tolist() == subset["quality"].tolist()
    assert (read_map(both["image"].iloc[0]) == read_map(subset["image"].iloc[0])).all()


def test_reference_has_its_own_ppi(prints, slap, tmp_path):
    (tmp_path / "lift.png").write_bytes(encode_png(slap.image.repeat(2, 0).repeat(2, 1), ppi=72))
    options = {"exemplars": prints / "a.png", "ppi": 500}
    manifests = [
        rl.generate(tmp_path / "1000", reference=tmp_path / "lift.png", reference_ppi=1000, **options),
        rl.generate(tmp_path / "500", reference=prints / "a.png", **options),
    ]
    first, second = (read_map(manifest["image"].iloc[-1]) for manifest in manifests)
    assert (first == second).all()


def test_slap_gives_one_finger_for_each_fingertip(shared_data, tmp_path):
    manifest = rl.generate(tmp_path, exemplars=shared_data / "prints/nist-slaps/sample_01.png", **ONE_STYLE)
    assert manifest.groupby("finger").size().to_dict() == {"sample_01-1": 2, "sample_01-2": 2}


def test_redraw_limit_is_recorded_in_manifest(dataset, tmp_path, monkeypatch):
    assert set(read_manifest(dataset)["redraw_limit_reached"]) == {"False"}
    monkeypatch.setattr("ridgelab.synthesis.render.count_contradictions", lambda *_: 100)
    manifest = rl.generate(tmp_path, fingers=1, styles="CrossMatch")
    assert set(zip(manifest["redraws"], manifest["redraw_limit_reached"], strict=True)) == {("3", "True")}
