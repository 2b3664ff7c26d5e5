"""One impression in a directory: the files of a data set's row, a manifest of that row, and the guidance maps."""

import json
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.torch
from PIL import Image
from safetensors import SafetensorError

from ridgelab.core.errors import RidgelabError
from ridgelab.core.output_directory import OutputDirectory
from ridgelab.core.versions import check_version
from ridgelab.datasets.samples import encode_impression
from ridgelab.formats.dataset import FILES, MANIFEST_FILE
from ridgelab.formats.images import read_map
from ridgelab.formats.minutiae import read_minutiae
from ridgelab.formats.tables import format_csv
from ridgelab.formats.targets import read_further_prints
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import to_unit_range
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.finger.level3 import FEATURE_DTYPES
from ridgelab.synthesis.impression import FACTOR_NAMES, FurtherPrint, Impression

VERSION = 1
DESCRIPTION_FILE, GUIDANCE_FILE, FEATURES_FILE = "impression.json", "guidance.safetensors", "finger_features.csv"
FILE_NAMES = {column: column + Path(pattern).suffix for column, pattern in FILES.items()}
# In the order of its fields.
GUIDANCE_KEYS = ("ridges", "mask", "legibility", "pressure", "residue", "reversal", "strength")


def save_impression(impression: Impression, output_directory: str | Path) -> None:
    """Write `impression` for `load_impression`. The directory is also a data set of one image.

    A directory that holds another impression is refused.

    >>> latent = rl.render(rl.new_finger(seed=1), "glass, black powder", method="simulation")
    >>> rl.save_impression(latent, "latent")
    >>> rl.load_impression("latent").factors == latent.factors
    True
    """
    if not isinstance(impression, Impression):
        raise RidgelabError(f"save_impression needs the result of render, not a {type(impression).__name__}")
    sample = encode_impression(impression)
    files = {FILE_NAMES[column]: content for column, content in sample.files.items()}
    files[MANIFEST_FILE] = format_csv(
        pd.DataFrame([{column: FILE_NAMES[column] for column in sample.files} | sample.row])
    )
    tensors = {
        key: channel.cpu().contiguous().clone() for key, channel in zip(GUIDANCE_KEYS, impression.guidance, strict=True)
    }
    files[GUIDANCE_FILE] = safetensors.torch.save(tensors)
    files[FEATURES_FILE] = impression.finger_features.to_csv(index=False)
    description = {"version": VERSION, "factors": sample.row, "files": sorted(sample.files)}
    files[DESCRIPTION_FILE] = json.dumps(description, indent=1, default=int)
    with OutputDirectory(
        output_directory, "save_impression", {"image": zlib.crc32(impression.image.tobytes())}
    ) as output:
        output.require_same_inputs()
        for name, content in files.items():
            output.stage_file(name, content)
        output.commit()


def load_impression(directory: str | Path) -> Impression:
    """Read the impression that `save_impression` wrote to `directory`. Its guidance is on the CPU."""
    directory = Path(directory).expanduser()
    try:
        description = json.loads((directory / DESCRIPTION_FILE).read_bytes())
        check_version(description["version"], VERSION)
        factors = {name: description["factors"][name] for name in FACTOR_NAMES if name != "origin"}
        tensors = safetensors.torch.load((directory / GUIDANCE_FILE).read_bytes())
        paths = {column: directory / name for column, name in FILE_NAMES.items()}
        has_further_prints = "further_prints" in description["files"]
        further_prints = (
            read_further_prints(paths["further_prints"], paths["further_masks"]) if has_further_prints else []
        )
        return Impression(
            image=np.array(Image.open(paths["image"], formats=["PNG"])),
            mask=read_map(paths["mask"]) > 0,
            clarity=to_unit_range(read_map(paths["clarity"])),
            minutiae=read_minutiae(paths["minutiae"]).astype({"id": int}),
            guidance=Guidance(*(tensors[key] for key in GUIDANCE_KEYS)),
            warp=Warp.read(paths["warp"]),
            singular_points=pd.read_csv(paths["singular_points"], dtype={"x": float, "y": float, "type": str}),
            further_prints=tuple(FurtherPrint(**item) for item in further_prints),
            dirt_mask=read_map(paths["dirt_mask"]) > 0 if "dirt_mask" in description["files"] else None,
            finger_features=pd.read_csv(directory / FEATURES_FILE, dtype=FEATURE_DTYPES),
            source=str(paths["image"]),
            **factors,
        )
    except RidgelabError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise RidgelabError(f"{directory}: not a readable impression ({error})") from error
