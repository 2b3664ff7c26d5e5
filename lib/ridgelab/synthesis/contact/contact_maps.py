"""How a contact transfers its ridges: legibility, pressure, amount of residue, smear and tonal reversal."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.image_processing.filters import apply_linear_ramp, blur_image
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import (
    CELL_SIZE,
    compute_cell_distance_transform,
    compute_masked_mean,
    compute_masked_quantile,
    get_shape,
    sample_image,
    to_cells,
    to_pixels,
)
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.factors import CONTACT_FACTORS, ContactFactors, sample_factors, sample_severities

SMEARING_MOTIONS = ("drag", "twist")
DEPLETION_RATIO = 0.86  # the residue that one contact leaves, relative to the previous one
AGE_SCALE_DAYS = 8.0  # residue is lost quickly at first, and then with the logarithm of its age


@dataclass(frozen=True, eq=False)
class TransferMaps:
    """The smooth part of a contact, in cells. It depends on neither the surface nor the resolution."""

    legibility: Tensor
    pressure_offset: Tensor  # from the style's mean
    falloff: Tensor  # the factor by which pressure falls at the edge
    strength: Tensor
    patchiness: Tensor  # a standard normal field that says where residue is lost first
    slip: Tensor  # 1 where the skin slid over the surface
    reversal: Tensor  # positive where the tone is reversed


def sample_transfer_maps(
    coverage: Tensor, factors: ContactFactors, is_latent: bool, direction: complex, cells: RenderContext
) -> TransferMaps:
    """`coverage` is the fraction of each of the `cells` in contact, and `direction` that of the motion.

    Every field is drawn whatever the factors are, so that a factor scales its effect and leaves the others.
    """
    rng, wetness, dryness = cells.rng, max(0, 2 * factors.moisture - 1), max(0, 1 - 2 * factors.moisture)
    deviation = min(0.34, (0.2 if is_latent else 0.06) + 0.6 * factors.smudge_fraction)
    legibility = (1.05 - 1.05 * factors.smudge_fraction + deviation * _sample_centred_noise(cells, coverage)).clip(0, 1)
    pressure = (0.035 + 0.3 * deviation) * _sample_centred_noise(cells, coverage)
    peak = _sample_pressure_peak(cells, coverage)
    pressure += rng.uniform(0.4, 1) * (0.085 + 0.15 * deviation) * peak
    pressure += 0.025 * cells.generate_smooth_noise(0.97)  # the denoiser renders finer noise as ridge breaks
    pressure += rng.uniform(-0.35, 0.1) * (1 - legibility)  # too little deposit is more common than too much
    pressure += 0.5 * (factors.pressure - 0.5) + 0.16 * wetness - 0.1 * dryness

    # Sweat bridges the furrows and pools, first where the pressure is highest.
    pools = apply_linear_ramp(cells.generate_smooth_noise(1.5) + 0.5 * peak + 3.2 * wetness, 2.6, 3.8) * (wetness > 0)
    legibility, pressure = legibility * (1 - 0.9 * pools), pressure + 0.25 * pools
    strength = (1 - 0.55 * dryness) * (1 - 0.6 * max(0, 0.5 - factors.pressure))
    strength *= DEPLETION_RATIO**factors.depletion_index
    patchiness = _sample_centred_noise(cells, coverage, 3.5)

    edge_width = cells.to_pixels(
        (2.2 if is_latent else 1.0 + 2 * factors.smudge_fraction) * (1.4 - 0.8 * factors.pressure)
    )
    distance = compute_cell_distance_transform(coverage > 0.5, 2 * edge_width)
    interior = apply_linear_ramp(distance * (1 + deviation * cells.generate_smooth_noise(3.05)), 0, edge_width)
    falloff = 1 - min(0.75, edge_width / cells.to_pixels(2.54)) * (1 - interior)

    coordinates = cells.compute_coordinates_mm(float(np.angle(direction)))
    tangent, normal = (axis - compute_masked_mean(axis, coverage) for axis in coordinates)
    # A twist leaves its pivot clear, and a drag the side that came to rest.
    slip = (tangent.hypot(normal) - 6.5) / 1.5 if factors.motion_type == "twist" else tangent / 4 - 0.8
    slip = apply_linear_ramp(slip + 0.5 * cells.generate_smooth_noise(6) + 0.45 * factors.motion_length_mm, 0, 1.2)
    slip *= factors.motion_type in SMEARING_MOTIONS

    # High pressure pushes the residue into the furrows.
    reversal, fraction = 0.4 * peak + cells.generate_smooth_noise(11.2), factors.tonal_reversal_fraction
    if 0 < fraction < 1:
        reversal -= compute_masked_quantile(reversal, coverage > 0, 1 - fraction)
    else:
        reversal.fill_(2 * fraction - 1)
    return TransferMaps(legibility, pressure, falloff, torch.full_like(coverage, strength), patchiness, slip, reversal)


def apply_transfer_maps(
    ridges: Tensor,
    mask: Tensor,
    maps: TransferMaps,
    mean_pressure: float | Tensor,
    retention: float | Tensor,
    context: RenderContext,
) -> Guidance:
    """The guidance, without any smear, for `ridges` that are zero outside `mask`. `maps` are in their cells.

    `retention` is the fraction of the residue that is left at development.
    """
    strength = (maps.strength * retention).clip(1e-3, 1) ** (1 + 0.35 * maps.patchiness).clip(min=0.2)
    # A ridge with less residue is also narrower.
    pressure = (mean_pressure + maps.pressure_offset - 0.1 * (1 - strength)).clip(0.1, 0.92) * maps.falloff
    # An unknown part of the finger cannot be legible.
    is_known = apply_linear_ramp(blur_image(ridges.abs(), context.to_pixels(0.19), CELL_SIZE), 0.1, 0.5)
    legibility, pressure = maps.legibility * (1 - 0.85 * maps.slip) * is_known, pressure * (1 - 0.4 * maps.slip)
    weight = mask.float()
    legibility, pressure, strength, reversal = (
        to_pixels(field, context.shape).mul_(weight)
        for field in (legibility, pressure, strength, apply_linear_ramp(maps.reversal, -0.12, 0.12))
    )
    return Guidance(ridges, mask, legibility, pressure, torch.zeros_like(weight), reversal, strength)


def compute_retention(age_days: float, is_porous: bool) -> float:
    """The fraction of the residue that is left. Amino acids in paper last longer than a film on a surface."""
    return 1 / (1 + (0.25 if is_porous else 0.6) * float(np.log1p(age_days / AGE_SCALE_DAYS)))


def compute_smear(guidance: Guidance, slip: Tensor, flow: Tensor) -> Tensor:
    """The trail of a batch of contacts. `slip` and `flow`, the (index, 2, y, x) motion in pixels, are in cells."""
    height, width = shape = get_shape(guidance.mask)
    trail = apply_linear_ramp(guidance.ridges, -0.2, 0.6) * guidance.pressure * guidance.strength
    trail *= to_pixels(1.9 * slip, shape)
    dx, dy = to_pixels(flow, shape).unbind(1)
    x, y = (torch.arange(side, device=trail.device) for side in (width, height))
    for fraction in (1 / 16, 1 / 8, 1 / 4, 1 / 2):  # the mean of 16 positions along the path
        trail = trail + sample_image(trail, x - fraction * dx, y[:, None] - fraction * dy, "bilinear")
    return (trail / 16).clip_(0, 0.8)


def compute_contact_maps(
    ridges: Tensor,
    mask: Tensor,
    quality: str,
    mean_pressure: float,
    rng: np.random.Generator,
    *,
    is_moving: bool = True,
) -> Guidance:
    """The guidance of a random latent contact over `mask`, for ridges that are already in image coordinates."""
    context, seed = RenderContext.from_image(mask, rng), int(rng.integers(2**48))
    choices = {} if is_moving else {"motion_type": "none"}
    factors = ContactFactors(
        **sample_factors(CONTACT_FACTORS, choices, "latent", sample_severities("latent", quality, seed), seed)
    )
    direction = np.exp(1j * rng.uniform(0, 2 * np.pi))
    maps = sample_transfer_maps(to_cells(mask), factors, True, direction, context.cells)
    guidance = apply_transfer_maps(ridges, mask, maps, mean_pressure, 1, context)
    if factors.motion_type not in SMEARING_MOTIONS:
        return guidance
    flow = context.to_pixels(factors.motion_length_mm) * np.array([direction.real, direction.imag])
    flow_field = to_device(flow, context.device)[None, :, None, None].expand(-1, -1, *maps.slip.shape)
    batch = Guidance(*(channel[None] for channel in guidance))
    return replace(guidance, residue=compute_smear(batch, maps.slip[None], flow_field)[0])


def _sample_centred_noise(cells: RenderContext, coverage: Tensor, size_mm: float = 4.3) -> Tensor:
    """Noise with zero mean over the contact, so that a factor holds for each contact and not only on average."""
    field = 0.9 * cells.generate_smooth_noise(size_mm) + 0.45 * cells.generate_smooth_noise(size_mm / 3)
    return field - compute_masked_mean(field, coverage)


def _sample_pressure_peak(cells: RenderContext, coverage: Tensor) -> Tensor:
    """A peak a little below the centre of the contact, with unit standard deviation over it."""
    offsets_mm = []
    peak = cells.rng.normal(0, 0.32), cells.rng.normal(0.4, 0.4)  # in standard deviations of the contact's extent
    for coordinates, position in zip(cells.compute_coordinates_mm(0), peak, strict=True):
        centred = coordinates - compute_masked_mean(coordinates, coverage)
        offsets_mm.append(centred - position * compute_masked_mean(centred.square(), coverage).sqrt())
    distance_mm = (offsets_mm[0].square() + 0.6 * offsets_mm[1].square() + 2.54**2).sqrt()
    height = compute_masked_mean(distance_mm, coverage) - distance_mm
    return height / (compute_masked_mean(height.square(), coverage).sqrt() + 0.05)
