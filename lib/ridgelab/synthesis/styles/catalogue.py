"""The catalogue of surfaces, techniques and named styles, and which pairs work in a laboratory."""

import os
from functools import cache
from pathlib import Path

import pandas as pd
import yaml
from numpy.random import Generator
from pydantic import Field, ValidationError

from ridgelab import assets
from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.versions import upgrade_content
from ridgelab.synthesis.scene.definitions import CatalogueModel, Surface, Technique
from ridgelab.synthesis.scene.exemplars import INKED_CARD, RANDOM_SENSOR
from ridgelab.synthesis.scene.surfaces import TEXTURES
from ridgelab.synthesis.styles.catalogue_migration import convert_lengths_to_mm

VERSION = 2
STYLE_SEPARATOR = " + "


class Catalogue(CatalogueModel):
    sensors: dict[str, tuple[str, ...]] = Field({})
    surfaces: dict[str, Surface] = Field({})
    techniques: dict[str, Technique] = Field({})
    mixed_surfaces: dict[str, tuple[str, ...]] = Field({})
    mixed_techniques: dict[str, tuple[str, ...]] = Field({})
    styles: dict[str, tuple[str, ...]] = Field({})

    @property
    def latent_styles(self) -> list[str]:
        return [
            surface + STYLE_SEPARATOR + technique
            for surface, techniques in self.styles.items()
            for technique in techniques
        ]

    def get_incompatibility_reason(self, surface_name: str, technique_name: str) -> str | None:
        """Why a laboratory would not use this pair; None if it would."""
        surface, technique = self.surfaces[surface_name], self.techniques[technique_name]
        if surface.kind not in technique.works_on:
            return f"the surface is {surface.kind}, and {technique.because}"
        is_too_dark = technique.tone == "dark" and surface.tone < 0.35 and not (surface.lifted and technique.lifts)
        if is_too_dark or (technique.tone == "light" and surface.tone > 0.7):
            return f"a {technique.tone} developer does not show on a surface of tone {surface.tone}"
        return None

    def list_compatible_pairs(self, surface: str | None = None, technique: str | None = None) -> list[tuple[str, str]]:
        """The compatible pairs that two names denote; None denotes any. Raises RidgelabError if there is none."""
        surfaces = _expand_name("surface", surface, self.surfaces, self.mixed_surfaces)
        techniques = _expand_name("technique", technique, self.techniques, self.mixed_techniques)
        pairs = [(s, t) for s in surfaces for t in techniques if not self.get_incompatibility_reason(s, t)]
        if not pairs:
            reason = self.get_incompatibility_reason(surfaces[0], techniques[0])
            compatible = "; ".join(t for t in self.techniques if not self.get_incompatibility_reason(surfaces[0], t))
            raise RidgelabError(f"{technique} does not work on {surface}: {reason}. What works there: {compatible}")
        return pairs

    def sample_pair(self, style: str, rng: Generator) -> tuple[str, str]:
        pairs = self.list_compatible_pairs(*style.split(STYLE_SEPARATOR))
        return pairs[rng.integers(len(pairs))]


def _expand_name(category: str, name: str | None, definitions: dict, mixed: dict[str, tuple[str, ...]]) -> list[str]:
    members = list(definitions if name is None else mixed.get(name, [name]))
    for member in members:
        if member not in definitions:
            raise create_unknown_name_error(category, member, [*definitions, *mixed])
    return members


def load_catalogue() -> Catalogue:
    """The built-in catalogue, extended by the file that RIDGELAB_CATALOGUE names."""
    path = os.environ.get("RIDGELAB_CATALOGUE")
    try:
        return _extend_catalogue(path, Path(path).read_bytes()) if path else _load_builtin_catalogue()
    except OSError as error:
        raise RidgelabError(f"{path} (RIDGELAB_CATALOGUE): {error.strerror}") from error


def _parse_catalogue(text: bytes) -> Catalogue:
    """A file without `version` has version 1. Raises ValueError or YAMLError, for the caller to add the path."""
    content = yaml.safe_load(text) or {}
    if not isinstance(content, dict):
        raise ValueError("the top level must be a mapping of sections, such as surfaces and styles")
    version = content.pop("version", 1)
    try:
        return Catalogue.model_validate(upgrade_content(content, version, VERSION, [convert_lengths_to_mm]))
    except ValidationError as error:
        location, message = error.errors()[0]["loc"], error.errors()[0]["msg"]
        if version == 1 and location[-1] in ("grain_mm", "size_mm", 2):
            message += "; without 'version: 2', grain and sizes with no unit are in pixels of 0.0508 mm"
        raise ValueError(f"{' > '.join(map(str, location))}: {message}") from error


@cache
def _load_builtin_catalogue() -> Catalogue:
    return _parse_catalogue(assets.CATALOGUE_PATH.read_bytes())


@cache
def _extend_catalogue(path: str, text: bytes) -> Catalogue:
    builtin = _load_builtin_catalogue()
    try:
        extension = _parse_catalogue(text)
        sections = {name: getattr(builtin, name) | section for name, section in extension}
        for surface, techniques in extension.styles.items():
            sections["styles"][surface] = tuple(dict.fromkeys(builtin.styles.get(surface, ()) + techniques))
        merged = Catalogue(**sections)
        for name in [*extension.surfaces, *extension.techniques]:
            if STYLE_SEPARATOR in name or ";" in name:
                raise ValueError(f"the name {name!r} contains ' + ' or ';', which separate names")
        for layer in (layer for surface in extension.surfaces.values() for layer in surface.layers):
            _expand_name("texture", layer.texture, TEXTURES, {})
        for style in merged.latent_styles:
            merged.list_compatible_pairs(*style.split(STYLE_SEPARATOR))
    except (yaml.YAMLError, ValueError) as error:
        raise RidgelabError(f"{path}: {' '.join(str(error).split())}") from error
    return merged


def list_styles() -> pd.DataFrame:
    """List the named styles of the catalogue, including those of the file that `RIDGELAB_CATALOGUE` names.

    Returns a row for each style, with the columns `style` (valid as a prompt), `surface`, `technique`, `family` and
    `origin`. The origin is `real` for a sensor style, which comes from real prints, and otherwise `simulated`.

    >>> import ridgelab as rl
    >>> rl.list_styles().query("surface == 'glass'")["style"].tolist()
    ['glass + black powder', 'glass + aluminium powder']
    """
    catalogue, rows = load_catalogue(), []
    for style in catalogue.latent_styles:
        surface, technique = style.split(STYLE_SEPARATOR)
        family = catalogue.techniques[technique].family if technique in catalogue.techniques else "mixed"
        rows.append((style, surface, technique, family, "simulated"))
    rows += [(INKED_CARD, "", "", "ink", "simulated"), (RANDOM_SENSOR, "", "", "sensor", "simulated")]
    rows += [(sensor, "", "", "sensor", "real") for sensor in catalogue.sensors]
    return pd.DataFrame(rows, columns=["style", "surface", "technique", "family", "origin"])
