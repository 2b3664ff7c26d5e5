"""The options of `render`, and the renderer that they select for a style."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.registry import ComponentChoice, get_component_name
from ridgelab.core.units import PPI, check_output_ppi
from ridgelab.synthesis.contact.simulation import check_contact_area
from ridgelab.synthesis.distractors import DEFAULT_POOL
from ridgelab.synthesis.factors import (
    FactorChoice,
)
from ridgelab.synthesis.renderers import BACKGROUNDS, BLENDING_METHODS
from ridgelab.synthesis.renderers.diffusion import DiffusionRenderer
from ridgelab.synthesis.renderers.registry import Renderer, check_style, resolve_renderer
from ridgelab.synthesis.renderers.simulation import SimulationRenderer
from ridgelab.synthesis.scene.exemplars import SIMULATED_EXEMPLAR_STYLES
from ridgelab.synthesis.styles.bank import BankEntry


@dataclass(frozen=True)
class RenderOptions:
    """The validated keyword arguments of `render`. `factors` is a result of `parse_factors`."""

    method: ComponentChoice[Renderer] = "diffusion"
    backgrounds: str = "style"
    contact_area: float = 1.0
    weights: str | Path | None = None
    device: str | None = None
    size: int | tuple[int, int] | None = None
    output_ppi: int = PPI
    factors: Mapping[str, FactorChoice] = field(default_factory=dict)
    distractor_pool: str = DEFAULT_POOL

    def __post_init__(self) -> None:
        name = get_component_name(self.renderer)
        if self.backgrounds not in BACKGROUNDS:
            raise create_unknown_name_error("backgrounds", self.backgrounds, BACKGROUNDS)
        if self.backgrounds != "style" and name not in BLENDING_METHODS:
            methods = " and ".join(BLENDING_METHODS)
            raise RidgelabError(f"backgrounds {self.backgrounds!r} is for the methods {methods}, not {name}")
        check_contact_area(self.contact_area)
        check_output_ppi(self.output_ppi)

    @property
    def renderer(self) -> Renderer:
        return resolve_renderer(self.method, self.weights)

    def select_renderer(self, style: str, entries: list[BankEntry]) -> Renderer:
        """The renderer of `style`, whose real images are `entries`. Only the simulator has ink and 1000 ppi."""
        renderer, name = self.renderer, get_component_name(self.renderer)
        if self.output_ppi != PPI or (style in SIMULATED_EXEMPLAR_STYLES and not entries):
            subject = f"output_ppi={self.output_ppi}" if self.output_ppi != PPI else f"the style {style!r}"
            if not isinstance(renderer, DiffusionRenderer | SimulationRenderer) or self.weights:
                raise RidgelabError(f"{subject} needs the method simulation, not {'weights' if self.weights else name}")
            if any(entry.image for entry in entries):
                raise RidgelabError(f"{subject} needs a built-in style, and {style!r} comes from images")
            renderer = SimulationRenderer()
        check_style(renderer, style, entries)
        return renderer
