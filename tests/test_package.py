import ast
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "lib" / "ridgelab"
# Each package imports only from those before it.
LAYERS = [
    *("__version__", "core", "assets", "image_processing", "formats", "analysis", "synthesis", "datasets", "studies"),
    *("training", "widgets", "course", "plots", "method_comparison", "parameters", "cli"),
]


def test_imports_run_one_way():
    edges = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = [(prefix + alias.name).split(".") for alias in node.names]
                importer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
                # The top-level package exposes every layer, so only the highest one may import it.
                edges |= {(importer, [*name, "cli"][1]) for name in names if name[0] == "ridgelab"}
    assert ("studies", "analysis") in edges
    assert [edge for edge in edges if LAYERS.index(edge[0]) < LAYERS.index(edge[1])] == []
    assert not edges & {("studies", "synthesis"), ("studies", "datasets")}  # they evaluate any generator's output


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_contain_no_outputs(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])


def test_wheel_contains_all_files_and_runs_from_empty_directory(tmp_path):
    def run_python(*arguments, **options):
        return subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True, text=True, **options
        ).stdout

    run_python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
        sizes = {file.filename: file.file_size for file in wheel.infolist()}
    expected_names = {
        f"ridgelab/{path.relative_to(PACKAGE).as_posix()}" for path in PACKAGE.rglob("*.*") if path.suffix != ".pyc"
    }
    expected_names |= {f"ridgelab/notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb")}
    assert {name for name in expected_names - set(sizes) if "/." not in name} == set()
    assert sum(size for name, size in sizes.items() if name.endswith(".safetensors")) < 25e6

    (empty_directory := tmp_path / "empty").mkdir()
    offline_options = {
        "cwd": empty_directory,
        "env": os.environ | {"PYTHONPATH": str(site), "HF_HOME": str(empty_directory), "HF_HUB_OFFLINE": "1"},
    }
    script = "from ridgelab.cli.runner import find_notebooks; print(find_notebooks(['02'])[0])"
    assert run_python("-c", script, **offline_options).startswith(str(site))
    command = ["run", "generation", "--out", "out", "-p", "fingers", "1", "-p", "styles", "CrossMatch"]
    run_python("-c", "from ridgelab.cli import main; main()", *command, **offline_options)
    assert (empty_directory / "out" / "report.html").read_text("utf-8").count("<img") == 8
