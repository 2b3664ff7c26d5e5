"""The table in docs/speed.md: `python benchmarks/speed.py [--large]`, on an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from unittest import mock

import click
import pandas as pd
import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader

import ridgelab as rl
from ridgelab.analysis.cylinder_matching import compare_all_cylinders
from ridgelab.analysis.cylinders import encode_cylinders
from ridgelab.analysis.extraction import LATENT_THRESHOLD, extract_with_leader
from ridgelab.analysis.pairing import pair_minutiae
from ridgelab.core.devices import choose_device, use_mixed_precision
from ridgelab.core.parallel import keep_freed_memory, run_in_threads
from ridgelab.datasets.generation_config import GenerationConfig
from ridgelab.synthesis.renderers import METHODS, sampling
from ridgelab.synthesis.styles.catalogue import load_catalogue

STYLES = load_catalogue().latent_styles[:50]
PROGRAM = Path(sys.executable).with_name("ridgelab")


def print_row(label: str, result: str) -> None:
    print(f"| {label} | {result} |", flush=True)


def measure_seconds(function: Callable[[int], object], count: int) -> float:
    """The mean of `count` calls, after a warm-up call."""
    function(count)
    start = time.perf_counter()
    for index in range(count):
        function(index)
    return (time.perf_counter() - start) / count


@torch.inference_mode()
def measure_baseline_step(device: torch.device) -> float:
    """Stable Diffusion 1.5's UNet with a ControlNet at 512², with random weights, in ridgelab's precision."""
    with use_mixed_precision(device):
        dtype = torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
    with torch.device("meta"):
        models = UNet2DConditionModel(cross_attention_dim=768), ControlNetModel(cross_attention_dim=768)
    unet, control = (torch.nn.Module.to(model, dtype).to_empty(device=device) for model in models)
    for parameter in (*unet.parameters(), *control.parameters()):
        parameter.uniform_(-0.02, 0.02)
    for model in (unet, control):
        torch.nn.Module.to(model, memory_format=torch.channels_last)
    shapes = (1, 4, 64, 64), (1, 77, 768), (1, 3, 512, 512)
    latents, text, ridges = (torch.randn(shape, dtype=dtype, device=device) for shape in shapes)

    def run_step(_: int) -> None:
        down_residuals, mid_residual = control(latents, 500, text, ridges, return_dict=False)
        residuals = {"down_block_additional_residuals": down_residuals, "mid_block_additional_residual": mid_residual}
        unet(latents, 500, text, **residuals)[0].cpu()

    return measure_seconds(run_step, 3)


def measure_generation(step_seconds: float) -> None:
    """A run of 200 latents. Their time includes the four fingers and their rolled exemplars."""
    durations: dict[str, list[float]] = {"network": [], "all": []}

    def add_timer(name: str, function: Callable) -> Callable:
        def call_timed(*arguments: object, **keywords: object) -> object:
            start, result = time.perf_counter(), function(*arguments, **keywords)
            result.cpu() if isinstance(result, torch.Tensor) else None  # waits for the device
            durations[name].append(time.perf_counter() - start)
            return result

        return call_timed

    with (
        tempfile.TemporaryDirectory() as directory,
        mock.patch.object(sampling, "run_denoising_loop", add_timer("network", sampling.run_denoising_loop)),
        mock.patch.object(GenerationConfig, "create_samples", add_timer("all", GenerationConfig.create_samples)),
    ):
        start = time.perf_counter()
        rl.generate(directory, fingers=4, styles=STYLES, seed=77)
        seconds = (time.perf_counter() - start) / 200
    print_row(
        "A labelled latent on disk, in a run of 200",
        f"{1000 * seconds:.0f} ms, 1/{step_seconds / seconds:.0f} of a step, {1 / seconds:.0f} a second",
    )
    print_row(
        "Outside the network, in that run", f"{100 - 100 * sum(durations['network']) / sum(durations['all']):.0f}%"
    )


def measure_extraction_and_matching() -> None:
    os.environ["KERAS_BACKEND"] = "torch"
    import pyfing

    images = [rl.render(rl.new_finger(seed=seed), f"{STYLES[4 * seed]}, high", seed=seed).image for seed in range(10)]
    reference_extractor = pyfing.Leader(pyfing.LeaderParameters(minutia_quality_threshold=LATENT_THRESHOLD))
    expected, detected = {}, []

    def run_reference_extractor(index: int) -> None:
        expected[index] = pd.DataFrame(reference_extractor.run(images[index % 10]))

    def extract_all(_: int) -> None:
        detected[:] = run_in_threads(partial(extract_with_leader, image, LATENT_THRESHOLD) for image in images)

    with torch.no_grad():
        reference_seconds = measure_seconds(run_reference_extractor, 10)
    seconds = measure_seconds(extract_all, 1) / 10
    paired_count = sum(len(pair_minutiae(detected[index], expected[index], 1)) for index in range(10))
    total_count = sum(max(len(detected[index]), len(expected[index])) for index in range(10))
    print_row(
        "Minutiae of a 512² latent",
        f"{1000 * seconds:.0f} ms, {reference_seconds / seconds:.1f} times pyfing's speed; "
        f"{paired_count} of {total_count} minutiae the same",
    )
    probes = [encode_cylinders(minutiae) for minutiae in detected]
    rolled = (rl.render(rl.new_finger(seed=seed), "inked card").minutiae for seed in range(10))
    gallery = list(map(encode_cylinders, rolled)) * 24
    keep_freed_memory()
    jobs = [partial(compare_all_cylinders, probes * 3, gallery)] * 8
    with threadpool_limits(1, "blas"):
        seconds = measure_seconds(lambda _: list(run_in_threads(jobs)), 1)
    print_row(
        "Matching latents with rolled prints", f"{len(jobs) * 3 * len(probes) * len(gallery) / seconds:,.0f} pairs/s"
    )


def measure_loading(step_seconds: float) -> None:
    loader = DataLoader(
        rl.PrintStream(seed=77), 16, num_workers=os.process_cpu_count(), collate_fn=rl.PrintStream.collate
    )
    batches, batch_count = iter(loader), 100 * loader.num_workers  # each worker generates eight fingers for these
    start = time.perf_counter()
    for _ in islice(batches, batch_count):
        pass
    seconds = (time.perf_counter() - start) / batch_count / 16
    del batches
    print_row(
        "A streamed 256² crop, with a worker for each core",
        f"{1000 * seconds:.0f} ms, 1/{step_seconds / seconds:.0f} of a step",
    )
    with tempfile.TemporaryDirectory() as directory:
        rl.generate(directory, fingers=1, styles=STYLES, method="simulation", seed=77)
        dataset = rl.PrintDataset(directory, filters={"kind": "latent"})
        print_row(
            "`PrintDataset`, in one process",
            f"{1 / measure_seconds(lambda index: dataset[index % 50], 500):.0f} items/s",
        )


def measure_command(name: str, *arguments: str) -> None:
    """Time and peak memory, start-up included."""
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        process = subprocess.Popen([PROGRAM, *arguments, "--out", directory], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise click.ClickException(f"{name} failed")
        print_row(name, f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB")


def measure_start_up() -> None:
    script = "import sys, ridgelab.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    start, module_names = (
        time.perf_counter(),
        subprocess.check_output([sys.executable, "-c", script], text=True).split(),
    )
    heavy_modules = ", ".join({"torch", "keras"} & set(module_names)) or "no torch or keras"
    print_row("`import ridgelab`, `ridgelab --help`", f"{1000 * (time.perf_counter() - start):.0f} ms, {heavy_modules}")


@click.command(help=__doc__)
@click.option("--large", is_flag=True, help="Also ten times as many images.")
def main(large: bool) -> None:
    # Commands first: a child's peak memory starts from its parent's.
    measure_start_up()
    for count in (4, 40) if large else (4,):
        arguments = "generate", "--fingers", str(count), "--styles", ";".join(STYLES)
        measure_command(f"`ridgelab generate`, {50 * count:,} latents", *arguments)
    measure_command("`ridgelab run generation`", "run", "generation")
    step_seconds = measure_baseline_step(choose_device())
    print_row("One baseline step", f"{step_seconds:.2f} s")
    seconds = measure_seconds(lambda seed: rl.new_finger(seed=seed), 20)
    print_row("A new finger", f"{1000 * seconds:.0f} ms, 1/{step_seconds / seconds:.0f} of a step")
    finger = rl.new_finger()
    for seed in range(16):  # generates or loads the distractors
        rl.render(finger, STYLES[3 * seed], seed=seed, method="simulation")
    for method in METHODS:
        seconds = measure_seconds(
            lambda seed, method=method: rl.render(finger, STYLES[3 * seed], seed=seed, method=method), 15
        )
        print_row(f"`render` of one latent by {method}", f"{1000 * seconds:.0f} ms")
    measure_generation(step_seconds)
    measure_extraction_and_matching()
    measure_loading(step_seconds)


if __name__ == "__main__":
    main()
