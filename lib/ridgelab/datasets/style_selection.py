"""Selecting the styles of a data set."""

from collections.abc import Iterable

import numpy as np

from ridgelab.core.errors import RidgelabError
from ridgelab.core.units import PPI
from ridgelab.synthesis.render import REFERENCE_STYLE
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.styles.appearance import choose_style, get_real_entries
from ridgelab.synthesis.styles.bank import StyleBank
from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue
from ridgelab.synthesis.styles.prompts import Prompt, parse_prompt


def select_styles(
    styles: str | Iterable[str] | None, bank: StyleBank, has_reference: bool, options: RenderOptions
) -> dict[str, Prompt]:
    """Each style's prompt, by its name. The default is the reference's style, else the user's bank's, else all."""
    catalogue = load_catalogue()
    groups = {"all": [*catalogue.latent_styles, *bank.styles], "sensors": list(catalogue.sensors)}
    if styles is None:
        names = [] if has_reference else list(bank.styles) or groups["all"]
    else:
        names = [name.strip() for name in (styles.split(";") if isinstance(styles, str) else styles) if name.strip()]
        if not names:
            raise RidgelabError("styles is empty; `ridgelab styles` lists them")
        names = [member for name in names for member in groups.get(name.casefold(), [name])]
    prompts = dict(_parse_style(name, bank) for name in names)
    for name in prompts:
        options.select_renderer(name, get_real_entries(name, bank))
    if has_reference and (options.method == "simulation" or options.output_ppi != PPI):
        raise RidgelabError("the simulation method, and so output_ppi=1000, cannot copy the style of a reference")
    return prompts | ({REFERENCE_STYLE: Prompt(sensor=REFERENCE_STYLE)} if has_reference else {})


def _parse_style(name: str, bank: StyleBank) -> tuple[str, Prompt]:
    """The style's canonical name and its prompt."""
    if name in bank.styles:
        surface, technique = name.split(STYLE_SEPARATOR, 1)
        return name, Prompt(surface=surface, technique=technique)
    prompt = parse_prompt(name, bank.styles)
    if prompt.kind or prompt.quality or prompt.pattern or not (prompt.sensor or (prompt.surface and prompt.technique)):
        raise RidgelabError(f"{name!r} is not a style: give a sensor, or a surface + a technique")
    return choose_style(prompt, bank, np.random.default_rng(0)), prompt  # refuses an incompatible pair
