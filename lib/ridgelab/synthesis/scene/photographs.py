"""From the grayscale image of a scene to its photograph: colour, true polarity, a ruler and the camera's artefacts."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.core.units import PPI, mm_to_whole_pixels
from ridgelab.image_processing.filters import Box, Shape, to_uint8
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.synthesis.scene.definitions import Surface, Technique

RULER_WIDTH_MM = 4.0
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
DEFAULT_DEVELOPER_COLOURS = {"dark": (0.05, 0.05, 0.06), "light": (0.95, 0.95, 0.93), "fluorescent": (0.75, 1, 0.3)}
JPEG_QUALITY_RANGE = (82, 96)


def choose_ruler_box(shape: Shape, position: np.ndarray) -> Box:
    """The strip, at 500 ppi, along the edge that is furthest from the (x, y) of `position`."""
    (height, width), side = shape, mm_to_whole_pixels(RULER_WIDTH_MM)
    boxes = (
        np.s_[:height, :side],
        np.s_[:side, :width],
        np.s_[:height, width - side : width],
        np.s_[height - side : height, :width],
    )
    relative_position = position / (width, height)
    rows, columns = boxes[np.argmax([*relative_position, *(1 - relative_position)])]
    return slice(rows.start or 0, rows.stop), slice(columns.start or 0, columns.stop)


def has_light_ridges(definitions: tuple[Surface, Technique] | None) -> bool:
    return definitions is not None and definitions[1].tone != "dark"


def take_photograph(
    image: Tensor,
    background: Tensor,
    definitions: tuple[Surface, Technique] | None,
    ruler_box: Box,
    context: RenderContext,
) -> np.ndarray:
    """An 8-bit RGB array. `image` and `background` have dark ridges, and `ruler_box` is at 500 ppi."""
    rng = context.rng
    photograph = _colorize_image(image, background, definitions, context)
    rows, columns = (slice(context.scale * side.start, context.scale * side.stop) for side in ruler_box)
    ruler = _render_ruler((rows.stop - rows.start, columns.stop - columns.start), context.ppi, rng)
    photograph[:, rows, columns] = context.blur_image(context.upload_drawing(ruler), 0.025)

    for channel, shift in ((0, 1), (2, -1)):  # lateral chromatic aberration, which grows towards the sides
        weight = rng.uniform(0.1, 0.4) * torch.linspace(-1, 1, context.shape[1], device=context.device).abs()
        shifted = torch.nn.functional.pad(photograph[channel, None], (shift, -shift), "replicate")[0]
        photograph[channel] = photograph[channel].lerp(shifted, weight)
    photograph *= to_device(np.exp(rng.normal(0, 0.035, (3, 1, 1))), context.device)  # white balance
    noise = torch.stack([context.generate_white_noise() for _ in range(3)])
    photograph += rng.uniform(0.006, 0.02) * context.scale * (photograph.clip(min=0) + 0.1).sqrt() * noise
    photograph += rng.uniform(0, 0.5) * (photograph - context.blur_image(photograph, 0.06))  # sharpening
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*JPEG_QUALITY_RANGE))]
    compressed = cv2.imencode(".jpg", to_uint8(photograph.flip(0).permute(1, 2, 0).contiguous()), options)[1]
    return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR_RGB))


def _colorize_image(
    image: Tensor, background: Tensor, definitions: tuple[Surface, Technique] | None, context: RenderContext
) -> Tensor:
    """(channel, y, x). For a light developer, `image` and `background` are negatives."""
    if definitions is None:  # a style from real images has no known colours
        return image.repeat(3, 1, 1)
    (surface, technique), rng = definitions, context.rng
    is_lift = surface.lifted and technique.lifts
    tint = np.array(surface.colour if surface.colour and not is_lift else np.ones(3)) + 1e-3
    tint = tint * np.exp(rng.normal(0, 0.025 if is_lift or surface.tone > 0.7 else 0.09, 3))
    # Printing and other dark parts of the surface take a hue of their own.
    gamma = np.exp(rng.normal(0, 0.05 if is_lift else 0.22, 3))
    colours = (
        tint / (tint @ LUMA_WEIGHTS),
        gamma / (gamma @ LUMA_WEIGHTS),
        technique.colour or DEFAULT_DEVELOPER_COLOURS[technique.tone],
    )
    tint_tensor, gamma_tensor, developer = to_device(np.array(colours), context.device)[..., None, None]
    coverage = (1 - image / background.clip(min=0.02)).clip(-0.5, 1)
    if technique.tone == "fluorescent":  # the barrier filter passes one colour
        return (1 - image) * developer
    reflectance = background if technique.tone == "dark" else (0.97 - background) / 0.9
    mean = reflectance.mean().clip(min=0.02)
    colour = mean * (reflectance.clip(min=1e-3) / mean) ** gamma_tensor * tint_tensor
    return colour.lerp(colour * developer if technique.tone == "dark" else developer.expand_as(colour), coverage)


def _render_ruler(shape: Shape, ppi: float, rng: Generator) -> np.ndarray:
    """A millimetre scale, black on white or white on black, that fills a strip of `shape`."""
    (width, length), (paper, ink) = sorted(shape), (232, 25) if rng.random() < 0.7 else (30, 225)
    ruler, first_index = np.full((width, length), paper, np.uint8), int(rng.integers(1, 90))
    offset_mm, font = rng.random(), cv2.FONT_HERSHEY_SIMPLEX
    scale = cv2.getFontScaleFromHeight(font, mm_to_whole_pixels(1.4, ppi))
    for index in range(int(length / mm_to_whole_pixels(1, ppi)) + 2):
        x, value = mm_to_whole_pixels(index + offset_mm, ppi), first_index + index
        tick_length, half_width = mm_to_whole_pixels(1.1 if value % 5 else 2, ppi), round(ppi / PPI)
        ruler[:tick_length, max(0, x - half_width) : x + half_width + 1] = ink
        if value % 10 == 0:
            origin = x - mm_to_whole_pixels(1, ppi), mm_to_whole_pixels(3.6, ppi)
            cv2.putText(ruler, f"{value} mm", origin, font, scale, ink, 1, cv2.LINE_AA)
    return ruler if shape[0] < shape[1] else np.ascontiguousarray(np.rot90(ruler))
