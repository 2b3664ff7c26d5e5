"""Composing a scene: the style, the exhibit and the placed contacts, which are all that a renderer needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import choose_device
from ridgelab.core.errors import RidgelabError
from ridgelab.core.registry import get_component_name
from ridgelab.core.seeds import create_rng, derive_seed
from ridgelab.core.units import PPI, mm_to_pixels, mm_to_whole_pixels
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import Box, Shape
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.contact.contact_maps import compute_retention
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.contact.placement import Frame, Placement, PosedContact, create_mirror_pose, place_contact
from ridgelab.synthesis.contact.simulation import Contact, sample_contact
from ridgelab.synthesis.contact.upsampling import upsample_guidance, upsample_warp
from ridgelab.synthesis.factors import (
    CONTACT_FACTORS,
    SCENE_FACTORS,
    SceneFactors,
    get_factor_values,
    sample_factors,
    sample_severities,
)
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.specification import ROLLED_SHAPE
from ridgelab.synthesis.layout import FurtherContact, pose_further_contacts, pose_target
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers.registry import Renderer
from ridgelab.synthesis.renderers.simulation import SimulationRenderer
from ridgelab.synthesis.scene.clutter import Clutter, add_clutter, combine_deposits, render_clutter
from ridgelab.synthesis.scene.development import simulate_deposit
from ridgelab.synthesis.scene.exemplars import INKED_CARD, SIMULATED_EXEMPLAR_STYLES
from ridgelab.synthesis.scene.photographs import choose_ruler_box
from ridgelab.synthesis.styles.appearance import (
    Appearance,
    choose_style,
    get_real_entries,
    sample_real_appearance,
    sample_simulated_appearance,
)
from ridgelab.synthesis.styles.background_sets import sample_background
from ridgelab.synthesis.styles.bank import BankEntry, StyleBank
from ridgelab.synthesis.styles.prompts import Prompt

# A finger has its own pores and ridge edges, and a full second set would hide them and its minutiae.
EXEMPLAR_TEXTURE_SCALE, LATENT_TEXTURE_SCALE = 0.45, 0.75
FRAME_SIDE_MM = 26.0
SIDE_RANGE = (128, 2048)  # pixels at 500 ppi
# The images of a real style already show these. A sensor's show no dirt in the tone that the bank keeps of them.
REAL_STYLE_FACTORS = {"background_contrast": 1.0, "defocus_mm": 0.0}
REAL_LATENT_STYLE_FACTORS = REAL_STYLE_FACTORS | {"clutter_level": 0.0}


class FurtherPlacement(NamedTuple):
    type: str
    finger: str
    placement: Placement


@dataclass(frozen=True, eq=False)
class Scene:
    """`guidance`, `warp` and `appearance` are at the output resolution, and the rest at 500 ppi."""

    guidance: Guidance
    warp: Warp
    appearance: Appearance
    working_guidance: Guidance
    target: Placement
    further_placements: list[FurtherPlacement]
    clutter: Clutter
    ruler_box: Box | None
    renderer: Renderer
    rng: Generator  # the renderer's
    camera_rng: Generator
    metadata: dict[str, Any]  # attributes of the impression


def compose_scene(
    source: Finger | Contact, prompt: Prompt, bank: StyleBank, seed: int, options: RenderOptions
) -> Scene:
    """Each part has its own random stream, so that another style, method or factor leaves the others as they are."""
    finger, device = source.finger if isinstance(source, Contact) else source, choose_device(options.device)
    scene_seed = derive_seed(seed, "scene", finger.seed)
    style_rng, clutter_rng, position_rng, deposit_rng, renderer_rng, camera_rng = create_rng(scene_seed).spawn(6)
    style = choose_style(prompt, bank, style_rng)
    entries = get_real_entries(style, bank)
    renderer = options.select_renderer(style, entries)
    contact, kind = _resolve_contact(source, prompt, get_style_kind(style, entries), seed, options)
    quality = prompt.quality or contact.quality
    # The scene and the contact share one set of causes.
    severities = sample_severities(kind, quality, contact.seed, finger.seed)
    factors = sample_scene_factors(options, entries, kind, severities, scene_seed)

    context = RenderContext(
        _get_frame_shape(options.size, kind, options.output_ppi), style_rng, device, ppi=options.output_ppi
    )
    working_context = replace(context.working_context, rng=deposit_rng)
    backdrop = None if options.backgrounds == "style" else partial(sample_background, options.backgrounds, bank)
    appearance, clutter = sample_exhibit(style, entries, kind, quality, factors, context, clutter_rng, backdrop)
    if kind == "latent" and finger.detail is not None and not entries:
        appearance = replace(appearance, texture_scale=LATENT_TEXTURE_SCALE)

    radius_mm = appearance.definitions[0].radius_mm if appearance.definitions else None
    frame = Frame(working_context.shape, mm_to_pixels(radius_mm) if radius_mm else None)
    posed = pose_target(contact, frame, factors.frame_offset, position_rng)
    further = pose_further_contacts(
        posed, frame, factors, kind, quality, severities, options.distractor_pool, scene_seed
    )
    frame, target, further_placements = _place_prints(posed, list(further), frame, factors, appearance, working_context)
    further_deposit = torch.zeros(frame.shape, device=device)
    for index, (_, _, placement) in enumerate(further_placements):
        deposit = simulate_deposit(placement.guidance, create_rng(scene_seed, "deposit", index))
        further_deposit[placement.box] = combine_deposits(further_deposit[placement.box], deposit)
    guidance = working_guidance = add_clutter(
        target.guidance.paste_into(target.box, frame.shape), further_deposit, clutter
    )
    warp = target.warp
    if context.scale > 1:
        warp = upsample_warp(warp)
        guidance = upsample_guidance(guidance, warp, finger)

    entry = None if isinstance(renderer, SimulationRenderer) else appearance.entry
    metadata = {"kind": kind, "style": style, "quality": quality, "method": get_component_name(renderer)}
    metadata |= {
        "style_origin": entries[0].origin if entry else "simulated",
        "reference": Path(entry.image).name if entry else "",
    }
    labels = {"seed": seed, "contact_seed": contact.seed, "is_cut": target.is_cut}
    return Scene(
        *(guidance, warp, appearance, working_guidance, target, further_placements, clutter, frame.hidden_box),
        *(renderer, renderer_rng, camera_rng),
        metadata | labels | contact.factors | get_factor_values(factors, SCENE_FACTORS),
    )


def get_style_kind(style: str, entries: list[BankEntry]) -> str:
    """The kind of print that `style` shows, unless a prompt or a contact says otherwise."""
    if entries:
        return entries[0].kind
    return "rolled" if style == INKED_CARD else "plain" if style in SIMULATED_EXEMPLAR_STYLES else "latent"


def sample_scene_factors(
    options: RenderOptions, entries: list[BankEntry], kind: str, severities: Mapping[str, float], seed: int
) -> SceneFactors:
    defaults = {} if not entries else REAL_LATENT_STYLE_FACTORS if kind == "latent" else REAL_STYLE_FACTORS
    choices = {**defaults, **options.factors}
    return SceneFactors(**sample_factors(SCENE_FACTORS, choices, kind, severities, seed))


def sample_exhibit(
    style: str,
    entries: list[BankEntry],
    kind: str,
    quality: str,
    factors: SceneFactors,
    context: RenderContext,
    clutter_rng: Generator,
    sample_other_background: Callable[[RenderContext], Tensor] | None = None,
) -> tuple[Appearance, Clutter]:
    """All of a scene that is no print. The clutter's shading is applied to the appearance's background."""
    if entries:
        appearance = sample_real_appearance(entries, quality, context)
        background = appearance.background.mean().lerp(appearance.background, factors.background_contrast)
    else:
        appearance = sample_simulated_appearance(style, quality, context, factors.background_contrast)
        background = appearance.background
    if sample_other_background:
        background = sample_other_background(context)
    clutter = render_clutter(factors.clutter_level, kind == "latent", replace(context.working_context, rng=clutter_rng))
    background = (background * context.upsample_field(clutter.shading)).clip_(0, 1)
    if factors.is_mirrored:
        background, clutter = background.flip(1), Clutter(*(channel.flip(1) for channel in clutter))
    texture_scale = 1 if kind == "latent" else EXEMPLAR_TEXTURE_SCALE
    return replace(appearance, background=background, texture_scale=texture_scale, ppi=context.ppi), clutter


def apply_appearance(posed: PosedContact, appearance: Appearance, age_days: float) -> PosedContact:
    """`posed` with the style's pressure, and the loss of residue on its surface."""
    is_porous = appearance.definitions is not None and appearance.definitions[0].kind == "porous"
    retention = posed.retention * compute_retention(age_days, is_porous)
    return posed._replace(mean_pressure=appearance.pressure, retention=retention)


