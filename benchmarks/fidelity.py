"""The generator's figures in docs/results.md: `python benchmarks/fidelity.py DATA [PART...]`.

DATA is the directory of real prints. No seed or print that is measured here was used in training or tuning.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from identity import measure_degraded_prints, measure_exemplars, measure_new_fingers, measure_poor_exemplars
from scoring import map_in_threads
from texture import compute_texture_features, fit_classifier

import ridgelab as rl
from ridgelab.analysis.latent_segmenter import get_training_styles, segment_latent
from ridgelab.core.parallel import run_in_threads
from ridgelab.core.units import pixels_to_mm2
from ridgelab.formats.tables import format_csv
from ridgelab.image_processing.ridges import segment_by_ridge_contrast
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.styles.catalogue import load_catalogue


def measure_latents(real_rows: pd.DataFrame, seed: int) -> None:
    """Classification of technique families, the content of each quality level, and the latent segmenter's errors."""
    styles = rl.list_styles().query("family not in ('sensor', 'ink', 'mixed')")

    def measure_latent(finger: rl.Finger, index: int, style: str, family: str, quality: str) -> dict:
        latent = rl.render(finger, f"{style}, {quality}", seed=seed + index)
        segmentation = segment_latent(latent.image)
        contact_mask = latent.foreground_mask
        return {
            "family": family,
            "quality": quality,
            "unseen": style not in get_training_styles(),
            "features": compute_texture_features(latent.image, latent.mask),
            "redrawn %": 100 * (latent.redraws > 0),
            "area mm²": pixels_to_mm2(latent.mask.sum()),
            "clear mm²": pixels_to_mm2((latent.clarity >= 0.5).sum()),
            "visible": latent.minutiae["visible"].sum(),
            "IoU": (segmentation.mask & contact_mask).sum() / (segmentation.mask | contact_mask).sum(),
            "clarity error": np.abs(segmentation.clarity - latent.clarity)[latent.mask].mean(),
        }

    rows = []
    for number in range(12):
        finger = rl.new_finger(seed=seed + number)
        jobs = (
            partial(
                measure_latent, finger, 100 * number + index, row.style, row.family, QUALITIES[(number + index) % 3]
            )
            for index, row in enumerate(styles.itertuples())
        )
        rows += [row | {"finger": number} for row in run_in_threads(jobs)]
    table = pd.DataFrame(rows)
    for fold in range(4):
        is_test = table["finger"] % 4 == fold
        classifier = fit_classifier(list(table["features"][~is_test]), table["family"][~is_test])
        is_correct = classifier.predict(list(table["features"][is_test])) == table["family"][is_test]
        table.loc[is_test, "accuracy %"] = 100.0 * is_correct
    accuracy, redrawn_percentage = table[["accuracy %", "redrawn %"]].mean()
    print(f"{len(table)} latents; family accuracy {accuracy:.1f}%; redrawn {redrawn_percentage:.1f}%")
    print(table.groupby("family")["accuracy %"].mean().round(1))
    print(table.groupby("quality")[["area mm²", "clear mm²", "visible"]].median().round())
    print(table.groupby("unseen")[["IoU", "clarity error"]].agg(["mean", "count"]).round(3))


def measure_sensors(real_rows: pd.DataFrame, seed: int) -> None:
    report_realism = _create_realism_reporter(real_rows, seed)
    for sensor in load_catalogue().sensors:
        report_realism("Built in", sensor, sensor)


def measure_references(real_rows: pd.DataFrame, seed: int) -> None:
    """The unseen sensor from references alone, then after fine-tuning on them."""
    report_realism, references = _create_realism_reporter(real_rows, seed), real_rows[_is_outside_bank(real_rows)]
    with tempfile.TemporaryDirectory() as directory:
        manifest, bank, weights = (Path(directory) / name for name in ("references.csv", "bank", "weights"))
        manifest.write_text(format_csv(references[["image", "kind"]].assign(surface="chip", technique="scan")))
        rl.build_style_bank(manifest, bank)
        report_realism(f"From {len(references)} references", "Precise", "chip + scan", bank=bank)
        rl.fine_tune_renderer(bank, weights)
        report_realism("Fine-tuned on them", "Precise", "chip + scan", bank=bank, weights=weights)


def measure_methods(real_rows: pd.DataFrame, seed: int) -> None:
    """The unseen sensor from one real reference, by each method that takes one."""
    report_realism = _create_realism_reporter(real_rows, seed)
    reference = rl.read_row(real_rows[_is_outside_bank(real_rows)].iloc[0])
    for method in ("diffusion", "style-transfer", "blend"):
        report_realism(method, "Precise", "plain", reference=reference, method=method)


