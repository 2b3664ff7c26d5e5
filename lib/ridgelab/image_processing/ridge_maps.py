"""Ridge maps: -1 in a furrow, +1 on a ridge, and 0 where unknown."""

import numpy as np

from ridgelab.image_processing.filters import to_uint8


def render_ridge_map(ridge_map: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`ridge_map` as uint8: dark ridges, mid-gray where unknown, and white outside `mask`."""
    return to_uint8(0.5 - ridge_map / 2) | (~mask * np.uint8(255))


def decode_ridge_map(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The inverse of `render_ridge_map`."""
    return (1 - image * np.float32(2 / 255)) * mask
