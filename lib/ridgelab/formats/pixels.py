"""Decoding an image file into 8-bit gray pixels and the resolution that it states."""

import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from ridgelab.core.prints import reduce_bit_depth
from ridgelab.formats.parts import choose_part

MAX_PIXELS = 100_000_000
MAX_PLACEHOLDER_PPI = 351  # screens and cameras stamp 72, 96, 180, 240, 300 or 350 whatever the scale
FORMATS = ("PNG", "TIFF", "BMP", "JPEG", "JPEG2000", "PPM")
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)  # the EXIF orientations that swap x and y
# Marks the PNG files that ridgelab writes. The last capital tells an editor that changes the pixels to drop it.
RIDGELAB_CHUNK = b"rlAB"
LIGHT_RIDGES_FLAG = b"light"  # its content for a photograph whose ridges are light; otherwise it is empty
# Release 0.1.0 had no such chunk; its Description starts with one of these.
_LEGACY_NOTICES = (
    "Synthetic fingerprint made by ridgelab.",
    "Synthetic image made by ridgelab",
    "A real person's fingerprint. It is personal data.",
    "These prints are synthetic and belong to nobody.",
)
WSQ_START, WSQ_FRAME, WSQ_END = b"\xff\xa0", b"\xff\xa2", b"\xff\xa1"
_WSQ_HEADER_BYTES = 2**16
_WSQ_CHILD = """
import sys
sys.path.append(sys.argv[1])
import _wsq
sys.stdout.buffer.write(_wsq.decompress(sys.stdin.buffer.read())[0])
"""


@dataclass
class Scan:
    """A decoded image. Its arrays and its (x, y) `ppi` are upright: the EXIF `orientation` has been applied."""

    pixels: np.ndarray
    ppi: tuple[float, float] | None = None
    alpha: np.ndarray | None = None  # None where every pixel is opaque
    palette_indices: np.ndarray | None = None
    orientation: int = 1
    is_lossy: bool = False
    is_ridgelab_output: bool = False
    has_light_ridges: bool = False  # as ridgelab's output states it

    def composite_alpha(self, background: int) -> np.ndarray:
        """The pixels composited over the gray level `background`."""
        if self.alpha is None:
            return self.pixels
        composite = Image.new("L", self.pixels.shape[::-1], background)
        composite.paste(Image.fromarray(self.pixels), mask=Image.fromarray(self.alpha))
        return np.array(composite)


def decode_image(stream: BinaryIO, page_number: int | None = None) -> Scan:
    """`page_number` counts from 1. Raises ValueError or OSError with the cause."""
    if _is_wsq(stream):
        return _decode_wsq(choose_part([stream], page_number, "images").read())
    with _open_image(stream) as image:
        _seek_page(image, page_number)
        check_size(*image.size)
        return _decode_image(image, stream)


def read_header_ppi(stream: BinaryIO, page_number: int | None = None) -> tuple[float, float] | None:
    """The `ppi` that `decode_image` gives, without decoding the pixels."""
    if _is_wsq(stream):
        return _parse_wsq_ppi(stream.read(_WSQ_HEADER_BYTES))
    with _open_image(stream) as image:
        _seek_page(image, page_number)
        return _get_ppi(image, Image.Image.getexif(image))  # the PNG plug-in's override decodes the pixels


def count_pages(stream: BinaryIO) -> int:
    with _open_image(stream) as image:
        return len(_list_page_indices(image))


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _is_wsq(stream: BinaryIO) -> bool:
    signature = stream.read(2)
    stream.seek(0)
    if not signature:
        raise ValueError("the file is empty")
    return signature == WSQ_START


