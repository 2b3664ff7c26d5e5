"""The stages of one print, from finger to labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ridgelab.core.units import mm_to_pixels
from ridgelab.image_processing.filters import to_uint8
from ridgelab.studies.plots.charts import BLUE, GREEN, ORANGE, RED, create_panels, show_print
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.impression import Impression

DIRECTION_LINE_LENGTH_MM = 0.762


def plot_finger(finger: Finger) -> Figure:
    """Plot a finger's ridge map, and beside it its minutiae, cores and deltas."""
    figure, (ridge_ax, label_ax) = create_panels(2, 2, 6, 6)
    show_print(ridge_ax, finger.image, "Ridges; gray where unknown")
    show_print(label_ax, 150 + finger.image // 2.43, "Minutiae and singular points")
    for minutia_type, colour, marker in (("ending", RED, "o"), ("bifurcation", BLUE, "s")):
        _plot_minutiae(label_ax, finger.minutiae[finger.minutiae["type"] == minutia_type], colour, marker, minutia_type)
    for points, marker, label in ((finger.cores, "*", "core"), (finger.deltas, "^", "delta")):
        label_ax.plot(*points.T, marker, color=GREEN, markersize=12, label=label)
    figure.legend(loc="outside lower right", ncols=4, frameon=False)
    return figure


def plot_guidance(impression: Impression) -> Figure:
    """Plot the four maps that an impression's renderer was conditioned on."""
    guidance, (figure, axes) = impression.guidance, create_panels(4, 4, 3, 3.3)
    show_print(axes[0], guidance.image, "Ridges, warped and masked")
    show_print(axes[1], to_uint8(1 - guidance.legibility), "Contact: dark gives clear ridges")
    show_print(axes[2], to_uint8(1 - guidance.pressure), "Pressure: dark gives thick ridges")
    show_print(axes[3], to_uint8(1 - guidance.residue), "Residue: smear, other prints, dirt")
    return figure


def plot_labels(impressions: Sequence[Impression]) -> Figure:
    """Plot each impression with its visible and hidden minutiae, above its clarity map."""
    figure, axes = create_panels(2 * len(impressions), len(impressions), 4, 4.2)
    for impression, image_ax, clarity_ax in zip(impressions, axes, axes[len(impressions) :], strict=False):
        minutiae = impression.minutiae
        show_print(image_ax, impression.image, f"{impression.quality} quality")
        _plot_minutiae(image_ax, minutiae[minutiae["visible"]], GREEN, "o", "visible")
        _plot_minutiae(image_ax, minutiae[~minutiae["visible"]], ORANGE, "x", "hidden")
        image_ax.legend(loc="lower left", fontsize=8)
        show_print(clarity_ax, 255 * (1 - impression.clarity), "Measured clarity: dark is clear")
    return figure


def _plot_minutiae(ax: Axes, minutiae: pd.DataFrame, colour: str, marker: str, label: str) -> None:
    x, y, angle = minutiae["x"].to_numpy(), minutiae["y"].to_numpy(), np.radians(minutiae["angle"].to_numpy())
    length = mm_to_pixels(DIRECTION_LINE_LENGTH_MM)
    end_x, end_y = x + length * np.cos(angle), y - length * np.sin(angle)
    ax.plot([x, end_x], [y, end_y], color=colour, linewidth=1.5, scalex=False, scaley=False)
    ax.plot(x, y, marker, color=colour, markerfacecolor="none", markeredgewidth=1.5, label=f"{label} ({len(x)})")
