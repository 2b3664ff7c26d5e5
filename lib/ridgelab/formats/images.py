"""Reading an image in any supported format, and writing PNG."""

import io
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ridgelab.core.errors import add_path_to_errors
from ridgelab.core.units import PPI
from ridgelab.formats import ansi_nist
from ridgelab.formats.parts import check_file_size, choose_part, split_part
from ridgelab.formats.pixels import LIGHT_RIDGES_FLAG, RIDGELAB_CHUNK, Scan, count_pages, decode_image, read_header_ppi
from ridgelab.formats.resolution import is_trustworthy, parse_ppi_from_name

TIFF_SUFFIXES = {".tif", ".tiff"}
SUFFIXES = {".png", ".bmp", ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"}
SUFFIXES |= {".pbm", ".pgm", ".ppm", ".pnm", ".wsq"} | TIFF_SUFFIXES | ansi_nist.SUFFIXES


def read_scan(path: str | Path) -> Scan:
    file, part_number = split_part(path)
    with add_path_to_errors(path), file.open("rb") as stream:
        if ansi_nist.START_PATTERN.match(stream.peek(16)):
            return ansi_nist.decode_record(*_read_image_record(file, part_number))
        return decode_image(stream, part_number)


def read_map(path: str | Path) -> np.ndarray:
    """An image as uint8, upright and not resampled. Transparent pixels are 0."""
    return read_scan(path).composite_alpha(0)


def read_stated_ppi(path: str | Path) -> tuple[float, float] | None:
    """The trustworthy (x, y) resolution in a file's name or header. No pixels are decoded.

    None for a placeholder, and for an unreadable file, which is reported when it is read.
    """
    file, part_number = split_part(path)
    if ppi := parse_ppi_from_name(file.name):
        return ppi, ppi
    stored_ppi = None
    with suppress(OSError, ValueError), file.open("rb") as stream:
        if ansi_nist.START_PATTERN.match(stream.peek(16)):
            stored_ppi = ansi_nist.read_record_ppi(*_read_image_record(file, part_number))
        else:
            stored_ppi = read_header_ppi(stream, part_number)
    return stored_ppi if stored_ppi and is_trustworthy(stored_ppi) else None


def list_part_suffixes(file: Path) -> list[str]:
    """The path suffix of each print in `file`: "" for a single print, otherwise "#1", "#2" and so on."""
    count = 1
    with suppress(OSError, ValueError):  # a damaged file is reported when it is read
        if file.suffix.lower() in ansi_nist.SUFFIXES:
            count = len(ansi_nist.select_image_records(ansi_nist.read_records(check_file_size(file).read_bytes())))
        elif file.suffix.lower() in TIFF_SUFFIXES:
            with file.open("rb") as stream:
                count = count_pages(stream)
    return [f"#{number + 1}" for number in range(count)] if count > 1 else [""]


def encode_png(
    image: np.ndarray, *, ppi: float = PPI, text: dict[str, str] | None = None, light_ridges: bool = False
) -> bytes:
    """A uint8 or bool `image` as PNG, with its resolution and text chunks. The same input gives the same bytes.

    It is marked as ridgelab's output, which states the polarity of its ridges.
    """
    gray = image.astype(np.uint8) * 255 if image.dtype == bool else image.astype(np.uint8, casting="safe", copy=False)
    chunks, stream = PngInfo(), io.BytesIO()
    chunks.add(RIDGELAB_CHUNK, LIGHT_RIDGES_FLAG * light_ridges)
    for key, value in (text or {}).items():
        chunks.add_text(key, value)
    # Run-length encoding is the fastest zlib strategy, and compresses noisy images best.
    Image.fromarray(gray).save(stream, "PNG", dpi=(ppi, ppi), pnginfo=chunks, compress_type=zlib.Z_RLE)
    return stream.getvalue()


def _read_image_record(file: Path, part_number: int | None) -> tuple[ansi_nist.Record, ansi_nist.Record]:
    """An ANSI/NIST file's image record and its Type-1 header."""
    records = ansi_nist.read_records(check_file_size(file).read_bytes())
    return choose_part(ansi_nist.select_image_records(records), part_number, "Type-4, 13 or 14 images"), records[0]
