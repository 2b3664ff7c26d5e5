"""The latent styles of the notebooks' presets."""

from ridgelab.synthesis.styles.catalogue import STYLE_SEPARATOR, load_catalogue

# Each technique family, and every kind of surface.
QUICK_STYLES = [
    "glass + black powder",
    "glass bottle + fluorescent powder",
    "plastic container + black powder",
    "black dustbin bag + cyanoacrylate fuming",
    "ziplock bag + cyanoacrylate fuming",
    "credit card + vacuum metal deposition",
    "brown cardboard + ninhydrin",
    "yellow lined paper + 1,2-indanedione",
    "banknote + DFO",
    "duct tape + black adhesive-side powder",
    "black electrical tape + white wetwop",
    "masking tape + gentian violet",
]

# The paper has 45 styles. These built-in surfaces are the most similar to others, and it names none of them.
SURFACES_OUTSIDE_PAPER = (
    *("mirror", "aluminium foil", "cling film", "polystyrene cup", "till receipt", "cereal box", "compact disc"),
    *("playing card", "random texture"),
)


def get_preset_styles(preset: str) -> list[str]:
    if preset == "quick":
        return QUICK_STYLES
    styles = load_catalogue().latent_styles
    return [style for style in styles if style.split(STYLE_SEPARATOR)[0] not in SURFACES_OUTSIDE_PAPER]
