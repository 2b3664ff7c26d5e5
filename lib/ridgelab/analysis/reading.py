"""Reading any print at 500 ppi with dark ridges. What a file does not state is estimated."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ridgelab.core.errors import RidgelabError, add_path_to_errors
from ridgelab.core.prints import Print
from ridgelab.core.units import PPI, check_output_ppi
from ridgelab.formats.images import read_scan
from ridgelab.formats.manifest import report_skipped_inputs
from ridgelab.formats.pixels import Scan
from ridgelab.formats.resolution import determine_resolution, parse_ppi_from_name, resample_pixels

LIGHT_RIDGES = {"light": True, "dark": False}
type PrintLike = Print | np.ndarray | Image.Image | str | os.PathLike[str]


def load_print(value: PrintLike) -> Print:
    """`value` as a Print. A path is read by `read_print`; an array or PIL image is at 500 ppi with dark ridges."""
    if isinstance(value, Print):
        return value.to_grayscale()
    if isinstance(value, str | os.PathLike):
        return read_print(os.fspath(value))
    if type(value).__name__ == "Finger":  # the class is in a higher layer
        raise RidgelabError(
            "a Finger is not a print; pass an impression of it, such as ridgelab.render(finger, prompt)"
        )
    if isinstance(value, pd.DataFrame) or (not hasattr(value, "__array__") and not isinstance(value, Image.Image)):
        raise RidgelabError(f"expected a Print, an array, a PIL image or a path, not {type(value).__name__}")
    return Print(value)  # type: ignore[arg-type]


def read_print(
    path: str | Path, ppi: float | None = None, *, light_ridges: bool | None = None, output_ppi: int = PPI
) -> Print:
    """Read the print in an image file, and convert it to `output_ppi`, 500 or 1000, with dark ridges.

    The file's resolution is `ppi`, else that in an SD302 file name, else the stored one. Failing all three it is
    taken as 500 only where the ridge spacing agrees. `card.an2#3` is the third print of an ANSI/NIST file or TIFF.
    Without `light_ridges` the polarity is estimated, except in ridgelab's own images, which state it.

    >>> import pathlib, tempfile
    >>> import ridgelab as rl
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     Image.new("L", (600, 800), 255).save(path := pathlib.Path(directory, "scan.png"))
    ...     rl.read_print(path, ppi=1000, light_ridges=False)
    <Print 300x400 at 500 ppi>
    """
    check_output_ppi(output_ppi)
    scan = read_scan(path)
    with add_path_to_errors(path):
        xy_ppi = determine_resolution(scan, parse_ppi_from_name(Path(path).name) if ppi is None else ppi)
        image = resample_pixels(scan.composite_alpha(255), *xy_ppi)
        if light_ridges is None:
            light_ridges = scan.has_light_ridges if scan.is_ridgelab_output else _estimate_polarity(scan, image, xy_ppi)
        if light_ridges or output_ppi != PPI:
            pixels = 255 - scan.composite_alpha(0) if light_ridges else scan.composite_alpha(255)
            image = resample_pixels(pixels, *xy_ppi, output_ppi)
    return Print(image, output_ppi, source=str(path))


def read_row(row: Mapping[str, Any], output_ppi: int = PPI) -> Print:
    """The print of a manifest row, at `output_ppi`. An empty `polarity` is estimated."""
    ppi = float(row["ppi"]) if row.get("ppi") else None
    return read_print(row["image"], ppi, light_ridges=LIGHT_RIDGES.get(row.get("polarity", "")), output_ppi=output_ppi)


def read_rows(manifest: pd.DataFrame) -> Iterator[tuple[pd.Series, Print]]:
    """Each readable row with its print. The others are logged by name and counted; none readable is an error."""
    errors = []
    for _, row in manifest.iterrows():
        try:
            scan = read_row(row)
        except RidgelabError as error:
            errors.append(error)
        else:
            yield row, scan
    report_skipped_inputs(errors, len(manifest))


def _estimate_polarity(scan: Scan, image: np.ndarray, xy_ppi: tuple[float, float]) -> bool:
    """Whether the ridges are light. `image` is `scan` over white, at 500 ppi."""
    from ridgelab.image_processing.polarity import estimate_light_ridges  # SciPy is slow to import

    # A transparent background has no tone, so white and black count alike.
    images = [image] if scan.alpha is None else [image, resample_pixels(scan.composite_alpha(0), *xy_ppi)]
    light_ridges = estimate_light_ridges(*images)
    if light_ridges is None:
        raise ValueError(
            "cannot tell whether its ridges are dark or light; "
            "give light_ridges (true or false), or 'dark' or 'light' in the manifest's polarity column"
        )
    return light_ridges
