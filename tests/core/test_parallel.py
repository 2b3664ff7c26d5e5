from threading import get_ident

import pytest
import torch

import ridgelab as rl
from ridgelab.core.parallel import run_jobs


@pytest.mark.parametrize("has_mps", [False, True])
def test_jobs_stay_on_calling_thread_only_with_mps(monkeypatch, has_mps):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert (set(run_jobs([get_ident] * 8)) == {get_ident()}) == has_mps


def test_dataset_does_not_depend_on_thread_count(tmp_path, read_directory_files):
    original_count = torch.get_num_threads()
    try:
        for thread_count in (1, 2):
            torch.set_num_threads(thread_count)
            rl.generate(tmp_path / str(thread_count), fingers=1, styles="glass + black powder", impressions=2)
    finally:
        torch.set_num_threads(original_count)
    assert read_directory_files(tmp_path / "1") == read_directory_files(tmp_path / "2")
