"""From a prompt and a bank to the appearance of one impression."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.core.units import PPI
from ridgelab.image_processing.filters import resize_image
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import to_pixels
from ridgelab.synthesis.scene.definitions import Surface, Technique
from ridgelab.synthesis.scene.exemplars import (
    CAPTURE_MODELS,
    INKED_CARD,
    RANDOM_SENSOR,
    CaptureModel,
    render_paper,
    render_platen,
    sample_capture_model,
)
from ridgelab.synthesis.scene.surfaces import render_background
from ridgelab.synthesis.styles.bank import BankEntry, StyleBank, load_bank
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue
from ridgelab.synthesis.styles.prompts import Prompt

DEFAULT_SENSOR = "CrossMatch"
TONE_SIGMA_MM = 1.27


@dataclass(frozen=True, eq=False)
class Appearance:
    """What a renderer needs from the style of one impression."""

    background: Tensor
    has_background_image: bool  # false if `background` is only the surface's tone
    pressure: float
    prompt_tokens: tuple[str, ...]
    definitions: tuple[Surface, Technique] | None = None  # of a simulated style
    entry: BankEntry | None = None  # of a style from real images
    capture_model: CaptureModel | None = None  # how the simulator renders an exemplar's style
    texture_scale: float = 1  # the weight of the texture that the diffusion model adds to clear ridges
    ppi: float = PPI  # of `background` and of the guidance


def choose_style(prompt: Prompt, user_bank: StyleBank, rng: Generator) -> str:
    """The name of a style that matches `prompt`. Unspecified fields are sampled."""
    if prompt.sensor or not (prompt.surface or prompt.technique or prompt.kind == "latent"):
        return prompt.sensor or DEFAULT_SENSOR
    for names in (user_bank.styles, load_catalogue().latent_styles):
        pairs = [name.split(STYLE_SEPARATOR, 1) for name in names if STYLE_SEPARATOR in name]
        if candidates := [(s, t) for s, t in pairs if prompt.surface in (None, s) and prompt.technique in (None, t)]:
            break
    else:
        candidates = load_catalogue().list_compatible_pairs(prompt.surface, prompt.technique)
    surface, technique = candidates[rng.integers(len(candidates))]
    return (prompt.surface or surface) + STYLE_SEPARATOR + (prompt.technique or technique)


def get_real_entries(style: str, user_bank: StyleBank) -> list[BankEntry]:
    """The style's entries if it comes from real images. The user's bank takes precedence over the built-in one."""
    return user_bank.styles.get(style) or ([] if STYLE_SEPARATOR in style else load_bank().styles.get(style, []))


def _sample_entry(entries: list[BankEntry], quality: str, rng: Generator) -> BankEntry:
    candidates = [entry for entry in entries if entry.quality == quality] or entries
    return candidates[rng.integers(len(candidates))]


def tile_background(image: np.ndarray, context: RenderContext) -> Tensor:
    """A bank's background image, flipped at random and mirrored to fill `context.shape`."""
    shape, rng = context.shape, context.rng
    image = np.rot90(image, 2 * int(rng.integers(2)))[:, :: rng.choice([-1, 1])]
    padding = [(0, max(0, target - side)) for target, side in zip(shape, image.shape, strict=True)]
    return context.upload_drawing(np.pad(image, padding, "symmetric")[: shape[0], : shape[1]])


def sample_real_appearance(entries: list[BankEntry], quality: str, context: RenderContext) -> Appearance:
    entry = _sample_entry(entries, quality, context.rng)
    backgrounds = [
        other.background
        for other in ([entry] if entry.background is not None else entries)
        if other.background is not None
    ]
    if backgrounds:
        background = tile_background(backgrounds[context.rng.integers(len(backgrounds))], context)
    else:
        tone = to_device(resize_image(entry.tone.astype(np.float32), context.cells.shape), context.device)
        background = to_pixels(context.cells.blur_image(tone, TONE_SIGMA_MM), context.shape)
    prompt_tokens = (*entry.style.split(STYLE_SEPARATOR), quality)
    return Appearance(
        background,
        bool(backgrounds),
        entry.pressure,
        prompt_tokens,
        entry=entry,
        capture_model=CAPTURE_MODELS.get(entry.style),
    )


def sample_simulated_appearance(
    style: str, quality: str, context: RenderContext, background_contrast: float = 1
) -> Appearance:
    catalogue, rng = load_catalogue(), context.rng
    if style == INKED_CARD:
        return Appearance(
            render_paper(context), True, rng.uniform(0.44, 0.6), (style, quality), capture_model=CAPTURE_MODELS[style]
        )
    if style == RANDOM_SENSOR:
        model, pressure = sample_capture_model(rng), rng.uniform(0.36, 0.68)
        return Appearance(render_platen(context), True, pressure, (style, quality), capture_model=model)
    surface, technique = catalogue.sample_pair(style, rng)
    definitions = catalogue.surfaces[surface], catalogue.techniques[technique]
    pressure = rng.uniform(0.4, 0.54)
    return Appearance(
        render_background(*definitions, context, background_contrast),
        True,
        pressure,
        (surface, technique, quality),
        definitions,
    )


def sample_simulated_embedding(appearance: Appearance, rng: Generator) -> np.ndarray | None:
    """From the built-in bank: of the same style, else of its technique on another surface."""
    surface, technique, quality = appearance.prompt_tokens
    styles = load_bank().styles
    related = (entry for name in styles if name.endswith(STYLE_SEPARATOR + technique) for entry in styles[name])
    entries = styles.get(surface + STYLE_SEPARATOR + technique) or list(related)
    return _sample_entry(entries, quality, rng).embedding if entries else None
