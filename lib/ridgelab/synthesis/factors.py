"""The factors of an impression: their values, and their distributions by kind and quality.

A quality selects a few causes of degradation, and gives each a severity from 0 to 1. A factor is sampled from its
cause's severity and from a random stream of its own, so setting one factor changes no other.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.seeds import create_rng

KINDS = ("latent", "plain", "rolled")
QUALITIES = ("low", "average", "high")
CONTACT_REGIONS = ("pad", "tip", "left-side", "right-side", "joint", "rolled")
MOTION_PROBABILITIES = {"drag": 0.35, "twist": 0.2, "slippage": 0.15, "double-tap": 0.3}  # given any motion
EXEMPLAR_ROTATION_DEVIATIONS = {"rolled": 4, "plain": 8}
EXEMPLAR_CAUSES = ("area", "pressure", "moisture", "smudge", "distortion", "clutter")
LATENT_CAUSES = (*EXEMPLAR_CAUSES, "region", "motion", "depletion", "age", "background", "overlap", "defocus")
CUT_PROBABILITY = 0.28  # that a latent runs off the frame

type FactorValue = str | float | int | bool
type FactorChoice = FactorValue | tuple[float, float] | None  # a value, a range to sample from, or unset


@dataclass(frozen=True)
class Degradation:
    cause_count: int
    severity_range: tuple[float, float]  # of those causes
    max_baseline_severity: float  # of the others


LATENT_DEGRADATIONS = {
    "high": Degradation(0, (0, 0), 0.2),
    "average": Degradation(3, (0.35, 0.7), 0.25),
    "low": Degradation(4, (0.6, 1), 0.3),
}
EXEMPLAR_DEGRADATIONS = {
    "high": Degradation(0, (0, 0), 0.1),
    "average": Degradation(2, (0.2, 0.55), 0.15),
    "low": Degradation(3, (0.5, 0.9), 0.25),
}


@dataclass(frozen=True)
class Draw:
    """What the distribution of one factor depends on."""

    kind: str
    severity: float
    rng: Generator

    @property
    def is_latent(self) -> bool:
        return self.kind == "latent"

    def sample_between(self, mild: float, severe: float) -> float:
        return (mild + self.severity * (severe - mild)) * self.rng.uniform(0.9, 1.1)

    def sample_deviation(self) -> float:
        """From 0 to 1, and further from 0.5 for a higher severity."""
        return 0.5 + 0.5 * self.rng.choice([-1, 1]).item() * self.severity


@dataclass(frozen=True)
class Factor:
    values: tuple[str, ...] | tuple[float, float] | tuple[bool, bool]  # the names, or the limits in the factor's type
    sample: Callable[[Draw], FactorValue]
    cause: str = ""


def _define_factor(values: tuple, sample: Callable[[Draw], FactorValue], cause: str = "") -> Any:
    return field(metadata={"factor": Factor(values, sample, cause)})


def _sample_contact_region(draw: Draw) -> str:
    if draw.is_latent and draw.rng.random() < 0.1 + draw.severity**2:
        return str(draw.rng.choice(["tip", "left-side", "right-side", "joint"], p=[0.34, 0.26, 0.26, 0.14]))
    return "rolled" if draw.kind == "rolled" else "pad"


def _sample_rotation(draw: Draw) -> float:
    if draw.is_latent:
        return draw.rng.uniform(0, 360)
    return EXEMPLAR_ROTATION_DEVIATIONS[draw.kind] * float(np.clip(draw.rng.normal(), -2.2, 2.2))


def _sample_motion_type(draw: Draw) -> str:
    if draw.is_latent and draw.rng.random() < 1.3 * draw.severity:
        return str(draw.rng.choice(list(MOTION_PROBABILITIES), p=list(MOTION_PROBABILITIES.values())))
    return "none"


def _sample_reversal_fraction(draw: Draw) -> float:
    return min(1, draw.rng.uniform(0.15, 1.3)) if draw.is_latent and draw.rng.random() < 0.07 else 0


def _sample_area_fraction(draw: Draw) -> float:
    """A mild severity hardly matters, so that a latent with other faults is as large as a good one."""
    draw = replace(draw, severity=draw.severity**2)
    return (
        draw.sample_between(1.0, 0.15) * draw.rng.uniform(0.75, 1.2)
        if draw.is_latent
        else draw.sample_between(1.12, 0.3)
    )


def _sample_distortion(draw: Draw) -> float:
    return draw.sample_between(0.16 if draw.is_latent else 0.08, 0.7) * draw.rng.lognormal(0, 0.25)


def _sample_frame_offset(draw: Draw) -> float:
    if not draw.is_latent:
        return draw.rng.uniform(0, 0.3)
    return draw.rng.uniform(1.05, 1.6) if draw.rng.random() < CUT_PROBABILITY else 0.98 * draw.rng.random() ** 0.4


def _sample_distractor_count(draw: Draw) -> int:
    return int(min(5, draw.rng.poisson(draw.sample_between(0.6, 3)))) if draw.is_latent else 0


def _sample_clutter_level(draw: Draw) -> float:
    return draw.sample_between(draw.rng.uniform(0.15, 0.65), 1) if draw.is_latent else 1.2 * draw.severity - 0.12


@dataclass(eq=False, repr=False, kw_only=True)
class ContactFactors:
    contact_region: str = _define_factor(CONTACT_REGIONS, _sample_contact_region, "region")
    rotation: float = _define_factor((-360.0, 360.0), _sample_rotation)
    pressure: float = _define_factor((0.0, 1.0), Draw.sample_deviation, "pressure")
    moisture: float = _define_factor((0.0, 1.0), Draw.sample_deviation, "moisture")
    motion_type: str = _define_factor(("none", *MOTION_PROBABILITIES), _sample_motion_type, "motion")
    motion_length_mm: float = _define_factor((0.1, 5.0), lambda draw: draw.sample_between(0.6, 3.2), "motion")
    tonal_reversal_fraction: float = _define_factor((0.0, 1.0), _sample_reversal_fraction)
    depletion_index: int = _define_factor((0, 50), lambda draw: draw.is_latent * int(draw.severity * 7), "depletion")
    area_fraction: float = _define_factor((0.05, 1.5), _sample_area_fraction, "area")
    smudge_fraction: float = _define_factor(
        (0.0, 1.0),
        lambda draw: draw.sample_between(0.08, 0.75) if draw.is_latent else draw.sample_between(0, 0.3),
        "smudge",
    )
    distortion_mm: float = _define_factor((0.0, 1.5), _sample_distortion, "distortion")


@dataclass(eq=False, repr=False, kw_only=True)
class SceneFactors:
    distractor_count: int = _define_factor((0, 10), _sample_distractor_count, "overlap")
    distractor_layout: str = _define_factor(
        ("scattered", "grasp"), lambda draw: "grasp" if draw.rng.random() < 0.25 else "scattered"
    )
    is_mirrored: bool = _define_factor((False, True), lambda _: False)
    age_days: float = _define_factor((0.0, 3650.0), lambda draw: draw.is_latent * 90 * draw.severity**2.5, "age")
    image_mode: str = _define_factor(("grayscale", "photograph"), lambda _: "grayscale")
    frame_offset: float = _define_factor((0.0, 2.0), _sample_frame_offset)
    clutter_level: float = _define_factor((0.0, 1.0), _sample_clutter_level, "clutter")
    background_contrast: float = _define_factor(
        (0.0, 4.0), lambda draw: draw.sample_between(0.75, 2.6) if draw.is_latent else 1, "background"
    )
    defocus_mm: float = _define_factor(
        (0.0, 0.3), lambda draw: draw.is_latent * draw.sample_between(-0.04, 0.14), "defocus"
    )


CONTACT_FACTORS: dict[str, Factor] = {item.name: item.metadata["factor"] for item in fields(ContactFactors)}
SCENE_FACTORS: dict[str, Factor] = {item.name: item.metadata["factor"] for item in fields(SceneFactors)}
FACTORS = CONTACT_FACTORS | SCENE_FACTORS


def get_default_quality(kind: str) -> str:
    return "average" if kind == "latent" else "high"


def get_factor_values(source: ContactFactors | SceneFactors, names: Mapping[str, Factor]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def sample_severities(kind: str, quality: str, *stream: Any) -> dict[str, float]:
    """The severity of each cause. `stream` is a seed, and names that select its random stream."""
    for name, value, known_values in (("kind", kind, KINDS), ("quality", quality, QUALITIES)):
        if value not in known_values:
            raise create_unknown_name_error(name, str(value), known_values)
    rng, causes = create_rng(*stream, "causes"), LATENT_CAUSES if kind == "latent" else EXEMPLAR_CAUSES
    degradation = (LATENT_DEGRADATIONS if kind == "latent" else EXEMPLAR_DEGRADATIONS)[quality]
    severities = rng.uniform(0, degradation.max_baseline_severity, len(causes))
    severities[: degradation.cause_count] = rng.uniform(*degradation.severity_range, degradation.cause_count)
    return dict(zip(causes, rng.permutation(severities).tolist(), strict=True))


def sample_factors(
    factors: Mapping[str, Factor],
    choices: Mapping[str, FactorChoice],
    kind: str,
    severities: Mapping[str, float],
    *stream: Any,
) -> dict[str, Any]:
    """A value for each of `factors`. `choices` come from `parse_factors`; what they leave open is sampled."""
    values: dict[str, Any] = {}
    for name, factor in factors.items():
        value: Any = choices.get(name)
        if value is None or isinstance(value, tuple):
            rng, value_type = create_rng(*stream, "factor", name), type(factor.values[0])
            if value is None:
                value = factor.sample(Draw(kind, severities.get(factor.cause, 0), rng))
            else:
                value = rng.integers(value[0], value[1] + 1) if value_type is int else rng.uniform(*value)
            if value_type in (int, float):
                value = value_type(round(float(np.clip(value, *factor.values)), 3)) + 0
        values[name] = value
    if "rotation" in values:
        values["rotation"] = round(values["rotation"] % 360, 6) % 360
    return values


def parse_factors(choices: Mapping[str, object]) -> dict[str, FactorChoice]:
    """Validate each factor's value, (low, high) range, or text of either, as in "0.2:0.6". None is left out."""
    for name in choices:
        if name not in FACTORS:
            raise create_unknown_name_error("factor", str(name), FACTORS)
    return {name: _parse_choice(name, choices[name]) for name in FACTORS if choices.get(name) is not None}


