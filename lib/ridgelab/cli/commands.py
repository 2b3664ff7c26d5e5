"""The subcommands. Each imports its dependencies when it runs, so that `--help` loads no numpy or torch."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

import ridgelab as rl
from ridgelab.core.errors import RidgelabError
from ridgelab.core.units import OUTPUT_PPIS, PPI
from ridgelab.synthesis.renderers import BACKGROUNDS, METHODS

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
MINUTIAE_FORMATS = ["an2", "iso", "incits", "xyt", "xyt-m1"]
FORMAT_HELP = "ANSI/NIST-ITL, ISO 19794-2:2005, INCITS 378-2004, or NBIS's .xyt in its own or its -m1 convention."

out_option = click.option(
    "--out", "output_directory", required=True, type=PATH, metavar="DIR", help="Output directory."
)
device_option = click.option("--device", help="A torch device such as cpu or cuda.  [default: chosen automatically]")
ppi_option = click.option("--ppi", type=float, help="Resolution of the input images.  [default: from each file]")
output_ppi_option = click.option(
    "--output-ppi", type=click.Choice(OUTPUT_PPIS), default=PPI, help="Resolution of the output."
)
polarity_option = click.option(
    "--light-ridges/--dark-ridges", default=None, help="Polarity of the input images.  [default: estimated]"
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")


class OneLineErrorGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently when a pager closes
        except (RidgelabError, OSError) as error:
            message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
            raise click.ClickException(" ".join(str(message).splitlines())) from error


@click.group(cls=OneLineErrorGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="ridgelab")
def main() -> None:
    """Synthetic latent fingerprints with true minutiae labels, and studies of any generator's fidelity."""


@main.command()
@click.argument("notebooks", nargs=-1)
@out_option
@click.option("--preset", type=click.Choice(["quick", "paper"]), help="Size of the run.  [default: quick]")
@click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="A notebook parameter.")
@click.option("-f", "parameter_file", type=PATH, metavar="FILE", help="A YAML file of parameters; -p overrides it.")
@scheduler_option
def run(
    notebooks: tuple[str, ...],
    output_directory: Path,
    pairs: tuple[tuple[str, str], ...],
    parameter_file: Path | None,
    **options: str | None,
) -> None:
    """Run notebooks and write DIR/report.html.

    NOTEBOOKS are names, with or without their number, or paths. The default is 01 to 06.
    """
    from ridgelab.cli.runner import find_notebooks, run_notebooks
    from ridgelab.formats.parameter_files import read_parameters

    if "out" in dict(pairs):
        raise RidgelabError("set the output directory with --out, not -p")
    values = (read_parameters(parameter_file) if parameter_file else {}) | dict(pairs) | _drop_unset(options)
    run_notebooks(find_notebooks(notebooks), output_directory, values)
    click.echo(f"Wrote {output_directory / 'report.html'}")


@main.command()
@out_option
@click.option("--fingers", type=COUNT, metavar="N", help="Number of new fingers.  [default: 5]")
@click.option("--subject-count", type=COUNT, metavar="N", help="Number of new subjects, with ten fingers each.")
@click.option(
    "--pattern-frequencies", type=click.Choice(["natural", "equal"]), default="natural", help="Of --fingers' patterns."
)
@click.option("--exemplars", type=PATH, help="Take fingers from real prints: an image, a directory or a manifest.")
@click.option(
    "--styles",
    metavar="all|sensors|none|NAME;NAME...",
    help="See `ridgelab styles`.  [default: all latent styles, or the reference's alone]",
)
@click.option(
    "--reference", type=PATH, help="Copy the appearance of these latents: an image, a directory or a manifest."
)
@click.option("--impressions", type=COUNT, default=1, metavar="K", help="Impressions of each finger in each style.")
@click.option("--quality", type=click.Choice(["low", "average", "high", "mixed"]), default="mixed")
@click.option(
    "--method", metavar=f"{'|'.join(METHODS)}|FILE.py", default="diffusion", help="A renderer or plug-in file."
)
@click.option(
    "--backgrounds",
    type=click.Choice(BACKGROUNDS),
    default="style",
    help="The background for style-transfer and blend: the style's surface, or one from the plain or the text set.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--image-mode", type=click.Choice(["grayscale", "photograph"]), help="[default: grayscale]")
@click.option(
    "--factor",
    "factors",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE|LOW:HIGH",
    help="Set a factor; see `ridgelab factors`.",
)
@click.option(
    "--targets", metavar="all|none|NAME;NAME...", help="Dense targets to store.  [default: all but correspondence_map]"
)
@click.option("--split-percentages", metavar="80/10/10", help="Divide the subjects into train, validation and test.")
@click.option("--held-out-surfaces", metavar="NAME;NAME...", help="Surfaces that only the test split has.")
@output_ppi_option
@ppi_option
@click.option("--reference-ppi", type=float, help="Resolution of the references.  [default: --ppi]")
@polarity_option
@click.option(
    "--reference-light-ridges/--reference-dark-ridges",
    default=None,
    help="Polarity of the references.  [default: as the input images]",
)
@click.option("--bank", type=PATH, metavar="DIR", help="A style bank of your own.")
@click.option("--weights", type=PATH, metavar="DIR", help="Weights of your own.")
@device_option
@scheduler_option
def generate(output_directory: Path, **options: Any) -> None:
    """Write a data set of labelled prints.

    A stopped run resumes when it is started again. A larger --fingers, --subject-count or --impressions extends it.
    """
    if len(provided := [name for name in ("fingers", "subject_count", "exemplars") if options[name]]) > 1:
        raise RidgelabError(f"give --{provided[0]} or --{provided[1]}, not both".replace("_", "-"))
    names = [name for name, _ in options["factors"]]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise RidgelabError(f"--factor {repeated[0]} is given twice")

    manifest = rl.generate(output_directory, **_drop_unset(options | {"factors": dict(options["factors"])}))
    finger_count = manifest["finger"].nunique()
    click.echo(f"{output_directory / 'manifest.csv'} lists {len(manifest)} images of {finger_count} fingers")


