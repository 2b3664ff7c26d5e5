"""The seeded pools of fingers that leave the further prints of a scene. Each is generated once, and cached on disk."""

import hashlib
import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from ridgelab import assets
from ridgelab.analysis.cache import Arrays, load_or_compute
from ridgelab.core.devices import CPU, to_array
from ridgelab.core.files import hash_file
from ridgelab.core.parallel import cache_results
from ridgelab.core.seeds import derive_seed
from ridgelab.core.units import mm_to_whole_pixels
from ridgelab.synthesis.contact.skin import create_skin_maps
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.finger.new_fingers import synthesize_finger
from ridgelab.synthesis.finger.specification import sample_finger_specification

POOL_SIZE = 200
DEFAULT_POOL = "train"  # the other splits of a data set have pools of their own
PAD_RADII_MM = (12.0, 10.0)  # in y and x; only this part of a finger is generated
MEMORY_CACHE_SIZE = 32
MINUTIA_TYPES = np.array(["bifurcation", "ending"])


def get_distractor_name(index: int, pool: str) -> str:
    return f"distractor-{pool}-{index:03d}"


def get_distractor_finger(index: int, pool: str = DEFAULT_POOL) -> Finger:
    """The pad of a finger that is the target of no data set."""
    return _load_finger(derive_seed(0, get_distractor_name(index, pool)))


@cache_results(MEMORY_CACHE_SIZE)
def _load_finger(seed: int) -> Finger:
    directory = Path(os.environ.get("RIDGELAB_CACHE") or user_cache_path("ridgelab")) / "distractors"
    arrays = load_or_compute(
        directory, _hash_finger_model(), np.array(seed), partial(_generate_pad, seed), is_optional=True
    )
    x, y, angle, is_ending = arrays["minutiae"].T
    columns = {"id": np.arange(len(x)), "x": x, "y": y, "angle": angle, "type": MINUTIA_TYPES[is_ending.astype(int)]}
    mask, creases = arrays["mask"], arrays["is_hidden"].astype(np.float32)
    return Finger(
        ridges=arrays["ridges"] / np.float32(127),
        mask=mask,
        confidence=mask,
        creases=creases,
        scars=np.broadcast_to(np.float32(0), mask.shape),
        minutiae=pd.DataFrame(columns),
        cores=arrays["cores"],
        deltas=arrays["deltas"],
        pad_centre=np.array(mask.shape[::-1]) / 2,
        pattern=None,
        identity="synthetic",
        seed=seed,
    )


def _generate_pad(seed: int) -> Arrays:
    specification, rng = sample_finger_specification(None, seed)
    centre, radii = specification.origin[::-1].astype(int), np.array([mm_to_whole_pixels(mm) for mm in PAD_RADII_MM])
    corner = np.maximum(centre - radii, 0)
    box = np.s_[corner[0] : centre[0] + radii[0], corner[1] : centre[1] + radii[1]]
    mask = np.zeros_like(specification.mask)
    mask[box] = specification.mask[box]
    finger = synthesize_finger(replace(specification, mask=mask), rng)
    skin, minutiae = create_skin_maps(finger, CPU), finger.minutiae
    return {
        "ridges": np.rint(127 * to_array(skin.ridges[box])).astype(np.int8),  # with their level 3 detail
        "mask": mask[box],
        "is_hidden": finger.occlusion[box] > 0.5,
        "minutiae": np.column_stack(
            [minutiae[["x", "y"]] - corner[::-1], minutiae["angle"], minutiae["type"] == "ending"]
        ),
        "cores": finger.cores - corner[::-1],
        "deltas": finger.deltas - corner[::-1],
    }


@cache
def _hash_finger_model() -> str:
    """A cached finger is used only by the code and the weights that would generate it again."""
    sources = sorted([*Path(__file__).parent.glob("finger/*.py"), Path(__file__)])
    digests = map(hash_file, [*sources, assets.RIDGE_DENOISER_PATH, assets.SHAPES_PATH])
    return hashlib.sha256("".join(digests).encode()).hexdigest()
