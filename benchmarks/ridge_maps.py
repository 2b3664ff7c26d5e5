"""Compare diffusion and Gabor ridge maps with those of real validation fingers.

Only `train` rows are read. "Paired" maps follow a validation print's orientation field, ridge period and readable
region, so that they differ from it only in their ridges. "New fingers" are plain prints of `new_finger`, in the
style of SENSOR, whose real prints they are compared with.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from gabor_baseline import synthesize_ridge_map
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional as F

import ridgelab as rl
from ridgelab.analysis.cylinder_matching import compare_all_cylinders, compare_cylinders
from ridgelab.analysis.cylinders import encode_cylinders
from ridgelab.analysis.extraction import extract_with_leader
from ridgelab.analysis.reading import read_row
from ridgelab.core.progress import track_progress
from ridgelab.core.units import mm_to_whole_pixels
from ridgelab.image_processing.filters import (
    compute_distance_transform,
    resize_image,
    sample_at_points,
)
from ridgelab.image_processing.ridge_maps import render_ridge_map
from ridgelab.image_processing.ridges import analyze_ridges, estimate_ridge_period
from ridgelab.synthesis.finger import ridge_conditioning as channels
from ridgelab.synthesis.finger.ridge_conditioning import (
    PIXELS_PER_MM,
    build_conditioning,
    pad_to_multiple,
)
from ridgelab.synthesis.finger.ridge_diffusion import sample_ridge_map
from ridgelab.synthesis.finger.skin_features import FEATURE_WINDOW_RADIUS_MM, refine_minutiae
from ridgelab.training.ridge_examples import measure_clarity, measure_readability, split_rows
from ridgelab.training.sources import read_training_rows

CLASSIFIER_CROP_SIZE, CLASSIFIER_STEP_COUNT, CLASSIFIER_BATCH_SIZE = 96, 600, 32
SENSOR, SEED = "FCJ2020", 7_100_000  # the sensor with the most fingers; a seed that no tuning used
EDGE_MARGIN_MM = 0.8
COMPARISON_RADIUS_MM = 6.6  # impostor scores grow with the area, so all templates cover one disc
CANDIDATE_COUNT = 3  # the clearest of this many impressions represents a finger


@dataclass(frozen=True, eq=False)
class Sample:
    finger: str
    ridge_map: np.ndarray
    mask: np.ndarray
    scan: np.ndarray | None = None  # the real print itself

    @cached_property
    def image(self) -> np.ndarray:
        return render_ridge_map(self.ridge_map, self.mask)

    @cached_property
    def region(self) -> np.ndarray:
        return compute_distance_transform(np.pad(self.mask, 1))[1:-1, 1:-1] > EDGE_MARGIN_MM * PIXELS_PER_MM

    @cached_property
    def leader_minutiae(self) -> pd.DataFrame:
        return self.select_minutiae(extract_with_leader(self.image if self.scan is None else self.scan))

    def select_minutiae(self, minutiae: pd.DataFrame) -> pd.DataFrame:
        return minutiae[sample_at_points(self.region, minutiae[["x", "y"]].to_numpy(float))]


def read_clearest_prints(rows: pd.DataFrame) -> list[tuple[Sample, np.ndarray, np.ndarray]]:
    """A print of each finger, with its orientation field and ridge period."""
    prints = []
    for finger, impressions in track_progress(rows.groupby("finger"), "Reading prints"):
        scans = [read_row(row).image for _, row in impressions.head(CANDIDATE_COUNT).iterrows()]
        scan, ridges = max(
            ((scan, analyze_ridges(scan)) for scan in scans),
            key=lambda pair: measure_clarity(pair[1])[pair[1].mask].mean(),
        )
        sample = Sample(finger, ridges.ridge_map, measure_readability(ridges) > 0.5, scan)
        prints.append((sample, channels.estimate_orientation_field(ridges.ridge_map), ridges.period))
    return prints


def generate_paired_samples(
    real: Sample, orientation_field: np.ndarray, period: np.ndarray, rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """By diffusion, with the default clarity, density and ending fraction, and by Gabor filters."""
    height, width = real.mask.shape
    conditioning = build_conditioning(orientation_field, period, real.mask)
    conditioning[channels.CONFIDENCE] = 1  # as for a new finger
    diffusion_map = sample_ridge_map(conditioning, real.mask.shape, rng)
    margin = mm_to_whole_pixels(FEATURE_WINDOW_RADIUS_MM)
    site_mask = np.pad(real.mask[margin:-margin, margin:-margin], margin)
    refine_minutiae(diffusion_map, orientation_field, site_mask, site_mask, rng)
    half_shape = tuple(length // 2 for length in pad_to_multiple(period).shape)
    cosine, sine, encoded_period = (resize_image(channel, half_shape) for channel in conditioning[:3])
    half_period = channels.REFERENCE_PERIOD * np.exp(encoded_period / channels.PERIOD_GAIN)
    gabor_map = synthesize_ridge_map(np.arctan2(sine, cosine) / 2, half_period, np.full(half_shape, 1.2), rng)
    return Sample(real.finger, diffusion_map, real.mask), Sample(real.finger, gabor_map[:height, :width], real.mask)


def generate_plain_print(seed: int, shape: tuple[int, ...]) -> Sample:
    """It is read as a real print is, and has the sensor's frame."""
    scan = rl.render(rl.new_finger(seed=seed), f"plain, {SENSOR}", seed=seed, size=shape[::-1]).image
    ridges = analyze_ridges(scan)
    return Sample(str(seed), ridges.ridge_map, measure_readability(ridges) > 0.5, scan)


