import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import ridgelab as rl
from ridgelab.formats.images import encode_png

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
# Workers and subprocesses share one pool of distractor fingers, outside the user's own cache.
os.environ["RIDGELAB_CACHE"] = str(Path(__file__).parents[1] / ".ridgelab_cache")


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The public prints and format samples, which are not part of the repository."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs ../shared/data")
    return directory


@pytest.fixture(scope="session")
def finger():
    return rl.new_finger("plain whorl", seed=1)


@pytest.fixture(scope="session")
def slap(finger):
    return rl.render(finger, "A slap fingerprint image, high quality, CrossMatch, FTIR Optical", seed=1)


@pytest.fixture(scope="session")
def latent(finger):
    return rl.render(finger, "a latent fingerprint, high quality, glass, black powder", seed=3)


@pytest.fixture
def latents(tmp_path, finger):
    for directory, style in (("Tiles + Soot", "ceramic, black powder"), ("duct TAPE + x", "duct tape")):
        (tmp_path / "latents" / directory).mkdir(parents=True)
        image = rl.render(finger, f"{style}, high", method="simulation").image
        (tmp_path / "latents" / directory / "1.png").write_bytes(encode_png(image))
    return tmp_path / "latents"


@pytest.fixture(scope="session")
def read_directory_files():
    """A function that returns the bytes of each file in a data set, by its path."""
    return lambda directory: {
        path.relative_to(directory): path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()
    }


SHAPE = 388, 374
PHASE_SINGULARITIES = [
    (x, y, (-1) ** (i + j)) for i, x in enumerate((80, 150, 220, 290)) for j, y in enumerate((70, 150, 230, 310))
]


def render_ridges(ppi=500):
    rows, columns = (round(side * ppi / 500) for side in SHAPE)
    y, x = (np.mgrid[:rows, :columns] + 0.5) * 500 / ppi - 0.5
    phase = 2 * np.pi * np.hypot(x + 60, y - 480) / 9
    phase += sum(sign * np.arctan2(y - point_y, x - point_x) for point_x, point_y, sign in PHASE_SINGULARITIES)
    return np.rint(135 + 110 * np.cos(phase)).astype(np.uint8)


@pytest.fixture(scope="session")
def render_ridges_at_ppi():
    """A function that renders one synthetic print, curved ridges with 16 minutiae, at any resolution."""
    return render_ridges


@pytest.fixture(scope="session")
def ridges():
    return render_ridges()


@pytest.fixture
def labelled_directory(tmp_path, ridges):
    """A real exemplar and a latent made from it, whose right half is smudged and hides one minutia."""
    directory = tmp_path / "dataset"
    directory.mkdir()
    mask = np.zeros(SHAPE, bool)
    mask[50:350, 40:340] = True
    clarity = np.tile(np.where(np.arange(SHAPE[1]) < 190, 255, 20).astype(np.uint8), (SHAPE[0], 1))
    for name, image in {"exemplar": ridges, "latent": ridges[::-1], "mask": mask, "clarity": clarity}.items():
        (directory / f"{name}.png").write_bytes(encode_png(image))
    pd.DataFrame(
        [
            (1, 100, 60, 30, "ending", 0.9, True),
            (2, 50, 300, 270, "bifurcation", 0.8, True),
            (3, 300, 200, 10, "ending", 0.1, False),
        ],
        columns=["id", "x", "y", "angle", "type", "clarity", "visible"],
    ).to_csv(directory / "minutiae.csv", index=False)
    (directory / "manifest.csv").write_text(
        "image,finger,kind,origin,identity,mate,mask,clarity,minutiae\n"
        "exemplar.png,00002302,rolled,real,real,,,,minutiae.csv\n"
        "latent.png,00002302,latent,synthetic,real,exemplar.png,mask.png,clarity.png,minutiae.csv\n"
    )
    return directory