def _resolve_contact(
    source: Finger | Contact, prompt: Prompt, style_kind: str, seed: int, options: RenderOptions
) -> tuple[Contact, str]:
    """The contact, and the impression's kind. Only a rolled contact gives a rolled print."""
    contact_region = source.contact_region if isinstance(source, Contact) else options.factors.get("contact_region")
    kind = prompt.kind or style_kind
    if contact_region and (kind == "rolled") != (contact_region == "rolled"):
        if prompt.kind:
            raise RidgelabError(f"the prompt has kind {prompt.kind!r}, but contact_region is {contact_region!r}")
        kind = "rolled" if contact_region == "rolled" else "plain"
    if isinstance(source, Finger):
        device = choose_device(options.device)
        return sample_contact(source, kind, prompt.quality, options.factors, options.contact_area, seed, device), kind
    for name in [*CONTACT_FACTORS.keys() & options.factors, *["contact_area"] * (options.contact_area != 1)]:
        raise RidgelabError(f"{name} does not apply to a Contact; pass it to simulate_contact")
    return source, kind


def _place_prints(
    posed: PosedContact,
    further_contacts: list[FurtherContact],
    frame: Frame,
    factors: SceneFactors,
    appearance: Appearance,
    context: RenderContext,
) -> tuple[Frame, Placement, list[FurtherPlacement]]:
    """The frame with any ruler, the target, and the further prints that are seen."""
    mirror = create_mirror_pose(frame.shape[1], factors.is_mirrored)
    if factors.image_mode == "photograph":
        position = posed.append_pose(mirror).transform_points(posed.contact.centre)
        frame = replace(frame, hidden_box=choose_ruler_box(frame.shape, position))
    target, *placements = (
        place_contact(apply_appearance(item, appearance, factors.age_days).append_pose(mirror), frame, context)
        for item in (posed, *(further.posed for further in further_contacts))
    )
    if target is None:
        height, width = frame.shape
        raise RidgelabError(f"contact mask is empty in a frame of {width}x{height}; increase contact_area or size")
    pairs = zip(further_contacts, placements, strict=True)
    return frame, target, [FurtherPlacement(*further[:2], placement) for further, placement in pairs if placement]


def _get_frame_shape(size: int | tuple[int, int] | None, kind: str, output_ppi: int) -> Shape:
    scale = output_ppi // PPI
    if size is None:
        height, width = ROLLED_SHAPE if kind == "rolled" else (mm_to_whole_pixels(FRAME_SIDE_MM),) * 2
        return scale * height, scale * width
    (width, height), (min_side, max_side) = map(int, np.broadcast_to(size, 2)), (scale * side for side in SIDE_RANGE)
    if not min_side <= min(width, height) <= max(width, height) <= max_side:
        raise RidgelabError(f"size {width}x{height} is outside {min_side} to {max_side} pixels a side")
    if width % scale or height % scale:
        raise RidgelabError(f"size {width}x{height} must be even for {output_ppi=}")
    return height, width
