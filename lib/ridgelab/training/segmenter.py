"""Training the latent segmenter on generated latents, empty backgrounds and real sensor prints."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from ridgelab.analysis.latent_segmenter import UNSHUFFLE_FACTOR, LatentSegmenter, create_segmenter_input
from ridgelab.core.devices import to_device, use_mixed_precision
from ridgelab.core.files import write_atomically
from ridgelab.core.prints import Print
from ridgelab.core.progress import track_progress
from ridgelab.core.units import mm_to_pixels
from ridgelab.image_processing.filters import blur_image, resize_image, to_uint8, to_unit_range
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.finger.from_print import finger_from_print
from ridgelab.synthesis.finger.new_fingers import new_finger
from ridgelab.synthesis.labels import measure_clarity
from ridgelab.synthesis.render import render
from ridgelab.synthesis.styles.appearance import sample_simulated_appearance
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue
from ridgelab.training.examples import create_real_example, simulate_sensor
from ridgelab.training.loop import export_model, fit_model
from ridgelab.training.sources import TrainingPrint, read_training_prints, read_training_rows

IMAGE_SIZE, CROP_SIZE, BATCH_SIZE = 448, 224, 8
MAX_EXAMPLE_COUNT, MAX_PRINTS_PER_SENSOR = 3000, 100
LEARNING_RATE = 2e-3
# Excluded from training, so that the network can be evaluated on unseen surfaces.
HELD_OUT_SURFACES = (
    *("ceramic tile", "drinks can", "plastic container", "ziplock bag", "leather", "photograph", "envelope"),
    *("yellow lined paper", "banknote", "parcel tape"),
)


def _list_training_styles() -> list[str]:
    excluded_surfaces = (*HELD_OUT_SURFACES, "crime scene")
    return [
        style for style in load_catalogue().latent_styles if style.split(STYLE_SEPARATOR)[0] not in excluded_surfaces
    ]


def _generate_examples(
    sources: list[TrainingPrint], weights: Path | None, device: torch.device
) -> Iterator[list[np.ndarray]]:
    """An infinite sequence of [image, foreground mask, clarity]."""
    rng, styles = np.random.default_rng(0), _list_training_styles()
    while True:
        source = sources[rng.integers(len(sources))]
        is_real = rng.random() < 0.4
        finger = finger_from_print(Print(image=source.image)) if is_real else new_finger(seed=int(rng.integers(2**48)))
        for method in ("simulation", "diffusion") * 4:
            prompt, seed = f"{rng.choice(styles)}, {rng.choice(QUALITIES)}", int(rng.integers(2**48))
            latent = render(
                finger, prompt, seed=seed, size=IMAGE_SIZE, method=method, weights=weights, device=str(device)
            )
            yield [to_unit_range(latent.image), latent.foreground_mask, latent.clarity]
        context = RenderContext((IMAGE_SIZE, IMAGE_SIZE), rng)
        background = sample_simulated_appearance(str(rng.choice(styles)), "low", context).background.numpy()
        yield [background, np.zeros_like(background), np.zeros_like(background)]
        for is_simulated in (False, True):
            source = sources[rng.integers(len(sources))]
            example = create_real_example(source.image, source.ridges)
            example = simulate_sensor(example, rng) if is_simulated else example
            clarity = measure_clarity(example.image, example.guidance.ridges, example.guidance.mask)
            yield [
                np.pad(tensor.numpy(), (0, IMAGE_SIZE), "symmetric")[:IMAGE_SIZE, :IMAGE_SIZE]
                for tensor in (example.image, example.guidance.mask, clarity)
            ]


def _compute_loss(model: LatentSegmenter, pool: np.ndarray, device: torch.device, rng: Generator) -> Tensor:
    inputs, targets = [], []
    for index in rng.integers(len(pool), size=BATCH_SIZE):
        size = int(CROP_SIZE * rng.uniform(0.85, 1.18))
        y, x = rng.integers(IMAGE_SIZE - size + 1, size=2)
        crop = to_unit_range(np.rot90(pool[index, :, y : y + size, x : x + size], int(rng.integers(4)), (1, 2)))
        image = resize_image(crop[0], (CROP_SIZE, CROP_SIZE))
        # Augment focus, exposure, contrast and noise.
        image = blur_image(image, mm_to_pixels(0.01016 + 0.0508 * rng.random() ** 3)) ** rng.lognormal(0, 0.3)
        image = (image - image.mean()) * rng.lognormal(-0.1, 0.35) + image.mean() + rng.normal(0, 0.08)
        image += 0.025 * rng.random() ** 3 * rng.standard_normal(image.shape, np.float32)
        inputs.append(create_segmenter_input(np.clip(image, 0, 1).astype(np.float32)))
        targets.append([resize_image(target, (CROP_SIZE // UNSHUFFLE_FACTOR,) * 2) for target in crop[1:]])
    with use_mixed_precision(device):
        logits = model(to_device(np.stack(inputs), device))
    return F.binary_cross_entropy_with_logits(logits, to_device(np.array(targets), device))


def train_segmenter(
    data_path: Path,
    work_directory: Path,
    output_path: Path,
    step_count: int,
    weights: Path | None,
    device: torch.device,
) -> None:
    """`weights` is the directory of the renderer for half of the latents, or None for the built-in renderer."""
    pool_path = work_directory / "reader_pool.npy"
    if not pool_path.exists():
        rows = read_training_rows(data_path).sample(frac=1, random_state=0).groupby("style").head(MAX_PRINTS_PER_SENSOR)
        count, content = min(MAX_EXAMPLE_COUNT, 2 * step_count), io.BytesIO()
        examples = islice(_generate_examples(read_training_prints(rows), weights, device), count)
        examples = track_progress(examples, "Creating examples", count)
        np.save(content, np.stack([to_uint8(np.stack(maps, dtype=np.float32)) for maps in examples]))
        write_atomically(pool_path, content.getvalue())
    torch.manual_seed(0)
    model = LatentSegmenter().to(device)
    compute_loss = partial(_compute_loss, model, np.load(pool_path, mmap_mode="r"), device)
    fit_model(model, compute_loss, step_count, LEARNING_RATE, work_directory / "reader.checkpoint")
    export_model(model, output_path, styles=[*_list_training_styles(), "crime scene + unknown"])