@main.command()
def styles() -> None:
    """List the built-in styles."""
    rows = [("STYLE", "FAMILY", "ORIGIN"), *rl.list_styles()[["style", "family", "origin"]].itertuples(index=False)]
    width = max(len(row[0]) for row in rows)
    for style, family, origin in rows:
        click.echo(f"{style:{width}}  {family:16}  {origin}")


@main.command()
def factors() -> None:
    """List the factors of `generate --factor`, with their values."""
    from ridgelab.synthesis.factors import FACTORS

    for name, factor in FACTORS.items():
        separator = ", " if isinstance(factor.values[0], str | bool) else ":"
        click.echo(f"{name:24}  {separator.join(str(value).removesuffix('.0') for value in factor.values)}")


@main.command()
@click.argument("dataset", type=PATH)
@click.option(
    "--format",
    "format_name",
    required=True,
    type=click.Choice([*MINUTIAE_FORMATS, "webdataset"]),
    help=f"{FORMAT_HELP} Or WebDataset shards.",
)
@out_option
@click.option("--hidden", is_flag=True, help="Also write the minutiae that are labelled as not visible.")
@output_ppi_option
def export(dataset: Path, format_name: str, output_directory: Path, **options: Any) -> None:
    """Write a data set's minutiae, or all of it as WebDataset shards, for other tools."""
    index = rl.export_dataset(dataset, format_name, output_directory, **options)
    click.echo(f"{output_directory / 'index.csv'} lists {len(index)} exported files")


@main.command()
@click.argument("path", type=PATH)
@out_option
@click.option(
    "--format", "format_name", type=click.Choice(["csv", *MINUTIAE_FORMATS]), default="csv", help=f"CSV, {FORMAT_HELP}"
)
@click.option("--extractor", metavar="leader|mindtct|FILE.py", default="leader", help="An extractor or plug-in file.")
@ppi_option
@polarity_option
@device_option
def extract(path: Path, output_directory: Path, format_name: str, **options: Any) -> None:
    """Extract the minutiae of prints, and write a file for each.

    PATH is an image, a directory or a manifest.
    """
    index = rl.extract_directory(path, output_directory, format_name, **options)
    click.echo(f"{output_directory / 'index.csv'} lists {len(index)} minutiae files")


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="[DIR] [JUPYTERLAB OPTIONS]")
def lab(arguments: tuple[str, ...]) -> None:
    """Copy the notebooks to DIR and open JupyterLab there.

    DIR is ./notebooks by default. Your edits and outputs are never overwritten.
    """
    from ridgelab.cli.notebook_copies import copy_notebooks

    options = list(arguments)
    directory = Path(options.pop(0) if options and not options[0].startswith("-") else "notebooks")
    for message in copy_notebooks(directory):
        click.echo(message)
    os.chdir(directory)
    _start_server("jupyterlab", "--ip=127.0.0.1", *options)


@main.command()
@click.argument("packet", type=PATH)
@click.option("--port", type=click.IntRange(1, 65535), default=8866, help="The next free one is used if it is taken.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def practice(packet: Path, port: int, no_browser: bool) -> None:
    """Open a trainee's page for a practice packet.

    Work is saved in the directory PACKET-answers.
    """
    from ridgelab.course.packet import NOTEBOOK_PATH, Packet

    Packet.open(packet)
    packet = packet.resolve()
    # Voilà gets the built-in notebook and settings, so opening a packet runs none of its sender's code.
    os.chdir(NOTEBOOK_PATH.parent)
    options = [str(NOTEBOOK_PATH), "--Voila.ip=127.0.0.1", f"--port={port}", "--token", *["--no-browser"] * no_browser]
    _start_server("voila", *options, RIDGELAB_PACKET=str(packet))


@main.command()
@click.argument("directory", type=PATH)
def grade(directory: Path) -> None:
    """Grade a class's answers.

    DIRECTORY is the examiner_training directory, with the trainees' files in its packet-answers.
    """
    report = rl.grade_answers(directory)
    for problem in report.problems:
        click.echo(f"Not graded: {problem}", err=True)
    click.echo(f"{directory / 'grades' / 'class_report.html'} grades {len(report.progress)} answer file(s)")


def _drop_unset(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _start_server(module: str, *arguments: str, **variables: str) -> None:
    # This environment's kernel takes precedence over any that the user has registered under the same name.
    environment = os.environ | {"JUPYTER_PREFER_ENV_PATH": "1"} | variables
    command = [sys.executable, "-P", "-m", module, *arguments]
    if sys.platform == "win32":  # there `execve` starts a second process and returns the console to the shell
        signal.signal(signal.SIGINT, lambda *_: None)  # the server gets Ctrl+C too, and shuts its kernels down
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


@main.command()
@click.option("--data", required=True, type=PATH, help="Real prints to train on: a directory or a manifest.")
@out_option
@click.option("--part", type=click.Choice(["all", "shapes", "bank", "renderer", "transfer", "reader"]), default="all")
@click.option("--steps", type=COUNT, metavar="N", help="Training steps.  [default: as for the built-in weights]")
@device_option
def train(data: Path, output_directory: Path, part: str, steps: int | None, device: str | None) -> None:
    """Train the models, and derive the banks, from real prints."""
    from ridgelab.training.pipeline import train_models

    train_models(data, output_directory, part=part, steps=steps, device=device)
