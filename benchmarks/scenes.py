"""The figures of docs/scenes.md: `python benchmarks/scenes.py [--sheet FILE.png]`.

The measures are those of the tests.
"""

import argparse
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import kstest
from scoring import map_in_threads, print_means

import ridgelab as rl
from ridgelab.analysis.cylinder_matching import compare_cylinders
from ridgelab.analysis.cylinders import encode_cylinders
from ridgelab.analysis.extraction import LATENT_THRESHOLD, extract_with_leader
from ridgelab.image_processing.filters import resize_image
from ridgelab.studies.scored_region import compute_scored_region, flag_paired_minutiae, select_scored_minutiae
from ridgelab.studies.verification import calibrate_threshold
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.styles.catalogue import load_catalogue

TESTS = runpy.run_path(str(Path(__file__).parents[1] / "tests/synthesis/test_exhibits.py"))
LATENTS_PER_FINGER = 6


def measure_finger(index: int, _: int, seed: int) -> tuple[object, list[dict]]:
    """The template of a rolled exemplar, and a row for each latent."""
    finger, styles, rows = rl.new_finger(seed=seed + index), load_catalogue().latent_styles, []
    exemplar = rl.render(finger, "rolled, CrossMatch", seed=seed, method="simulation")
    for number in range(LATENTS_PER_FINGER):
        style, quality = styles[(LATENTS_PER_FINGER * index + number) // 3 % len(styles)], QUALITIES[number % 3]
        latent = rl.render(finger, f"{style}, {quality}", seed=seed + number, method="simulation")
        detected = extract_with_leader(latent.image, LATENT_THRESHOLD)
        labels, scored = select_scored_minutiae(latent.minutiae, detected, compute_scored_region(latent.mask))
        is_detected, is_visible = flag_paired_minutiae(labels, scored)[0], labels["visible"].to_numpy(bool)
        counts = {"visible": is_visible.sum(), "detected": is_detected.sum(), "both": (is_visible & is_detected).sum()}
        thumbnail, template = resize_image(latent.image, (256, 256)), encode_cylinders(detected)
        row = {"finger_index": index, "template": template, "thumbnail": thumbnail, "area": latent.mask.sum()}
        rows.append(latent.factors | TESTS["measure_shortcuts"](latent) | counts | row)
    return encode_cylinders(extract_with_leader(exemplar.image)), rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--finger-count", type=int, default=54)
    parser.add_argument("--seed", type=int, default=9_100_000, help="the default was used in no tuning")
    parser.add_argument("--sheet", type=Path, help="write a contact sheet of the first 100 latents")
    arguments = parser.parse_args()
    results = map_in_threads(partial(measure_finger, seed=arguments.seed), range(arguments.finger_count))
    gallery, table = [template for template, _ in results], pd.DataFrame([row for _, rows in results for row in rows])

    percentages = {"cut by the frame, %": table["is_cut"], "first by clear area, %": table["clear_area_rank"] == 1}
    percentages |= {"darkest spot in the mask, %": table["is_darkest_spot_inside"]}
    columns = {name: 100.0 * values for name, values in percentages.items()} | {"IoU without ridges": table["iou"]}
    print_means(f"{len(table)} latents", pd.DataFrame(columns).to_dict("records"))
    print(f"Rotation against a uniform distribution: p = {kstest(table['rotation'] / 360, 'uniform').pvalue:.2f}")
    areas = dict(list(table.groupby("quality")["area"]))
    print(
        f"Low-quality latents above the median high-quality area: {(areas['low'] > areas['high'].median()).mean():.0%}"
    )
    both, visible, detected = table[["both", "visible", "detected"]].sum()
    print(f"Visible minutiae detected: {both / visible:.1%} of {visible}; detected ones visible: {both / detected:.1%}")

    scores = np.array([compare_cylinders(template, gallery) for template in table["template"]])
    is_mate = table["finger_index"].to_numpy()[:, None] == np.arange(len(gallery))
    threshold, rate = calibrate_threshold(scores[~is_mate], 0.01)
    print(f"\nTrue match rate, %, above {threshold:.2f}, which {rate:.2g}% of {(~is_mate).sum()} impostor pairs pass")
    print((100 * pd.Series(scores[is_mate] > threshold)).groupby(table["quality"]).agg(["mean", "sem"]).round(1))
    if arguments.sheet:
        thumbnails = np.stack(table["thumbnail"][:100]).reshape(-1, 10, 256, 256)
        Image.fromarray(np.block([list(row) for row in thumbnails])).save(arguments.sheet)


if __name__ == "__main__":
    main()
