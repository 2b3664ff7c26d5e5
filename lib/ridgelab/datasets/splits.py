"""Assigning subjects to the splits of a data set, so that growth moves none."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.seeds import derive_seed
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue

SPLITS = ("train", "validation", "test")
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class SplitPlan:
    percentages: tuple[float, ...] | None = None
    held_out_styles: frozenset[str] = frozenset()

    def assign_index(self, index: int) -> str:
        """The split of the `index`-th new subject. Any first N subjects are divided nearly as `percentages` say."""
        return self._select_split(index * GOLDEN_RATIO % 1)

    def assign_name(self, name: str) -> str:
        """The split of a user's subject, which depends on no other subject."""
        return self._select_split(derive_seed(0, "split", name) / 2**48)

    def list_styles(self, styles: Iterable[str], split: str) -> list[str]:
        return [style for style in styles if split == "test" or style not in self.held_out_styles]

    def _select_split(self, fraction: float) -> str:
        if self.percentages is None:
            return ""
        return SPLITS[int(np.searchsorted(np.cumsum(self.percentages)[:-1], 100 * fraction, "right"))]


def create_split_plan(
    percentages: str | Sequence[float] | None, held_out_surfaces: str | Iterable[str] | None, styles: Iterable[str]
) -> SplitPlan:
    """`styles` are those of the data set. A mixed surface is held out with any of its members."""
    surfaces = held_out_surfaces.split(";") if isinstance(held_out_surfaces, str) else held_out_surfaces or ()
    names, mixed_surfaces = [name.strip() for name in surfaces if name.strip()], load_catalogue().mixed_surfaces
    members = {style: style.split(STYLE_SEPARATOR)[:1] for style in styles}
    members = {style: [*own, *mixed_surfaces.get(own[0], ())] for style, own in members.items()}
    known_names = {name.casefold(): name for group in members.values() for name in group}
    for name in names:
        if name.casefold() not in known_names:
            raise create_unknown_name_error("held-out surface of these styles", name, known_names.values())
    held_out = {known_names[name.casefold()] for name in names}
    held_out |= {member for name in held_out for member in mixed_surfaces.get(name, ())}
    parsed = None if percentages is None else _parse_percentages(percentages)
    if held_out and not (parsed and parsed[-1]):
        raise RidgelabError("held_out_surfaces appear only in the test split, so split_percentages must give one")
    return SplitPlan(parsed, frozenset(style for style, group in members.items() if held_out.intersection(group)))


def _parse_percentages(percentages: str | Sequence[float]) -> tuple[float, ...]:
    try:
        values = tuple(map(float, percentages.split("/") if isinstance(percentages, str) else percentages))
    except TypeError, ValueError:
        values = ()
    if len(values) != len(SPLITS) or not (min(values) >= 0 and math.isclose(sum(values), 100)):
        raise RidgelabError(
            f"split_percentages must be three numbers that add up to 100, as in 80/10/10, not {percentages!r}"
        )
    return values
