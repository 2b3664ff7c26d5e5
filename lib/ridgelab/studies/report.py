"""One self-contained page of the results in a run's output directory."""

import base64
import json
from pathlib import Path
from typing import Any

import pandas as pd

from ridgelab import __version__
from ridgelab.core.errors import RidgelabError
from ridgelab.core.output_directory import OutputDirectory, OutputRecord, create_legacy_record
from ridgelab.formats.manifest import read_manifest
from ridgelab.studies import paper
from ridgelab.studies.inputs import hash_manifest
from ridgelab.studies.presentation import format_table, render_template
from ridgelab.studies.statistics import SUFFIXES
from ridgelab.studies.storage import PAGE_FILE, SUMMARY_FILE, read_result_file

REPORT_FILE = "report.html"
GALLERIES = {"style_bank": "Style bank", "generation": "Generation"}
STUDIES = {  # directory: title, question, headline figures
    "verification": ("Verification", "Do impressions match their exemplars?", ["tmr"]),
    "quality": ("Quality", "Is their quality like that of real prints?", ["nfiq2_mean"]),
    "local_errors": ("Local errors", "Are minutiae lost or invented?", ["removal", "addition"]),
    "global_hallucination": ("Global hallucination", "Is the print where it was asked to be?", ["error_rate"]),
    "identification": ("Identification", "Is the mate found in a gallery?", ["rank_1", "rank_20"]),
    "method_comparison": ("Method comparison", "Which way of rendering suits what?", []),
}
type Section = dict[str, Any]  # the context of templates/report.html


def write_report(out: str | Path) -> Path:
    """Write `out/report.html`, one self-contained page of the studies in `out`, and return its path.

    A study is included if it was written by `result.write_files(Path(out, result.name))`. The page shows the data set
    that was studied last, and names the studies of any other.
    """
    with OutputDirectory(out, "run", {}, read_legacy_run_record) as output:
        output.stage_file(REPORT_FILE, render_report(output.path))
        output.commit(keep_previous_files=True)
    return output.path / REPORT_FILE


def render_report(out: str | Path) -> str:
    """The page for the data set that was studied last. Results for other data sets are named, and not shown.

    The method comparison is always shown: it generates data sets of its own, and has no headline figure.
    """
    out = Path(out).expanduser()
    studies = [out / name for name in STUDIES if (out / name / PAGE_FILE).exists()]
    finished = [path for path in studies if (path / SUMMARY_FILE).exists() and path.name != "method_comparison"]
    latest = max(finished, key=lambda path: (path / SUMMARY_FILE).stat().st_mtime_ns, default=None)
    dataset_keys = _read_dataset_keys(latest) if latest else []

    sections = []
    for name, title in GALLERIES.items():
        if any(out.glob(f"{name}/*.png")):
            if name == "generation" and latest and not _is_studied(out / name / "dataset", dataset_keys):
                content: Section = {"omission": "Not shown: its figures are of another data set than the one studied."}
            else:
                content = _read_gallery(out / name)
            sections.append({"id": name, "title": title} | content)
    for directory in studies:
        title, question, headlines = STUDIES[directory.name]
        if not (directory / SUMMARY_FILE).exists():  # 0.1.0 wrote a study's files one by one
            content = {"omission": "This study did not finish."}
        elif directory in finished and _read_dataset_keys(directory) != dataset_keys:
            content = {"omission": _describe_other_dataset(directory)}
        else:
            content = _read_study(directory, headlines)
        sections.append({"id": directory.name, "title": title, "question": question} | content)
    return render_template("report.html", sections=sections, caveat=paper.CAVEAT, version=__version__)


def read_legacy_run_record(directory: Path) -> OutputRecord | None:
    """Adopt the report and the executed notebooks of a 0.1.0 run."""
    names = [path.name for path in directory.glob("*.ipynb") if _is_executed_notebook(path)]
    if (directory / REPORT_FILE).is_file() and b"ridgelab" in (directory / REPORT_FILE).read_bytes():
        names.append(REPORT_FILE)
    return create_legacy_record(directory, "run", names) if names else None


def _is_executed_notebook(path: Path) -> bool:
    try:
        return "papermill" in json.loads(path.read_bytes())["metadata"]
    except OSError, ValueError, KeyError, TypeError:
        return False


def _read_dataset_keys(directory: Path) -> list[str]:
    """The content hashes of a study's data sets; for 0.1.0, which stored none, their paths."""
    hashes = read_result_file(directory / PAGE_FILE).get("datasets")
    paths = read_result_file(directory / SUMMARY_FILE)["dataset"]
    return hashes or sorted(str(Path(path).resolve()) for path in paths)


def _is_studied(dataset: Path, dataset_keys: list[str]) -> bool:
    try:
        return str(dataset.resolve()) in dataset_keys or hash_manifest(read_manifest(dataset)) in dataset_keys
    except RidgelabError:  # deleted or incomplete
        return False


def _describe_other_dataset(directory: Path) -> str:
    names = "; ".join(read_result_file(directory / SUMMARY_FILE)["dataset"])
    has_hashes = "datasets" in read_result_file(directory / PAGE_FILE)
    cause = "on another data set" if has_hashes else "on another data set, or by an earlier release"
    return f"Not shown: it was measured {cause} ({names}, as it was then). Run it again on this one."


def _encode_data_url(path: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


def _read_gallery(directory: Path) -> Section:
    blocks = [
        {"kind": "figure", "caption": path.stem.replace("_", " ").capitalize(), "url": _encode_data_url(path)}
        for path in sorted(directory.glob("*.png"))
    ]
    return {"blocks": blocks}


def _read_study(directory: Path, headlines: list[str]) -> Section:
    summary = read_result_file(directory / SUMMARY_FILE)
    blocks = [
        block | ({"url": _encode_data_url(directory / name)} if block["kind"] == "figure" else {})
        for name, block in read_result_file(directory / PAGE_FILE)["blocks"].items()
        if (directory / name).exists()
    ]
    figures = {name + suffix: summary[name + suffix] for name in headlines for suffix in SUFFIXES}
    text = format_table(pd.DataFrame([figures], dtype=float))
    return {"blocks": blocks, "summary": summary, "headlines": {name: cells[0] for name, cells in text.items()}}
