"""Parsing a prompt by its known phrases."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.finger.patterns import PATTERNS, WHORL_SUBCLASSES
from ridgelab.synthesis.scene.exemplars import SIMULATED_EXEMPLAR_STYLES
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue

MAX_PROMPT_LENGTH = 1000
KINDS = {"latent": "latent", "rolled": "rolled", "plain": "plain", "slap": "plain", "flat": "plain"}
STOP_WORDS = (
    *("a", "an", "the", "of", "on", "from", "with", "by", "and", "lifted", "developed", "treated"),
    *("fingerprint", "print", "image", "pattern", "quality", "sensor"),
)


@dataclass(frozen=True)
class Prompt:
    """The fields of a prompt; None where it does not specify one."""

    kind: str | None = None
    pattern: str | None = None
    quality: str | None = None
    sensor: str | None = None
    surface: str | None = None
    technique: str | None = None


def _tokenize(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


def _build_phrase_table(user_styles: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each known phrase, and the fields it sets."""
    catalogue = load_catalogue()
    phrases: dict[str, dict[str, str]] = {word: {} for word in STOP_WORDS}
    phrases |= {word: {"kind": kind} for word, kind in KINDS.items()}
    phrases |= {pattern: {"pattern": pattern} for pattern in PATTERNS} | {"arch": {"pattern": "plain arch"}}
    phrases |= {quality: {"quality": quality} for quality in QUALITIES}
    phrases |= {name: {"pattern": name} for name in WHORL_SUBCLASSES}
    phrases |= {name: {"sensor": name} for name in SIMULATED_EXEMPLAR_STYLES}
    for sensor, aliases in catalogue.sensors.items():
        phrases |= {alias: {"technology": sensor} for alias in aliases} | {sensor: {"sensor": sensor}}
    for field, definitions, mixed in (
        ("surface", catalogue.surfaces, catalogue.mixed_surfaces),
        ("technique", catalogue.techniques, catalogue.mixed_techniques),
    ):
        phrases |= {alias: {field: name} for name, part in definitions.items() for alias in part.aliases}
        phrases |= {name: {field: name} for name in (*definitions, *mixed)}
    for style in user_styles:
        surface, _, technique = style.partition(STYLE_SEPARATOR)
        fields = {"surface": surface, "technique": technique} if technique else {"sensor": style}
        phrases = {name: {field: name} for field, name in fields.items()} | phrases | {style: fields}
    return phrases


def parse_prompt(text: str, user_styles: Iterable[str] = ()) -> Prompt:
    """Order, letter case and punctuation do not matter. `user_styles` are the names in a user's bank."""
    if len(text) > MAX_PROMPT_LENGTH:
        raise RidgelabError(f"a prompt of {len(text)} characters is over the limit of {MAX_PROMPT_LENGTH}")
    phrases = _build_phrase_table(user_styles)
    fields_by_tokens = {_tokenize(phrase): phrase_fields for phrase, phrase_fields in phrases.items()}
    tokens, fields = _tokenize(text), dict[str, str]()
    while tokens:
        length = next((n for n in range(len(tokens), 0, -1) if tokens[:n] in fields_by_tokens), 0)
        if not length:
            clause = next(part for part in re.split(r"[,+;]", text) if tokens[0] in _tokenize(part))
            content_words = [word for word in _tokenize(clause) if word not in STOP_WORDS]
            raise create_unknown_name_error(
                "phrase",
                " ".join(content_words),
                (phrase for phrase, phrase_fields in phrases.items() if phrase_fields),
            )
        for field, value in fields_by_tokens[tokens[:length]].items():
            if fields.setdefault(field, value) != value:
                raise RidgelabError(f"the prompt gives both {fields[field]!r} and {value!r} as its {field}")
        tokens = tokens[length:]
    if technology := fields.pop("technology", None):  # "optical" picks a sensor only where none is named
        fields.setdefault("sensor", technology)
    if "sensor" in fields and fields.keys() & {"surface", "technique"}:
        raise RidgelabError(f"the prompt gives both the sensor {fields['sensor']!r} and a surface or technique")
    if (
        fields.get("sensor") in (*load_catalogue().sensors, *SIMULATED_EXEMPLAR_STYLES)
        and fields.get("kind") == "latent"
    ):
        raise RidgelabError(f"{fields['sensor']} is an exemplar's style, and a latent needs a surface and a technique")
    return Prompt(**fields)
