"""Results stored under the hash of their input pixels, so that a changed image is always measured again."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ridgelab.core.files import write_atomically

VERSION = 2  # part of every key; increment it when a cached measurement changes
Arrays = dict[str, np.ndarray]


def load_or_compute(
    cache_directory: Path | None,
    key: str | None,
    image: np.ndarray,
    compute: Callable[[], Arrays],
    *,
    is_optional: bool = False,
) -> Arrays:
    """`compute()`, or its cached result. `key` identifies every input but the image; None disables the cache.

    With `is_optional`, a directory that cannot be written is no error.
    """
    if cache_directory is None or key is None:
        return compute()
    digest = hashlib.sha256(f"{VERSION} {key} {image.shape}".encode() + image.tobytes()).hexdigest()
    path = cache_directory / digest[:2] / f"{digest}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
        return dict(np.load(file))
    arrays, content = compute(), io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    with suppress(*[OSError] * is_optional):
        write_atomically(path, content.getvalue())
    return arrays