def _parse_choice(name: str, choice: object) -> FactorChoice:
    values = FACTORS[name].values
    if isinstance(values[0], str | bool):
        by_text = {str(value).lower(): value for value in values}
        if str(choice).strip().lower() not in by_text:
            raise create_unknown_name_error(name, str(choice), by_text)
        return by_text[str(choice).strip().lower()]
    parts = choice.split(":") if isinstance(choice, str) else choice if isinstance(choice, tuple | list) else [choice]
    numbers = [_parse_number(name, part) for part in parts]
    if len(numbers) == 1:
        return numbers[0]
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        raise RidgelabError(f"{name} {choice!r} is not a range; give the lower limit and then the upper one")
    return numbers[0], numbers[1]


def _parse_number(name: str, value: object) -> float:
    low, high = (float(limit) for limit in FACTORS[name].values)
    is_integer = isinstance(FACTORS[name].values[0], int)
    try:
        number = float(value) if isinstance(value, Real | str) and not isinstance(value, bool) else math.nan
    except ValueError:
        number = math.nan
    if not low <= number <= high or (is_integer and not number.is_integer()):
        expected = "a whole number" if is_integer else "a number"
        raise RidgelabError(f"{name} must be {expected} from {low:g} to {high:g}, not {value!r}")
    return int(number) if is_integer else number
