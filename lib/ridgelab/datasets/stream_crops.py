"""Rendering batches of crops with the stages of `render`, from cached fingers, contacts and backgrounds."""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.core.seeds import create_rng, derive_seed
from ridgelab.datasets.stream_labels import Crop, label_crops
from ridgelab.formats.targets import TARGETS
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.composition import apply_appearance, get_style_kind, sample_exhibit, sample_scene_factors
from ridgelab.synthesis.contact.placement import Frame, PosedContact, create_mirror_pose, place_contacts
from ridgelab.synthesis.contact.simulation import Contact, create_pose, sample_contact
from ridgelab.synthesis.factors import (
    CONTACT_FACTORS,
    SCENE_FACTORS,
    SceneFactors,
    get_factor_values,
    sample_factors,
    sample_severities,
)
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.new_fingers import new_finger
from ridgelab.synthesis.layout import DISTRACTOR_RETENTION_RANGE, RESIDUAL_RETENTION_RANGE, FurtherContact
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers.registry import run_renderer
from ridgelab.synthesis.renderers.simulation import SimulationRenderer
from ridgelab.synthesis.scene.clutter import Clutter, add_clutter, compute_dirt_mask
from ridgelab.synthesis.scene.development import defocus_image, simulate_deposit
from ridgelab.synthesis.styles.appearance import Appearance, get_real_entries
from ridgelab.synthesis.styles.bank import load_user_bank
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue

STREAM_TARGETS = tuple(name for name in TARGETS if name not in ("guidance", "warp"))
FINGERS_PER_SHARD = 8
# A contact recurs at other angles and positions, and in other styles.
CROPS_PER_CONTACT, MAX_CONTACTS_PER_FINGER = 12, 64
CROPS_PER_EXHIBIT, MAX_EXHIBITS_PER_BATCH = 8, 4
MIN_EXHIBIT_SIZE = 512
CROP_FACTORS = ("is_mirrored", "age_days", "clutter_level", "background_contrast", "defocus_mm")
OVERLAP_PROBABILITY = 0.4  # that a crop shows a given distractor


@dataclass(frozen=True)
class StreamConfig:
    seed: int
    size: int
    batch_size: int
    crops_per_finger: int
    blank_fraction: float
    scale_range: tuple[float, float]
    targets: tuple[str, ...]
    style_weights: dict[str, float]
    qualities: tuple[str, ...]
    merges_prints: bool
    options: RenderOptions
    bank: Path | None

    @property
    def shard_size(self) -> int:
        return FINGERS_PER_SHARD * self.crops_per_finger


class Exhibit(NamedTuple):
    appearance: Appearance
    layers: Tensor  # the background, and the clutter's residue and retention
    factors: SceneFactors


