"""The surfaces and techniques of simulated styles, as version 2 of the catalogue file defines them."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MIN_TEXTURE_SIZE_MM = 0.1524


def _parse_length_mm(value: object) -> str:
    """A layer's size has no key to state its unit, and a bare number was in pixels in version 1."""
    if not (isinstance(value, str) and value.endswith("mm")):
        raise ValueError(f"size {value!r} must be a length with its unit, such as '2.5 mm'")
    return value.removesuffix("mm").strip()


SurfaceKind = Literal["non-porous", "semi-porous", "porous", "adhesive"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Colour = tuple[Fraction, Fraction, Fraction]  # red, green and blue, for photographs


class CatalogueModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Layer(NamedTuple):
    texture: str
    strength: Annotated[float, Field(ge=-1, le=1)]
    size_mm: Annotated[float, Field(ge=MIN_TEXTURE_SIZE_MM, le=254), BeforeValidator(_parse_length_mm)] | None = None


class Surface(CatalogueModel):
    kind: SurfaceKind
    tone: Fraction
    layers: tuple[Layer, ...] = ()
    roughness: Fraction = 0
    radius_mm: float | None = Field(None, ge=8)
    lifted: bool = False
    colour: Colour | None = None
    aliases: tuple[str, ...] = ()


class Technique(CatalogueModel):
    family: str
    process: Literal["dusting", "polymerising", "condensing", "reacting", "settling", "staining"]
    tone: Literal["dark", "light", "fluorescent"]
    works_on: tuple[SurfaceKind, ...]
    because: str
    grain_mm: float = Field(ge=0.0508, le=0.508)
    opacity: Fraction
    haze: Fraction = 0
    lifts: bool = False
    colour: Colour | None = None
    aliases: tuple[str, ...] = ()
