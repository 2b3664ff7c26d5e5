"""The CMC curve and the open-set trade-off."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ridgelab.studies.plots.charts import SERIES, create_panels, escape_label


def plot_identification_curves(probes: pd.DataFrame, gallery_size: int) -> Figure:
    """A line for each protocol, kind of print and quality. `probes` has `rank`, `score` and `non_mate_score`."""
    figure, (cmc, open_set) = create_panels(2, 2, 5.5, 4.5)
    keys = [name for name in ("protocol", "prints", "quality") if probes[name].nunique() > 1] or ["prints"]
    ranks, thresholds = np.arange(1, gallery_size + 1), np.sort(probes["non_mate_score"])[::-1]
    false_positive_rates = 100 * np.arange(1, len(thresholds) + 1) / len(thresholds)
    for (names, group), colour in zip(probes.groupby(keys), cycle(SERIES)):
        label = escape_label(f"{', '.join(map(str, names))} (n={len(group):,})")
        found = 100 * np.searchsorted(np.sort(group["rank"]), ranks, "right") / len(group)
        cmc.step(ranks, found, where="post", color=colour, label=label)
        hits = np.sort(group["score"].where(group["rank"] == 1, -np.inf))
        open_set.step(
            false_positive_rates,
            100 * np.searchsorted(hits, thresholds, "right") / len(group),
            where="post",
            color=colour,
        )
    cmc.set(title=f"CMC, {gallery_size:,} exemplars", xlabel="rank", ylabel="mate found by this rank, %")
    open_set.set(title="Open set", xlabel="false positives, % of searches without a mate", ylabel="missed mates, %")
    for ax in (cmc, open_set):
        ax.set(xscale="log", ylim=(-2, 102))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
        ax.grid(alpha=0.3)
    cmc.legend(frameon=False, loc="lower right")
    return figure
