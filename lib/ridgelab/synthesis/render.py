"""From a finger or a contact, and a prompt, to a labelled impression."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import cast

from torch import Tensor

from ridgelab.analysis.reading import PrintLike, load_print
from ridgelab.core.devices import choose_device
from ridgelab.core.errors import RidgelabError
from ridgelab.core.registry import ComponentChoice
from ridgelab.core.units import PPI
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.composition import Scene, compose_scene
from ridgelab.synthesis.contact.simulation import Contact
from ridgelab.synthesis.factors import FactorChoice, parse_factors
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.orientation_model import CORE_COUNT
from ridgelab.synthesis.finger.patterns import get_pattern
from ridgelab.synthesis.impression import Impression
from ridgelab.synthesis.labelling import label_scene
from ridgelab.synthesis.labels import count_contradictions
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers.registry import Renderer, run_renderer
from ridgelab.synthesis.renderers.simulation import SimulationRenderer
from ridgelab.synthesis.scene.development import defocus_image
from ridgelab.synthesis.scene.photographs import take_photograph
from ridgelab.synthesis.styles.bank import StyleBank, load_user_bank
from ridgelab.synthesis.styles.prompts import Prompt, parse_prompt
from ridgelab.synthesis.styles.references import create_reference_entry

REFERENCE_STYLE = "reference"  # the name of a style that is given by images
MAX_REDRAW_COUNT = 3


def render(
    finger: Finger | Contact,
    prompt: str | Prompt = "",
    *,
    reference: PrintLike | Sequence[PrintLike] | None = None,
    seed: int = 0,
    size: int | tuple[int, int] | None = None,
    output_ppi: int = PPI,
    image_mode: str | None = None,
    distractor_count: int | None = None,
    is_mirrored: bool | None = None,
    age_days: float | None = None,
    method: ComponentChoice[Renderer] = "diffusion",
    backgrounds: str = "style",
    contact_area: float = 1.0,
    bank: StyleBank | str | Path | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    **factors: FactorChoice,
) -> Impression:
    """Render one labelled impression, in the style of `prompt` or of the `reference` prints.

    For a `Finger`, `simulate_contact` is called with the prompt's kind and quality, `contact_area` and `seed`. For a
    `Contact`, `seed` and the prompt's quality affect only the scene. `size` is a side or (width, height), in pixels.

    A factor that is left out is sampled, and setting one changes no other. For a `Finger`, `factors` may also hold
    those of `simulate_contact`. A numeric one may be a (low, high) range to sample from.

    - `image_mode`: "grayscale", the default, or "photograph": RGB with the true polarity and a ruler.
    - `distractor_count`: other fingers' latents, 0 to 10. Their `distractor_layout` is "scattered" or "grasp".
    - `is_mirrored`: whether the exhibit is seen from behind. It is false by default.
    - `age_days`: the time between contact and development.
    - `frame_offset`: 0 centres the print, 1 moves it to the frame's edge, and 2 puts its centre on that edge.
    - `clutter_level`: 0 to 1, for fragments, smudges, wipes, drops, pen strokes, tape, illumination and dirt.
    - `background_contrast`, `defocus_mm`: the scale of the surface's pattern, and the camera's blur.

    `method` is "diffusion", "simulation", "style-transfer", "blend", or a renderer of your own: a function, an object
    or a plug-in file with `render(guidance, appearance, rng)`. `backgrounds` ("style", "plain" or "text") is what the
    two blending methods use. `bank` and `weights` come from `build_style_bank` and `fine_tune_renderer`.

    `output_ppi` is 500 or 1000. The simulation method renders 1000 ppi and the style "inked card", also by default.

    >>> latent = rl.render(rl.new_finger("whorl", seed=1), "a latent fingerprint, glass, black powder", seed=2)
    >>> latent.image.shape, latent.factors["style"]
    ((512, 512), 'glass + black powder')
    """
    if not isinstance(finger, Finger | Contact):
        raise RidgelabError(f"render needs a Finger or a Contact, not {type(finger).__name__}; see finger_from_print")
    factors |= {"image_mode": image_mode, "distractor_count": distractor_count, "is_mirrored": is_mirrored}
    choices = parse_factors(factors | {"age_days": age_days})
    options = RenderOptions(method, backgrounds, contact_area, weights, device, size, output_ppi, choices)
    bank = bank if isinstance(bank, StyleBank) else load_user_bank(bank)
    prompt = parse_prompt(prompt, bank.styles) if isinstance(prompt, str) else prompt
    _check_pattern(finger.finger if isinstance(finger, Contact) else finger, prompt.pattern)
    if reference is not None:
        if prompt.sensor or prompt.surface or prompt.technique:
            raise RidgelabError("reference gives the style, so the prompt may name no sensor, surface or technique")
        is_list = isinstance(reference, Sequence) and not isinstance(reference, str)
        scans = [load_print(value) for value in cast(list[PrintLike], reference if is_list else [reference])]
        if not scans:
            raise RidgelabError("reference is an empty list")
        bank = StyleBank(
            create_reference_entry(scan, choose_device(device), style=REFERENCE_STYLE, image=scan.source, scan=scan)
            for scan in scans
        )
        prompt = replace(prompt, sensor=REFERENCE_STYLE)
    return render_scenes([compose_scene(finger, prompt, bank, seed, options)])[0]


def render_scenes(scenes: Sequence[Scene]) -> list[Impression]:
    """Render neighbouring scenes of one renderer as a batch. Up to rounding, each is as it would be alone."""
    images = [image for _, batch in groupby(scenes, lambda scene: scene.renderer) for image in _render_images(*batch)]
    return [_finish_image(image, scene) for image, scene in zip(images, scenes, strict=True)]


def _render_images(*scenes: Scene) -> list[Tensor]:
    return run_renderer(scenes[0].renderer, [(scene.guidance, scene.appearance, scene.rng) for scene in scenes])


def _redraw_on_contradiction(image: Tensor, scene: Scene) -> tuple[Tensor, int, bool]:
    """The first image that does not contradict the guidance, or else the one that does least.

    Also returns the redraw count, and whether a contradiction remains.
    """
    if isinstance(scene.renderer, SimulationRenderer):  # it has no way to invent a ridge
        return image, 0, False
    images, counts = [image], []
    while True:
        counts.append(count_contradictions(images[-1], scene.appearance.background, scene.working_guidance))
        if not counts[-1] or len(images) > MAX_REDRAW_COUNT:
            return images[counts.index(min(counts))], len(images) - 1, bool(counts[-1])
        images += _render_images(scene)


def _finish_image(image: Tensor, scene: Scene) -> Impression:
    image, redraw_count, is_contradicted = _redraw_on_contradiction(image, scene)
    appearance, defocus_mm = scene.appearance, scene.metadata["defocus_mm"]
    context = RenderContext.from_image(image, scene.camera_rng, appearance.ppi)
    image, photograph = defocus_image(image, defocus_mm, context), None
    if scene.ruler_box:
        background = defocus_image(appearance.background, defocus_mm, context)
        photograph = take_photograph(image, background, appearance.definitions, scene.ruler_box, context)
    return label_scene(scene, image, photograph, redraws=redraw_count, redraw_limit_reached=is_contradicted)


def _check_pattern(finger: Finger, pattern: str | None) -> None:
    if pattern and finger.pattern and pattern not in (finger.pattern, finger.pattern_subclass):
        actual = finger.pattern_subclass or finger.pattern
        raise RidgelabError(f"the prompt asks for a {pattern}, and the finger is a {actual}")
    # A plain print may show fewer cores than its finger has, but not more.
    if pattern and get_pattern(pattern) != "whorl" and len(finger.cores) > CORE_COUNT[pattern]:
        raise RidgelabError(f"the prompt asks for a {pattern}, and the finger has {len(finger.cores)} core(s)")
