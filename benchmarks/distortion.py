"""Distortion between impressions of one finger, real and simulated: `python benchmarks/distortion.py MANIFEST`.

Both are estimated in one way from minutiae alone, which misses the pairs that are too distorted to align.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import map_in_threads

import ridgelab as rl
from ridgelab.core.units import mm_to_pixels, pixels_to_mm
from ridgelab.synthesis.contact.deformation import PAD_RADIUS_MM
from ridgelab.synthesis.contact.shape_banks import WARP_KNOTS
from ridgelab.training.shape_banks import estimate_warp
from ridgelab.training.sources import read_training_rows

SENSOR, SEED = "CrossMatch", 6_000_000  # of FVC2004 DB1, whose subjects were asked to distort their skin


def measure_pairs(tables: list[pd.DataFrame]) -> list[float]:
    """The root mean square in millimetres of each pair's displacement on the pad; NaN where none was estimated."""
    prints = [
        (table[["x", "y"]].to_numpy() @ [1, 1j], np.exp(-1j * np.radians(table["angle"].to_numpy())))
        for table in tables
    ]
    is_on_pad = np.hypot(*WARP_KNOTS.T) < mm_to_pixels(PAD_RADIUS_MM)
    warps = (estimate_warp(*first, *second) for first, second in combinations(prints, 2))
    return [
        np.nan if warp is None else pixels_to_mm(np.sqrt(np.square(warp[is_on_pad]).sum(1).mean())) for warp in warps
    ]


def measure_real_finger(_: int, rows: pd.DataFrame) -> list[float]:
    return measure_pairs([rl.extract_minutiae(rl.read_row(row), threshold=0.6) for _, row in rows.iterrows()])


def measure_new_finger(index: int, _: int) -> list[float]:
    """Upright pads of mixed quality, as the estimate needs a small rotation and a large overlap."""
    finger, factors = rl.new_finger(seed=SEED + index), {"contact_region": "pad", "rotation": 0, "area_fraction": 1}
    prompts = [f"glass, black powder, {quality}" for quality in ("high", "average", "low") * 3]
    options = {"method": "simulation", "distractor_count": 0, "clutter_level": 0, "frame_offset": 0}
    return measure_pairs(
        [rl.render(finger, prompt, seed=seed, **options, **factors).minutiae for seed, prompt in enumerate(prompts)]
    )


def main() -> None:
    rows = read_training_rows(Path(sys.argv[1])).query("style == @SENSOR")
    groups = {
        "real": map_in_threads(measure_real_finger, [group for _, group in rows.groupby("finger")]),
        "simulated latents": map_in_threads(measure_new_finger, range(7)),
    }
    for name, fingers in groups.items():
        sizes = np.concatenate(fingers)
        median, high = np.nanpercentile(sizes, [50, 95])
        print(f"{name}: median {median:.2f} mm, 95% under {high:.2f}; {np.isfinite(sizes).sum()} of {len(sizes)} pairs")


if __name__ == "__main__":
    main()
