"""A fingerprint image with its resolution."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real

import cv2
import numpy as np
from PIL import Image

from ridgelab.core.errors import RidgelabError
from ridgelab.core.units import PPI

CLARITY_THRESHOLD = 0.5  # a pixel is clear, and a minutia visible, from this clarity up


@dataclass(eq=False, repr=False)
class Print:
    """A fingerprint image with dark ridges, and its resolution in pixels per inch.

    `image` is a PIL image, or a grayscale, RGB or RGBA array of 8 to 16 bits or of floats from 0 to 1. It is stored as
    a 2-D uint8 array, with transparent pixels white. `source` names the print in error messages.

    >>> import numpy as np
    >>> import ridgelab as rl
    >>> rl.Print(np.ones((800, 600, 3)), ppi=1000)
    <Print 600x800 at 1000 ppi>
    """

    image: np.ndarray
    ppi: float = PPI
    _: KW_ONLY
    source: str = "the print"

    def __post_init__(self) -> None:
        if not isinstance(self.ppi, Real) or not 0 < self.ppi < math.inf:
            raise RidgelabError(f"{self.source}: ppi must be a positive number, not {self.ppi!r}")
        try:
            self.image = _convert_to_grayscale(self.image)
        except ValueError as error:
            raise RidgelabError(f"{self.source}: {error}") from error

    def __repr__(self) -> str:
        height, width = self.image.shape[:2]
        return f"<{type(self).__name__} {width}x{height} at {self.ppi:g} ppi>"

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", np.atleast_3d(self.image)[..., ::-1])[1].tobytes()

    def to_grayscale(self) -> Print:
        """This print. A photograph overrides it."""
        return self


def reduce_bit_depth(pixels: np.ndarray) -> np.ndarray:
    """`pixels` as uint8. Scanners leave the top bits of 16 unused, so the bit depth is inferred from the maximum."""
    maximum = pixels.max()
    if pixels.dtype.kind in "fb" and maximum < 2:  # interpolation can overshoot 1
        pixels, maximum = np.rint(pixels.clip(max=1) * 255), 255
    bit_depth = next((bit_depth for bit_depth in (8, 10, 12, 14, 16) if maximum < 2**bit_depth), None)
    if bit_depth is None or pixels.min() < 0:
        raise ValueError("gray levels lie outside 0 to 65535")
    return (pixels.astype(np.uint16) >> (bit_depth - 8)).astype(np.uint8)


def _convert_to_grayscale(image: object) -> np.ndarray:
    if isinstance(image, Image.Image) and image.mode[0] not in "IF":  # Pillow would clip those modes to white
        image = image.convert("LA" if image.mode == "La" else "RGBA")
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        actual_type = f"dtype {pixels.dtype}" if pixels.ndim else type(image).__name__
        raise ValueError(f"image must be a numeric array or a PIL image, not {actual_type}")
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise ValueError(f"image shape must be (height, width) or (height, width, 1 to 4 channels), not {pixels.shape}")
    if pixels.ndim == 2 and pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    pixels = np.atleast_3d(pixels)
    color_count = 3 if pixels.shape[2] >= 3 else 1
    color, alpha = reduce_bit_depth(pixels[..., :color_count]), pixels[..., color_count:]
    grayscale = Image.fromarray(color if color_count == 3 else color[..., 0]).convert("L")
    if alpha.size:
        white = Image.new("L", grayscale.size, 255)
        grayscale = Image.composite(grayscale, white, Image.fromarray(reduce_bit_depth(alpha[..., 0])))
    return np.array(grayscale)