def compare_nfiq2(real_rows: pd.DataFrame, seed: int) -> None:
    """Held-out real prints, and their fingers rendered in the same sensor's style at the same size."""

    def score_pair(index: int, row: dict) -> dict:
        scan, prompt = rl.read_row(row), f"{row['style']}, {QUALITIES[index % 3]}"
        try:
            generated = rl.render(rl.finger_from_print(scan), prompt, seed=seed + index, size=scan.image.shape[::-1])
            return {"style": row["style"], "real": rl.nfiq2(scan), "generated": rl.nfiq2(generated)}
        except rl.RidgelabError:
            return {"style": row["style"]}

    rows = real_rows[_is_held_out(real_rows)].sample(frac=1, random_state=0).groupby("style").head(24)
    table = pd.DataFrame(map_in_threads(score_pair, rows.sort_values("style").to_dict("records")))
    print(table.groupby("style").agg(["mean", "sem", "count"]).round(1))


def measure_leakage(real_rows: pd.DataFrame, seed: int) -> None:
    """An impression's match score against its style reference, and against an impostor."""
    scans = [rl.read_row(row) for row in real_rows.query("split != 'train' and mate == ''").to_dict("records")[::2]]
    scores = []
    for index, scan in enumerate(scans):
        impression = rl.render(rl.new_finger(seed=seed + index), "high quality", reference=scan, seed=seed + index)
        scores.append([rl.match(impression, gallery_scan) for gallery_scan in (scan, scans[index - 1])])
    print(pd.DataFrame(scores, columns=["reference", "impostor"]).describe().round(3))


def _is_outside_bank(real_rows: pd.DataFrame) -> pd.Series:
    """Selects the unseen sensor's prints that the built-in bank does not contain."""
    return real_rows["finger"].str[-3:].isin(["108", "109", "110"]) & (real_rows["split"] == "unseen")


def _is_held_out(real_rows: pd.DataFrame) -> pd.Series:
    return (real_rows["split"] == "dev") | _is_outside_bank(real_rows)


def _create_realism_reporter(real_rows: pd.DataFrame, seed: int) -> Callable[..., None]:
    """The function prints how a sensor classifier labels 36 generated prints, and their distance from the sensor."""

    def compute_real_features(_: int, row: dict) -> np.ndarray:
        image = rl.read_row(row).image
        return compute_texture_features(image, segment_by_ridge_contrast(image))

    train_rows = real_rows[~_is_held_out(real_rows)].sample(frac=1, random_state=0).groupby("style").head(200)
    test_rows = real_rows[_is_held_out(real_rows)].groupby("finger").head(4)
    train_features, test_features = (
        np.array(map_in_threads(compute_real_features, rows.to_dict("records"))) for rows in (train_rows, test_rows)
    )
    classifier = fit_classifier(train_features, train_rows["style"])
    accuracy = 100 * (test_rows["style"] == classifier.predict(test_features)).groupby(test_rows["style"]).mean()
    print("The classifier on held-out real prints, %:", accuracy.round().to_dict())
    fingers, scaler = [rl.new_finger(seed=seed + index) for index in range(36)], classifier[0]

    def report_realism(label: str, sensor: str, prompt: str, **options: object) -> None:
        def compute_generated_features(index: int, finger: rl.Finger) -> np.ndarray:
            impression = rl.render(finger, f"{prompt}, {QUALITIES[index % 3]}", seed=seed + index, **options)
            return compute_texture_features(impression.image, impression.mask)

        features = map_in_threads(compute_generated_features, fingers)
        sensor_mean = scaler.transform(train_features[train_rows["style"] == sensor]).mean(0)
        distance = np.sqrt(np.mean((scaler.transform(features).mean(0) - sensor_mean) ** 2))
        fraction = np.mean(classifier.predict(features) == sensor)
        print(f"{label}: classified as {sensor} {fraction:.0%}, distance {distance:.2f}")

    return report_realism


PARTS = {
    "new_fingers": measure_new_fingers,
    "exemplars": measure_exemplars,
    "degraded": measure_degraded_prints,
    "poor_exemplars": measure_poor_exemplars,
    "latents": measure_latents,
    "sensors": measure_sensors,
    "nfiq2": compare_nfiq2,
    "references": measure_references,
    "methods": measure_methods,
    "leakage": measure_leakage,
}


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--seed", default=910_000, help="Use another seed while tuning.")
def main(data: Path, parts: tuple[str, ...], seed: int) -> None:
    for name in parts or PARTS:
        PARTS[name](rl.read_manifest(data), seed)


if __name__ == "__main__":
    main()
