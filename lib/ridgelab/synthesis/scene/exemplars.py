"""Simulated exemplars: a sensor's image of the skin in contact, and ink on a card."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ridgelab.image_processing.filters import apply_linear_ramp
from ridgelab.image_processing.render_context import RenderContext

INKED_CARD, RANDOM_SENSOR = SIMULATED_EXEMPLAR_STYLES = "inked card", "random sensor"
PAPER_TONE = 0.95


@dataclass(frozen=True)
class CaptureModel:
    opacity: float  # the fraction of the background's light that a ridge removes
    blur_mm: float
    grain: float  # the relative standard deviation of a ridge's darkness
    noise: float = 0  # the standard deviation of the background
    haze: float = 0  # the darkness of the furrows, relative to the ridges'
    is_ink: bool = False
    gamma: float = 1  # of the response to the deposit
    sharpening: float = 0  # the weight of an unsharp mask, which leaves a bright halo round the ridges
    grain_mm: float = 0.13


# The sensors' values were matched by eye to their prints.
CAPTURE_MODELS = {
    "CrossMatch": CaptureModel(0.93, 0.03, 0.1),
    "Identix": CaptureModel(0.85, 0.033, 0.14, 0.003),
    "Biometrika": CaptureModel(0.62, 0.04, 0.1, 0.012, 0.05),
    "KeyTronic": CaptureModel(0.45, 0.04, 0.2, 0.012, 0.1),
    "FCJ2020": CaptureModel(0.9, 0.033, 0.12, 0.008, 0.1),
    "Precise": CaptureModel(0.7, 0.042, 0.2, 0.03, 0.12),
    INKED_CARD: CaptureModel(0.88, 0.024, 0.16, 0.01, 0.07, is_ink=True),
}


def sample_capture_model(rng: Generator) -> CaptureModel:
    """A sensor from a range that is wider than that of the named ones."""
    return CaptureModel(
        opacity=rng.uniform(0.2, 1),
        blur_mm=0.018 + 0.06 * rng.random() ** 2,
        grain=0.4 * rng.random() ** 1.5,
        noise=0.05 * rng.random() ** 3,
        haze=0.5 * rng.random() ** 2,
        gamma=rng.lognormal(0, 0.4),
        sharpening=1.5 * rng.random() ** 3,
        grain_mm=rng.uniform(0.08, 0.25),
    )


def render_platen(context: RenderContext) -> Tensor:
    """The background of a random sensor: its tone, shading, banding and fixed grain."""
    rng = context.rng
    shading = rng.uniform(0, 0.08) * context.generate_smooth_noise(rng.uniform(5, 20))
    banding = context.generate_streak_noise(100, rng.uniform(0.05, 0.25), np.pi / 2 * rng.integers(2))
    grain = 0.07 * rng.random() ** 2 * context.generate_smooth_noise(rng.uniform(0.06, 0.3))
    return (min(1.05, rng.uniform(0.4, 1.25)) * (1 + shading + 0.04 * rng.random() ** 3 * banding + grain)).clip_(0, 1)


def render_paper(context: RenderContext) -> Tensor:
    return PAPER_TONE + 0.008 * context.generate_smooth_noise(0.3)


def capture_deposit(deposit: Tensor, background: Tensor, model: CaptureModel, context: RenderContext) -> Tensor:
    """The image of a contact's `deposit` on `background`, gray from 0 to 1."""
    spread = context.blur_image(deposit, 0.2)
    if model.is_ink:  # the film is uneven, and where it is thick it runs into the furrows
        film = context.rng.normal(0, 0.6) + 0.6 * context.generate_smooth_noise(9)
        film += 0.35 * context.generate_smooth_noise(1.2)
        deposit = deposit.maximum(spread * apply_linear_ramp(film, 0.3, 2.2) * 1.3)
        deposit = deposit * (0.55 + 0.45 * apply_linear_ramp(film, -2, 0.3))
    response = deposit if model.gamma == 1 else deposit.clip(min=0) ** model.gamma
    darkness = response * (1 + model.grain * context.generate_smooth_noise(model.grain_mm)) + model.haze * spread
    darkness += model.sharpening * (deposit - spread)
    opacity = model.opacity * context.rng.uniform(0.88, 1.05)
    return background * (1 - (opacity * context.blur_image(darkness, model.blur_mm)).clip(-0.2, 0.98))
