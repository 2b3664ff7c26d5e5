"""A scene has the same statistics and physical scale at 500 ppi and, downsampled, at 1000 ppi."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ridgelab.image_processing.filters import blur_image
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.scene.development import develop_deposit, simulate_deposit
from ridgelab.synthesis.scene.surfaces import TEXTURES, render_background
from ridgelab.synthesis.scene.techniques import PROCESSES
from ridgelab.synthesis.styles.catalogue import load_catalogue

SIDE = 448  # at 500 ppi
BAND_SIGMAS = (0.7, 2, 6)
# OpenCV rasterises only lines of about 1, 3, 5... pixels, so a thin line cannot be exactly twice as wide.
LINE_TOLERANCES = {"fibres": 0.3, "scratches": 0.3, "bubbles": 0.2, "handwriting": 0.2}


def measure_statistics(render_image, ppi):
    """The mean, and the standard deviation in each frequency band, of two images downsampled to 500 ppi."""
    scale, statistics = ppi // 500, []
    for seed in range(2):
        image = render_image(RenderContext((SIDE * scale,) * 2, np.random.default_rng(seed), ppi=ppi))
        image = F.avg_pool2d(image[None], scale)[0].numpy()
        levels = [*(blur_image(image, sigma) for sigma in BAND_SIGMAS), np.full_like(image, image.mean())]
        statistics.append([image.mean(), *np.diff(levels, axis=0).std((1, 2))])
    return np.mean(statistics, 0, dtype=float)


def assert_independent_of_ppi(render_image, tolerance=0.08):
    expected, actual = (measure_statistics(render_image, ppi) for ppi in (500, 1000))
    contrast = np.linalg.norm(expected[1:])
    assert contrast > 0.002
    assert actual[0] == pytest.approx(expected[0], abs=0.1 * contrast)
    assert actual[1:] == pytest.approx(expected[1:], rel=tolerance, abs=0.01 * contrast)


def create_guidance(context):
    """A disc of straight ridges with a period of 0.5 mm."""
    tangent, normal = context.compute_coordinates_mm(0.4)
    mask = tangent.hypot(normal) < 10
    zeros = torch.zeros(context.shape)
    return Guidance((normal * (2 * np.pi / 0.5)).cos() * mask, mask, 0.9 * mask, 0.45 * mask, zeros, zeros, 1.0 * mask)


@pytest.mark.parametrize("name", TEXTURES)
def test_texture_is_independent_of_ppi(name):
    assert_independent_of_ppi(lambda context: TEXTURES[name](context, 0.3), LINE_TOLERANCES.get(name, 0.08))


def test_bold_text_is_independent_of_ppi():
    assert_independent_of_ppi(lambda context: TEXTURES["text"](context, 0.3, 5))


@pytest.mark.parametrize("process", PROCESSES)
def test_development_is_independent_of_ppi(process):
    catalogue = load_catalogue()
    technique = next(technique for technique in catalogue.techniques.values() if technique.process == process)

    def render_latent(context):
        deposit = simulate_deposit(create_guidance(context), context.rng, ppi=context.ppi)
        background = 0.8 + 0.03 * TEXTURES["stipple"](context, 0)
        surface = catalogue.surfaces["painted wall"]
        return develop_deposit(deposit, background, surface, technique, context.rng, ppi=context.ppi)

    assert_independent_of_ppi(render_latent)


@pytest.mark.parametrize(
    ("surface", "technique"),
    [
        ("glass", "black powder"),
        ("glass bottle", "cyanoacrylate fuming"),
        ("white tape", "black wetwop"),
        ("paper A4 sheet", "DFO"),
    ],
)
def test_background_is_independent_of_ppi(surface, technique):
    definitions = load_catalogue().surfaces[surface], load_catalogue().techniques[technique]
    assert_independent_of_ppi(lambda context: render_background(*definitions, context))