@contextmanager
def _open_image(stream: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise ValueError(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise ValueError("not a PNG, TIFF, BMP, JPEG, JPEG 2000, PGM, WSQ or ANSI/NIST image") from error
    except (SyntaxError, EOFError, TypeError, KeyError) as error:  # Pillow's exceptions for a damaged file
        raise ValueError(f"damaged image ({error})") from error


def _list_page_indices(image: ImageFile.ImageFile) -> list[int]:
    """The frames of a TIFF, except those that it marks as a reduced-resolution copy or a transparency mask."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return [0]
    indices = []
    for index in range(image.n_frames):
        image.seek(index)
        tags = image.tag_v2
        if not tags.get(ExifTags.Base.NewSubfileType, 0) & 0b101 and tags.get(ExifTags.Base.SubfileType) != 2:
            indices.append(index)
    return indices or [0]


def _seek_page(image: ImageFile.ImageFile, page_number: int | None) -> None:
    image.seek(choose_part(_list_page_indices(image), page_number, "pages"))


def _get_ppi(image: ImageFile.ImageFile, exif: Image.Exif) -> tuple[float, float] | None:
    """The format's own resolution field, or the EXIF block's where that field is absent or a placeholder."""
    units_per_inch = {2: 1, 3: 2.54}.get(exif.get(ExifTags.Base.ResolutionUnit, 2), 0)
    exif_values = [exif.get(tag) for tag in (ExifTags.Base.XResolution, ExifTags.Base.YResolution)]
    exif_ppi = [float(value) * units_per_inch if isinstance(value, Real) else 0.0 for value in exif_values]
    # Pillow fills in a JPEG's missing field from XResolution alone, and keeps the previous page's in a TIFF.
    has_own_field = image.format not in ("JPEG", "MPO", "TIFF") or image.info.get("jfif_unit") in (1, 2)
    header_ppi = image.info.get("dpi", (0, 0)) if has_own_field else (0, 0)
    exif_ppi[1] = exif_ppi[1] or exif_ppi[0]
    x_ppi, y_ppi = exif_ppi if max(header_ppi) <= min(MAX_PLACEHOLDER_PPI, max(exif_ppi)) else header_ppi
    if not (x_ppi > 0 and y_ppi > 0):
        return None
    return (y_ppi, x_ppi) if exif.get(ExifTags.Base.Orientation) in TRANSPOSING_ORIENTATIONS else (x_ppi, y_ppi)


def _decode_image(image: ImageFile.ImageFile, stream: BinaryIO) -> Scan:
    is_deep_color = image.mode.startswith("RGB") and ";16" in str(image.tile[0].args)  # Pillow drops its low byte
    exif = image.getexif()
    ppi, orientation = _get_ppi(image, exif), exif.get(ExifTags.Base.Orientation, 1)
    is_white_zero = exif.get(ExifTags.Base.PhotometricInterpretation) == 0
    ImageOps.exif_transpose(image, in_place=True)
    alpha = None
    if image.mode[0] in "IF":  # Pillow's own conversion would clip these to white
        pixels = reduce_bit_depth(np.asarray(image))
        pixels = 255 - pixels if is_white_zero else pixels
    elif image.has_transparency_data:
        pixels, alpha = map(np.array, image.convert("RGBA").convert("LA").split())
    else:
        pixels = np.array(image.convert("L"))
    if is_deep_color:
        pixels = _decode_deep_color(stream, image.tell())
        if alpha is not None:  # the alpha channel may leave its top bits unused too
            alpha = cv2.convertScaleAbs(alpha, alpha=255 / int(alpha.max())) if alpha.any() else None
    flags = [chunk[1] for chunk in getattr(image, "private_chunks", ()) if chunk[0] == RIDGELAB_CHUNK]
    return Scan(
        pixels,
        ppi,
        alpha=alpha if alpha is not None and alpha.min() < 255 else None,
        palette_indices=np.array(image) if image.mode == "P" else None,
        orientation=orientation if orientation in range(1, 9) else 1,
        is_lossy=image.format in ("JPEG", "MPO"),
        is_ridgelab_output=bool(flags) or image.info.get("Description", "").startswith(_LEGACY_NOTICES),
        has_light_ridges=LIGHT_RIDGES_FLAG in flags,
    )


def _decode_deep_color(stream: BinaryIO, page_index: int) -> np.ndarray:
    stream.seek(0)
    data = np.frombuffer(stream.read(), np.uint8)
    if page_index:
        pages = cv2.imdecodemulti(data, cv2.IMREAD_ANYDEPTH, range=(page_index, page_index + 1))[1]
        deep_pixels = pages[0] if pages else None
    else:
        deep_pixels = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH)
    if deep_pixels is None:
        raise ValueError("damaged or unsupported 16-bit colour image")
    return reduce_bit_depth(deep_pixels)


def _parse_wsq_ppi(data: bytes) -> tuple[float, float] | None:
    match = re.search(rb"(?s)NIST_COM.*?\sPPI\s+([1-9]\d*)", data[:_WSQ_HEADER_BYTES])
    return (float(match[1]), float(match[1])) if match else None


def _decode_wsq(data: bytes) -> Scan:
    import _wsq  # the wsq package's decoder; its Pillow plug-in fails under Pillow 13

    offset = 2
    while offset < len(data) and data[offset : offset + 2] != WSQ_FRAME:
        offset += 2 + int.from_bytes(data[offset + 2 : offset + 4])
    height, width = int.from_bytes(data[offset + 6 : offset + 8]), int.from_bytes(data[offset + 8 : offset + 10])
    check_size(width, height)
    if WSQ_END not in data[offset:]:
        raise ValueError("the WSQ image is cut short")
    # NBIS's decoder crashes on some damaged files, so it runs in a subprocess.
    command = [sys.executable, "-I", "-S", "-c", _WSQ_CHILD, str(Path(_wsq.__file__).parent)]
    child = subprocess.run(command, input=data, capture_output=True)
    if child.returncode or len(child.stdout) != width * height:
        raise ValueError("damaged WSQ image")
    return Scan(
        np.frombuffer(child.stdout, np.uint8).reshape(height, width).copy(), _parse_wsq_ppi(data), is_lossy=True
    )
