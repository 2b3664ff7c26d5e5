"""Rendering the same contacts by each method, and timing it."""

import time
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from ridgelab.datasets.generation import generate
from ridgelab.datasets.presets import get_preset_styles
from ridgelab.datasets.style_selection import select_styles
from ridgelab.studies.options import AbsolutePath, StudyOptions
from ridgelab.synthesis.finger.new_fingers import new_finger
from ridgelab.synthesis.render import render
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers import BLENDING_METHODS, METHODS, Backgrounds
from ridgelab.synthesis.styles.bank import load_user_bank

FINGER_COUNTS = {"quick": 4, "paper": 50}
TIMED_IMAGE_COUNT = 6  # for each method


class ComparisonOptions(StudyOptions):
    fingers: int | None = Field(ge=2)
    exemplars: AbsolutePath | None
    ppi: float | None = Field(gt=0)
    light_ridges: bool | None
    styles: str | list[str] | None
    quality: str
    backgrounds: Backgrounds
    bank: AbsolutePath | None
    weights: AbsolutePath | None

    @property
    def requested_styles(self) -> str | list[str] | None:
        return self.styles or (None if self.bank else get_preset_styles("quick"))

    def select_prompts(self) -> dict:
        return select_styles(self.requested_styles, load_user_bank(self.bank), False, RenderOptions("style-transfer"))

    def list_render_options(self) -> list[dict[str, Any]]:
        """The keywords of `render` for each method. The simulator is omitted if a style is real."""
        has_real_styles = bool(self.select_prompts().keys() & load_user_bank(self.bank).styles.keys())
        return [
            {"method": method, "bank": self.bank, "weights": self.weights, "device": self.device}
            | ({"backgrounds": self.backgrounds} if method in BLENDING_METHODS else {})
            for method in METHODS
            if not (has_real_styles and method == "simulation")
        ]


def generate_datasets(options: ComparisonOptions, directory: Path) -> list[Path]:
    """The methods share a seed, and so their fingers and contacts."""
    shared = {
        key: getattr(options, key) for key in ("exemplars", "ppi", "light_ridges", "quality", "seed", "scheduler")
    }
    finger_count = options.fingers or (None if options.exemplars else FINGER_COUNTS[options.preset])
    paths = []
    for render_options in options.list_render_options():
        paths.append(directory / render_options["method"])
        generate(paths[-1], fingers=finger_count, styles=options.requested_styles, **shared, **render_options)
    return paths


def measure_render_times(options: ComparisonOptions) -> pd.DataFrame:
    """For one labelled latent at a time, without further prints, whose fingers the first method would generate.

    `generate` cannot be timed, as it may resume a finished data set.
    """
    finger, prompts, rows = new_finger(), list(options.select_prompts().values()), []
    for render_options in options.list_render_options():
        if options.scheduler:  # the workers' device need not be on this machine
            render_options["device"] = None
        end_times = []
        for seed in range(1 + TIMED_IMAGE_COUNT):  # the first loads the weights
            render(
                finger, prompts[seed % len(prompts)], seed=seed, distractor_count=0, clutter_level=0, **render_options
            )
            end_times.append(time.perf_counter())
        milliseconds = round(1000 * (end_times[-1] - end_times[0]) / TIMED_IMAGE_COUNT)
        rows.append({"method": render_options["method"], "milliseconds": milliseconds, "images": TIMED_IMAGE_COUNT})
    return pd.DataFrame(rows)
