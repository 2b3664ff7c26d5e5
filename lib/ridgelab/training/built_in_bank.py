"""The built-in bank: embeddings of real sensor prints, and of simulated latents of new fingers."""

from pathlib import Path

import torch

from ridgelab.core.progress import track_progress
from ridgelab.datasets.style_images import render_simulated_styles
from ridgelab.formats.manifest import read_manifest
from ridgelab.synthesis.styles.bank import StyleBank
from ridgelab.synthesis.styles.catalogue import load_catalogue
from ridgelab.synthesis.styles.references import create_entry
from ridgelab.training.sources import read_training_prints, read_training_rows

ENTRIES_PER_SENSOR = 56
ENTRIES_PER_STYLE = 12


def create_builtin_bank(data_path: Path, device: torch.device) -> StyleBank:
    rows = read_manifest(data_path)
    # A held-out sensor also gets a style, from its first prints. The others remain for evaluation.
    unseen_rows = rows[rows["split"] == "unseen"].groupby("style").head(ENTRIES_PER_SENSOR)
    train_rows = read_training_rows(data_path).sample(frac=1, random_state=0).groupby("style").head(ENTRIES_PER_SENSOR)
    entries = [
        create_entry(
            source.image, source.ridges.mask, device, style=source.sensor, kind="plain", quality=source.quality
        )
        for source in (*read_training_prints(train_rows), *read_training_prints(unseen_rows))
    ]
    styles = [style for style in load_catalogue().latent_styles if not style.startswith("random texture")]
    latents = render_simulated_styles(styles, ENTRIES_PER_STYLE)
    entries += [
        create_entry(latent.image, latent.mask, device, style=latent.style, origin="simulated", quality=latent.quality)
        for latent in track_progress(latents, "Simulating styles", len(styles) * ENTRIES_PER_STYLE)
    ]
    return StyleBank(entries)