class StreamShard:
    """The batches that share a few fingers. Each depends only on the seed, the shard's `index` and its own."""

    def __init__(self, config: StreamConfig, index: int, device: torch.device) -> None:
        self.config, self.index, self.device = config, index, device
        self._seed = derive_seed(config.seed, "stream", index)
        self._get_finger, self._get_contact = cache(self._create_finger), cache(self._create_contact)

    @torch.no_grad()
    def render_batch(self, batch_index: int) -> list[dict[str, Any]]:
        config, rng = self.config, create_rng(self._seed, "batch", batch_index)
        style = str(rng.choice(list(config.style_weights), p=list(config.style_weights.values())))
        entries = get_real_entries(style, load_user_bank(config.bank))
        kind = "rolled" if config.options.factors.get("contact_region") == "rolled" else get_style_kind(style, entries)
        if kind == "rolled" and config.options.factors.get("contact_region", "rolled") != "rolled":
            kind = "plain"
        exhibits = self._sample_exhibits(style, entries, kind, rng)
        # The first batches use few fingers, so that the first item comes soon.
        finger_count = min(FINGERS_PER_SHARD, 2 + batch_index // 4)
        crops = [
            self._sample_crop(exhibits[index % len(exhibits)], style, kind, finger_count, rng)
            for index in range(config.batch_size)
        ]
        shape = config.size, config.size
        context, further_indices = (
            RenderContext(shape, rng, self.device),
            [i for i, crop in enumerate(crops) if crop.further],
        )
        posed = [crop.target for crop in crops] + [crop.further.posed for crop in crops if crop.further]
        maps = place_contacts(posed, np.s_[0 : shape[0], 0 : shape[1]], Frame(shape), context)
        indices = to_device(np.array(further_indices, int), self.device)

        background, residue, retention = torch.stack([crop.layers for crop in crops], 1)
        clutter, further_deposit = Clutter(residue, retention, retention), torch.zeros_like(residue)
        if further_indices:
            further_deposit[indices] = simulate_deposit(maps.guidance.select_images(np.s_[len(crops) :]), rng)
        guidance = add_clutter(maps.guidance.select_images(np.s_[: len(crops)]), further_deposit, clutter)
        renderer = config.options.select_renderer(style, entries)
        if isinstance(renderer, SimulationRenderer):
            image = renderer.render(guidance, replace(crops[0].appearance, background=background), rng)
        else:
            inputs = [
                (guidance.select_images(index), replace(crop.appearance, background=background[index]), crop_rng)
                for index, (crop, crop_rng) in enumerate(zip(crops, rng.spawn(len(crops)), strict=True))
            ]
            image = torch.stack(run_renderer(renderer, inputs))
        image = defocus_image(image, exhibits[0].factors.defocus_mm, RenderContext.from_image(image, rng))
        return label_crops(
            crops,
            posed,
            maps,
            image,
            indices,
            compute_dirt_mask(guidance, clutter),
            config.targets,
            config.merges_prints,
        )

    def _create_finger(self, index: int) -> Finger:
        return new_finger(seed=derive_seed(self._seed, "finger", index))

    def _create_contact(self, kind: str, finger_index: int, index: int) -> Contact:
        seed, config = derive_seed(self._seed, kind, finger_index, index), self.config
        quality = config.qualities[(finger_index + index) % len(config.qualities)]
        return sample_contact(
            self._get_finger(finger_index), kind, quality, config.options.factors, 1, seed, self.device
        )

    def _sample_contact(self, kind: str, finger_index: int, rng: Generator) -> Contact:
        count = min(MAX_CONTACTS_PER_FINGER, math.ceil(self.config.crops_per_finger / CROPS_PER_CONTACT))
        return self._get_contact(kind, finger_index, int(rng.integers(count)))

    def _sample_exhibits(self, style: str, entries: list, kind: str, rng: Generator) -> list[Exhibit]:
        """They share their surface, technique, sensor and defocus, which one tensor operation applies to a batch."""
        config, exhibits, size = self.config, list[Exhibit](), max(MIN_EXHIBIT_SIZE, self.config.size)
        if not entries and STYLE_SEPARATOR in style:
            style = STYLE_SEPARATOR.join(load_catalogue().sample_pair(style, rng))
        for _ in range(min(MAX_EXHIBITS_PER_BATCH, math.ceil(config.batch_size / CROPS_PER_EXHIBIT))):
            seed, quality = int(rng.integers(2**48)), str(rng.choice(config.qualities))
            factors = sample_scene_factors(config.options, entries, kind, sample_severities(kind, quality, seed), seed)
            factors.defocus_mm = (exhibits[0].factors if exhibits else factors).defocus_mm
            style_rng, clutter_rng = create_rng(seed).spawn(2)
            context = RenderContext((size, size), style_rng, self.device)
            appearance, clutter = sample_exhibit(style, entries, kind, quality, factors, context, clutter_rng)
            exhibits.append(
                Exhibit(appearance, torch.stack([appearance.background, clutter.residue, clutter.retention]), factors)
            )
        return exhibits

    def _sample_crop(self, exhibit: Exhibit, style: str, kind: str, finger_count: int, rng: Generator) -> Crop:
        config, factors, size = self.config, exhibit.factors, self.config.size
        target_index, further_index = rng.permutation(finger_count)[:2].tolist()
        scale, seed = math.exp(rng.uniform(*np.log(config.scale_range))), int(rng.integers(2**48))
        rotation_factor = {"rotation": CONTACT_FACTORS["rotation"]}
        rotation = sample_factors(rotation_factor, config.options.factors, kind, {}, seed)["rotation"]

        def pose_contact(contact: Contact, degrees: float, radius: float, retention: float = 1) -> PosedContact:
            """A random point of the contact lies within `radius` times `size` of the crop's centre."""
            source, target = (
                contact.points[rng.integers(len(contact.points))],
                size * (0.5 + rng.uniform(-radius, radius, 2)),
            )
            posed = PosedContact(
                contact, create_pose((source + contact.centre) / 2, target, degrees, scale), retention=retention
            )
            return apply_appearance(posed, exhibit.appearance, factors.age_days).append_pose(
                create_mirror_pose(size, factors.is_mirrored)
            )

        target, further = pose_contact(self._sample_contact(kind, target_index, rng), rotation, 0.25), None
        if rng.random() < config.blank_fraction:
            target = target.append_pose(np.array([[1, 0, 8.0 * MIN_EXHIBIT_SIZE], [0, 1, 0]]))
        elif second := target.get_second_contact():
            further = FurtherContact("second contact", "", second)
        is_overlapped = rng.random() > (1 - OVERLAP_PROBABILITY) ** factors.distractor_count
        has_residual = kind != "latent" and rng.random() < factors.clutter_level
        if not further and (is_overlapped or has_residual):
            retention = rng.uniform(*(DISTRACTOR_RETENTION_RANGE if is_overlapped else RESIDUAL_RETENTION_RANGE))
            posed = pose_contact(self._sample_contact(kind, further_index, rng), rng.uniform(0, 360), 0.8, retention)
            further = FurtherContact(
                "distractor" if is_overlapped else "residual", self._name_finger(further_index), posed
            )

        y, x = rng.integers(exhibit.layers.shape[-1] - size + 1, size=2).tolist()
        metadata = {"finger": self._name_finger(target_index), "kind": kind, "style": style, "scale": scale}
        metadata |= {"quality": target.contact.quality, **target.contact.factors, "rotation": rotation}
        metadata |= {
            name: value for name, value in get_factor_values(factors, SCENE_FACTORS).items() if name in CROP_FACTORS
        }
        metadata["distractor_count"] = int(further is not None and further.type == "distractor")
        return Crop(target, further, exhibit.layers[:, y : y + size, x : x + size], exhibit.appearance, metadata)

    def _name_finger(self, index: int) -> str:
        return f"s{self.config.seed}-stream{self.index}-f{index}"
