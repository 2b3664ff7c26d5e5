"""The public names: their reference page, their examples, their types, and the notebooks' use of them."""

import ast
import doctest
import inspect
import os
import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import is_protocol

import pytest

import ridgelab as rl
from ridgelab.cli.notebook_source import list_imports, parse_cells, read_notebook, resolve_dotted_path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "lib" / "ridgelab"
REFERENCE = runpy.run_path(str(ROOT / "docs" / "make_api_reference.py"))
NOTEBOOK_PATHS = [*sorted(ROOT.glob("notebooks/*.ipynb")), PACKAGE / "course" / "served" / "practice.ipynb"]
PATHS_WITH_EXAMPLES = sorted(path for path in PACKAGE.rglob("*.py") if ">>> " in path.read_text("utf-8"))


@pytest.fixture(scope="module")
def public_objects():
    return {
        f"{module_name}.{name}": value
        for module_name in REFERENCE["PUBLIC_MODULES"]
        for name, value in REFERENCE["list_public_objects"](module_name).items()
    }


def find_internal_paths(code, public_paths):
    """The dotted paths into ridgelab, by import or by attribute access, that are not public."""
    imports = list_imports(code)
    attributes = [node for node in ast.walk(code) if isinstance(node, ast.Attribute)]
    prefixes = {node.value for node in attributes}
    paths = {path for _, path in imports}
    paths |= {resolve_dotted_path(node, dict(imports)) for node in attributes if node not in prefixes}
    return {
        path
        for path in paths - set(REFERENCE["PUBLIC_MODULES"])
        if path.startswith("ridgelab.") and not any(re.match(rf"{re.escape(name)}\b", path) for name in public_paths)
    }


def test_import_loads_no_numerical_library():
    script = "import sys, ridgelab; dir(ridgelab); print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ridgelab" in module_names and not {"numpy", "pandas", "torch"} & set(module_names)


def test_reference_page_is_up_to_date():
    actual = REFERENCE["OUTPUT_PATH"].read_text("utf-8")
    assert actual == REFERENCE["format_reference"](), "run `python docs/make_api_reference.py`"


def test_public_functions_and_classes_have_docstrings(public_objects):
    # A protocol is documented by its method.
    objects = {path: value for path, value in public_objects.items() if callable(value) and not is_protocol(value)}
    assert [path for path, value in objects.items() if not REFERENCE["format_docstring"](value)] == []


@pytest.mark.parametrize("path", PATHS_WITH_EXAMPLES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_docstring_examples_give_documented_output(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"))
    # Only `rl` is defined, as in a user's session.
    result = doctest.testmod(module, globs={"rl": rl}, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert result.attempted > 0 and result.failed == 0


def test_mypy_resolves_each_public_name_to_its_definition(public_objects, tmp_path):
    # The direct submodules, such as `studies`, must be visible without an import of their own.
    imports = [f"import {name}" for name in REFERENCE["PUBLIC_MODULES"] if name.count(".") != 1]
    lines = [*imports, *(f"reveal_type({path})" for path in public_objects), "ridgelab.misspelt_name"]
    (script := tmp_path / "program.py").write_text("\n".join(lines))
    # Without site packages, as reading torch's types would take most of the time.
    options = ["--no-site-packages", "--follow-imports=silent", f"--cache-dir={os.devnull}"]
    command, environment = [sys.executable, "-m", "mypy", *options, script], os.environ | {"MYPYPATH": "lib"}
    output = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True).stdout
    *notes, error = [line for line in output.splitlines() if "program.py" in line]
    assert 'has no attribute "misspelt_name"' in error
    for (path, value), note in zip(public_objects.items(), notes, strict=True):
        revealed_type = note.partition("Revealed type is ")[2].strip('"')
        assert revealed_type not in ("", "Any"), path
        if inspect.isfunction(value):
            assert all(f"{name}:" in revealed_type for name in inspect.signature(value).parameters), path
        elif inspect.isclass(value):
            assert revealed_type.endswith(f"{value.__module__}.{value.__name__}"), path


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_notebooks_use_only_public_names(path, public_objects):
    code = parse_cells(read_notebook(path))
    assert any(imported_path.startswith("ridgelab") for _, imported_path in list_imports(code))
    assert find_internal_paths(code, public_objects) == set()


@pytest.mark.parametrize(
    "source",
    [
        "import ridgelab.core.errors",
        "from ridgelab.plots import bank",
        "import ridgelab as rl; rl.synthesis.render.render",
        "from ridgelab import studies; studies.paper.FMR",
    ],
)
def test_internal_name_is_detected(source, public_objects):
    assert len(find_internal_paths(ast.parse(source), public_objects)) == 1


def run_page(name):
    page, namespace = (ROOT / "docs" / name).read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), namespace)
    return namespace


def test_training_data_page_runs_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = run_page("training-data.md")
    assert len(namespace["pairs"]) == 1 and namespace["batch"]["orientation_field"].shape == (4, 1, 128, 128)


def test_library_page_runs_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = run_page("library.md")
    assert len(namespace["prints"]) == 1 and namespace["minutiae"].attrs["ppi"] == 1000
    assert namespace["pyplot"].gca().has_data()
    assert (tmp_path / "results" / "verification" / "summary.json").is_file()
    namespace["pyplot"].close("all")
