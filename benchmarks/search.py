"""The time of a gallery search after extraction: `python benchmarks/search.py [PROBE_COUNT GALLERY_SIZE]`.

The time depends only on the numbers of minutiae, so the labels of 20 fingers are repeated.
"""

import resource
import sys
import time
from itertools import cycle, islice

import pandas as pd

import ridgelab as rl
from ridgelab.analysis.cache import Arrays
from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.studies.identification import rank_candidates
from ridgelab.studies.search import search_gallery, to_minutia_arrays


def main() -> None:
    probe_count, gallery_size = map(int, sys.argv[1:] or (100, 10_000))
    fingers, styles = [rl.new_finger(seed=seed) for seed in range(20)], rl.list_styles()["style"]
    latents = (
        rl.render(finger, styles[2 * seed], seed=seed, method="simulation") for seed, finger in enumerate(fingers)
    )
    probes: list[Arrays] = [to_minutia_arrays(rl.extract_minutiae(latent)) for latent in latents]
    gallery = [to_minutia_arrays(rl.render(finger, "inked card").minutiae.assign(quality=1.0)) for finger in fingers]
    counts = [round(sum(len(item["types"]) for item in group) / len(group)) for group in (probes, gallery)]

    start = time.perf_counter()
    blocks = search_gallery(
        list(islice(cycle(probes), probe_count)), list(islice(cycle(gallery), gallery_size)), MatchingPipeline()
    )
    rank_candidates(blocks, pd.Series(range(probe_count)), pd.Series(range(gallery_size)), 20)
    seconds, peak_gb = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{probe_count} latents of {counts[0]} minutiae against {gallery_size} prints of {counts[1]}")
    print(f"{seconds:.0f} s, {probe_count * gallery_size / seconds:,.0f} pairs/s, {peak_gb:.1f} GB")


if __name__ == "__main__":
    main()
