"""After any interruption no partial file is listed, and the same command completes the data set exactly."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster

import ridgelab as rl
from ridgelab.core import parallel
from ridgelab.formats.dataset import FILES
from ridgelab.formats.manifest import read_manifest

OPTIONS = {"fingers": 2, "styles": "glass + black powder;duct tape + white wetwop", "impressions": 3}
OPTIONS |= {"method": "simulation", "seed": 5}
# It fails a write midway, as a full disk does.
FILE_SIZE_LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); "
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture(scope="module")
def complete_dataset(tmp_path_factory):
    rl.generate(directory := tmp_path_factory.mktemp("expected_files"), **OPTIONS)
    return directory


def build_command(out, prelude=""):
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    return [
        sys.executable,
        "-c",
        f"{prelude}from ridgelab.cli import main; main()",
        "generate",
        f"--out={out}",
        *options,
    ]


def wait_for_path(path):
    for _ in range(6000):
        if path.exists():
            return
        time.sleep(0.02)
    raise TimeoutError(path)


def assert_resumes(directory, complete_dataset, read_directory_files):
    expected_files, manifest = read_directory_files(complete_dataset), directory / "manifest.csv"
    listed_files = pd.read_csv(manifest)[list(FILES)].stack().dropna() if manifest.exists() else []
    assert len(listed_files) < len(expected_files) - 3
    assert all((directory / name).read_bytes() == expected_files[Path(name)] for name in listed_files)
    rl.generate(directory, **OPTIONS)
    assert read_directory_files(directory) == expected_files
    assert not list(directory.rglob("*.partial"))


def test_killed_run_resumes(complete_dataset, tmp_path, read_directory_files):
    with subprocess.Popen(build_command(tmp_path), stderr=subprocess.DEVNULL) as run:
        wait_for_path(tmp_path / "images/s5-f00000")
        run.send_signal(signal.SIGSTOP)
        with pytest.raises(rl.RidgelabError, match="another run is writing"):
            rl.generate(tmp_path, **OPTIONS)
        run.kill()
    assert_resumes(tmp_path, complete_dataset, read_directory_files)


def test_run_resumes_after_full_disk(complete_dataset, tmp_path, read_directory_files):
    run = subprocess.run(build_command(tmp_path, FILE_SIZE_LIMIT), capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith(f"Error: {tmp_path}")
    assert "Traceback" not in run.stderr
    assert_resumes(tmp_path, complete_dataset, read_directory_files)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        yield local


def test_run_survives_killed_worker(complete_dataset, cluster, tmp_path, read_directory_files):
    with Client(cluster, set_as_default=False) as client:
        before = set(client.run(os.getpid).values())

        def kill_busy_worker():
            while not (busy := [address for address, tasks in client.processing().items() if tasks]):
                time.sleep(0.02)
            os.kill(client.run(os.getpid, workers=busy[:1])[busy[0]], signal.SIGKILL)

        Thread(target=kill_busy_worker, daemon=True).start()
        rl.generate(tmp_path, **OPTIONS, scheduler=cluster.scheduler_address)
        assert before - set(client.run(os.getpid).values())
    # Workers have one thread each, which rounds the exemplars' network differently from some other counts.
    actual_files, expected_files = read_directory_files(tmp_path), read_directory_files(complete_dataset)
    exact_names = [
        name
        for name in expected_files
        if name.stem != "exemplar" or torch.get_num_threads() <= parallel.MAX_THREAD_COUNT
    ]
    assert actual_files.keys() == expected_files.keys()
    assert [name for name in exact_names if actual_files[name] != expected_files[name]] == []


def test_jobs_run_on_workers_and_errors_propagate(cluster):
    assert os.getpid() not in set(parallel.run_jobs([os.getpid] * 40, cluster.scheduler_address))
    with pytest.raises(rl.RidgelabError, match=r"absent\.png"):
        list(parallel.run_jobs([partial(rl.read_print, "absent.png")], cluster.scheduler_address))
    with pytest.raises(rl.RidgelabError, match="scheduler nonsense://x: not reached"):
        parallel.set_scheduler("nonsense://x")


def test_worker_with_another_catalogue_is_refused(cluster, tmp_path, monkeypatch):
    (path := tmp_path / "path.yaml").write_text("styles: {glass: [white wetwop]}")
    monkeypatch.setenv("RIDGELAB_CATALOGUE", str(path))
    with pytest.raises(rl.RidgelabError, match="a worker's catalogue differs"):
        rl.generate(tmp_path / "out", fingers=1, styles="glass + black powder", scheduler=cluster.scheduler_address)


def test_studies_give_same_tables_on_cluster(complete_dataset, cluster):
    rows = read_manifest(complete_dataset).groupby("finger").head(2)[:4]
    studies = (
        rl.studies.evaluate_verification,
        partial(rl.studies.evaluate_local_errors, instruments="mindtct", second_opinion=None),
        rl.studies.evaluate_global_hallucination,
        rl.studies.evaluate_quality,
        partial(rl.studies.evaluate_identification, instruments="mindtct"),
    )
    for study, name in zip(studies, ("comparisons", "impressions", "impressions", "images", "candidates"), strict=True):
        local, remote = (study(rows, scheduler=address).tables[name] for address in (None, cluster.scheduler_address))
        assert len(local)
        pd.testing.assert_frame_equal(local, remote, rtol=0.02, atol=0.1)


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_interrupted_growth_loses_nothing_and_resumes(complete_dataset, tmp_path, read_directory_files, fault):
    rl.generate(tmp_path, **OPTIONS | {"fingers": 1, "impressions": 1})
    files, rows = read_directory_files(tmp_path), pd.read_csv(tmp_path / "manifest.csv", dtype=str)
    if fault == "kill":
        with subprocess.Popen(build_command(tmp_path), stderr=subprocess.DEVNULL) as run:
            wait_for_path(tmp_path / "masks/s5-f00001")
            run.kill()
    else:
        assert subprocess.run(build_command(tmp_path, FILE_SIZE_LIMIT), capture_output=True).returncode == 1
    assert all((tmp_path / name).read_bytes() == content for name, content in files.items() if len(name.parts) > 2)
    assert len(rows.merge(pd.read_csv(tmp_path / "manifest.csv", dtype=str))) == len(rows)
    assert_resumes(tmp_path, complete_dataset, read_directory_files)
