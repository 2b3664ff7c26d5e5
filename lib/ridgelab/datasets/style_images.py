"""Images of a bank's styles, for galleries and for the quality study."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from ridgelab.core.output_directory import OutputDirectory, OutputRecord, create_legacy_record
from ridgelab.core.seeds import derive_seed
from ridgelab.datasets.samples import encode_marked_png, to_file_name
from ridgelab.formats.dataset import MANIFEST_FILE
from ridgelab.formats.tables import format_csv
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.finger.new_fingers import new_finger
from ridgelab.synthesis.impression import Impression
from ridgelab.synthesis.render import render
from ridgelab.synthesis.styles.bank import load_user_bank
from ridgelab.synthesis.styles.catalogue import load_catalogue

FINGER_COUNT = 4
COMMAND = "bank images"
COLUMNS = ["image", "style", "origin", "kind", "ppi", "polarity"]


def render_simulated_styles(styles: Iterable[str], per_style: int) -> Iterator[Impression]:
    """The simulator's latents of new fingers, from high quality down. The built-in bank embeds the first twelve."""
    fingers = [new_finger(seed=derive_seed(0, "bank", index)) for index in range(min(FINGER_COUNT, per_style))]
    for style in styles:
        for index in range(per_style):
            prompt, seed = f"{style}, {QUALITIES[2 - index % 3]}", derive_seed(index, "bank", style)
            yield render(fingers[index % FINGER_COUNT], prompt, method="simulation", seed=seed)


def write_style_images(
    bank: str | Path | None, output_directory: str | Path, styles: Iterable[str], per_style: int
) -> Path:
    """Write a manifest of up to `per_style` images for each of `styles`, and return its path.

    The images of the user's `bank` are listed where they are, and built-in latent styles are simulated. The built-in
    sensor styles have no images.
    """
    styles, entries = list(styles), load_user_bank(bank).to_table()
    user_rows = entries[entries["style"].isin(styles)].sample(frac=1, random_state=0).groupby("style").head(per_style)
    rows = user_rows[COLUMNS].replace({"origin": {"simulated": "synthetic"}}).to_dict("records")
    simulated_styles = [
        style for style in styles if style in set(load_catalogue().latent_styles) - set(entries["style"])
    ]
    with OutputDirectory(output_directory, COMMAND, {}, _read_legacy_record) as output:
        for index, latent in enumerate(render_simulated_styles(simulated_styles, per_style)):
            name = f"{to_file_name(latent.style)}-{index % per_style}.png"
            output.stage_file(name, encode_marked_png(latent.image, "synthetic", "synthetic"))
            rows.append({"image": name, "style": latent.style, "origin": "synthetic", "kind": "latent"})
        output.stage_file(MANIFEST_FILE, format_csv(pd.DataFrame(rows, columns=COLUMNS)))
        output.commit()
    return output.path / MANIFEST_FILE


def _read_legacy_record(directory: Path) -> OutputRecord | None:
    """0.1.0 wrote these images only inside its cache, which holds none of the user's files."""
    if directory.parent.name != "cache":
        return None
    return create_legacy_record(directory, COMMAND, [path.name for path in directory.iterdir()])
