"""Rendering by the simulator alone: surfaces and chemistry for latents, and ink or a sensor for exemplars."""

from numpy.random import Generator
from torch import Tensor

from ridgelab.core.errors import RidgelabError
from ridgelab.core.units import mm_to_whole_pixels
from ridgelab.image_processing.filters import compute_bounding_box
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.scene.development import develop_deposit, simulate_deposit
from ridgelab.synthesis.scene.exemplars import CAPTURE_MODELS, capture_deposit
from ridgelab.synthesis.styles.appearance import Appearance
from ridgelab.synthesis.styles.bank import BankEntry

DEVELOPMENT_MARGIN_MM = 0.8128  # how far beyond the deposit development can darken the surface


class SimulationRenderer:
    name = "simulation"

    def check_style(self, style: str, entries: list[BankEntry]) -> None:
        if entries and (entries[0].image or style not in CAPTURE_MODELS):
            raise RidgelabError(f"the simulation method renders only built-in styles, and {style!r} comes from images")

    def render(self, guidance: Guidance, appearance: Appearance, rng: Generator) -> Tensor:
        """`guidance` and the background may be batches."""
        ppi, image, model = appearance.ppi, appearance.background.clone(), appearance.capture_model
        box = compute_bounding_box(guidance.deposit_mask, mm_to_whole_pixels(DEVELOPMENT_MARGIN_MM, ppi))
        deposit, background = simulate_deposit(guidance[box], rng, ppi=ppi), image[..., *box]
        if appearance.definitions:
            background.copy_(develop_deposit(deposit, background, *appearance.definitions, rng, ppi=ppi))
        elif model:
            background.copy_(capture_deposit(deposit, background, model, RenderContext.from_image(deposit, rng, ppi)))
            image.add_(RenderContext.from_image(image, rng, ppi).generate_white_noise(), alpha=model.noise).clip_(0, 1)
        return image