def measure_sample(sample: Sample) -> dict[str, float]:
    detected = sample.leader_minutiae
    area_cm2 = sample.region.sum() / PIXELS_PER_MM**2 / 100
    points = detected[["x", "y"]].to_numpy(float)
    return {
        "LEADER minutiae per cm²": len(detected) / area_cm2,
        "LEADER endings, %": 100 * (detected["type"] == "ending").mean(),
        "nearest neighbour, mm": KDTree(points).query(points, 2)[0][:, 1].mean() / PIXELS_PER_MM,
        "ridge period, mm": (estimate_ridge_period(sample.image) or np.nan) / PIXELS_PER_MM,
    }


def extract_crops(sample: Sample) -> Tensor:
    """Overlapping crops inside the mask. Every map is first read as a print, so that all have the same last filter."""
    ridge_map = torch.from_numpy(analyze_ridges(sample.image, sample.mask).ridge_map).float()
    crops, masks = (
        image.unfold(0, CLASSIFIER_CROP_SIZE, 12).unfold(1, CLASSIFIER_CROP_SIZE, 12).flatten(0, 1)
        for image in (ridge_map, torch.from_numpy(sample.region))
    )
    return crops[masks.flatten(1).all(1), None][:: 1 + len(crops) // 1000]


def measure_classifier_accuracy(real_samples: Sequence[Sample], generated_samples: Sequence[Sample]) -> float:
    """Per cent correct of a small CNN, by two-fold cross-validation over fingers. Paired crops balance the classes."""
    pairs = [
        torch.stack([extract_crops(real), extract_crops(generated)], 1)
        for real, generated in zip(real_samples, generated_samples, strict=True)
    ]
    correct = []
    for fold in range(2):
        torch.manual_seed(fold)
        training_crops, test_crops = torch.cat(pairs[fold::2]), torch.cat(pairs[1 - fold :: 2])
        layers: list[nn.Module] = []
        for inputs, outputs, size in ((1, 16, 5), (16, 32, 3), (32, 48, 3), (48, 64, 3)):
            layers += [nn.Conv2d(inputs, outputs, size, 2), nn.BatchNorm2d(outputs), nn.ReLU()]
        classifier = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 2))
        optimizer = torch.optim.AdamW(classifier.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=CLASSIFIER_STEP_COUNT)
        for step in range(CLASSIFIER_STEP_COUNT):
            crops = training_crops[torch.randint(len(training_crops), (CLASSIFIER_BATCH_SIZE // 2,))].flatten(0, 1)
            crops = (crops.flip(3) if step // 4 % 2 else crops).rot90(step % 4, (2, 3))
            optimizer.zero_grad()
            F.cross_entropy(classifier(crops), torch.arange(len(crops)) % 2).backward()
            optimizer.step()
            schedule.step()
        with torch.inference_mode():
            predictions = torch.cat(
                [classifier.eval()(crops).argmax(1) for crops in test_crops.flatten(0, 1).split(64)]
            )
        correct.append(predictions == torch.arange(len(predictions)) % 2)
    return 100 * torch.cat(correct).float().mean().item()


def encode_central_minutiae(sample: Sample) -> object:
    minutiae, center = sample.leader_minutiae, np.argwhere(sample.mask).mean(0)[::-1]
    distances = np.linalg.norm(minutiae[["x", "y"]].to_numpy(float) - center, axis=1)
    return encode_cylinders(minutiae[distances < COMPARISON_RADIUS_MM * PIXELS_PER_MM])


def print_copying_rates(training_samples: Sequence[Sample], samples: dict[str, list[Sample]]) -> None:
    gallery = [encode_central_minutiae(sample) for sample in track_progress(training_samples, "Enrolling")]
    impostor_scores = compare_all_cylinders(gallery, gallery)[np.triu_indices(len(gallery), 1)]
    threshold = np.quantile(impostor_scores, 0.999)
    print(f"\nPairs with a training finger above {threshold:.2f}, which 0.1% of {len(impostor_scores)} real pairs pass")
    templates = list(map(encode_central_minutiae, samples["new fingers"]))
    scores = compare_all_cylinders(templates, templates)[np.triu_indices(len(templates), 1)]
    print(f"Pairs of new fingers above it: {(scores > threshold).sum()} of {len(scores)}")
    for name, probes in samples.items():
        scores = np.concatenate([compare_cylinders(encode_central_minutiae(probe), gallery) for probe in probes])
        print(f"{name}: {(scores > threshold).sum()} of {len(scores)}, {100 * (scores > threshold).mean():.3f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--finger-count", type=int, default=100, help="the number of new fingers")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    rows = read_training_rows(arguments.manifest)
    training_prints, validation_prints = map(read_clearest_prints, split_rows(rows))
    real_samples, training_samples = ([item[0] for item in prints] for prints in (validation_prints, training_prints))

    sensor_fingers = set(rows["finger"][rows["style"] == SENSOR])
    sensor_samples = [sample for sample in real_samples + training_samples if sample.finger in sensor_fingers]
    seeds = track_progress(range(SEED, SEED + arguments.finger_count), "Generating")
    new_samples = [generate_plain_print(seed, sensor_samples[0].mask.shape) for seed in seeds]
    samples = {
        f"{len(sensor_samples)} real {SENSOR} fingers": sensor_samples,
        f"{len(new_samples)} new fingers": new_samples,
    }
    tables = {name: pd.DataFrame(map(measure_sample, track_progress(group, name))) for name, group in samples.items()}
    for statistic in ("mean", "std", "sem"):
        summary = pd.DataFrame({name: table.agg(statistic) for name, table in tables.items()})
        print(f"\n{statistic} over fingers", summary.round(3).to_string(), sep="\n")

    print(f"\nAccuracy of the real-or-generated classifier, {len(real_samples)} fingers")
    paired = zip(*(generate_paired_samples(*fields, rng) for fields in validation_prints), strict=True)
    for name, generated_samples in zip(("diffusion", "Gabor"), paired, strict=True):
        print(f"{name}: {measure_classifier_accuracy(real_samples, generated_samples):.1f}%")

    # The hardest case for copying: the model is given a training print's own orientation field and ridge period.
    on_training_fields = [generate_paired_samples(*fields, rng)[0] for fields in training_prints[::3]]
    probes = {
        "real validation fingers": real_samples,
        "new fingers": new_samples,
        "on training fields": on_training_fields,
    }
    print_copying_rates(training_samples, probes)


if __name__ == "__main__":
    main()
