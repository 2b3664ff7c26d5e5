"""Simulating one contact, independently of the surface, the frame and the resolution."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import choose_device, to_array, to_device
from ridgelab.core.errors import RidgelabError
from ridgelab.core.seeds import create_rng, derive_seed
from ridgelab.core.units import mm_to_pixels, mm_to_whole_pixels, pixels_to_mm2
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import Box, Shape, compute_bounding_box, dilate_mask
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import (
    CELL_CENTRE,
    CELL_SIZE,
    compute_masked_quantile,
    compute_source_coordinates,
    get_shape,
    sample_image,
)
from ridgelab.synthesis.contact.contact_maps import SMEARING_MOTIONS, TransferMaps, sample_transfer_maps
from ridgelab.synthesis.contact.deformation import compute_motion, sample_skin_warp
from ridgelab.synthesis.contact.regions import sample_contact_point, sample_region
from ridgelab.synthesis.contact.shape_banks import sample_partial_region
from ridgelab.synthesis.contact.skin import SkinMaps, upload_skin_maps
from ridgelab.synthesis.factors import (
    CONTACT_FACTORS,
    ContactFactors,
    FactorChoice,
    get_default_quality,
    get_factor_values,
    parse_factors,
    sample_factors,
    sample_severities,
)
from ridgelab.synthesis.finger.finger import Finger
from ridgelab.synthesis.labels import label_minutiae, label_singular_points

PAD_EXTENT_MM = 34.0  # the side of a square that holds any contact but a rolled one, with its smear
ROLL_MARGIN_MM = 3.0  # round a rolled finger, for its deformation
PARTIAL_AREA_FRACTION = 0.85  # a latent or rolled contact below this is a part of one of this area
CONTACT_AREA_RANGE = (0.05, 1)
MIN_AREA_FRACTION = 0.03
SLIPPED_FRACTION_RANGE, SEAM_OVERLAP_MM = (0.25, 0.42), 0.25
SECOND_TAP_STRENGTH_RANGE = (0.45, 0.75)


@dataclass(eq=False, repr=False, kw_only=True)
class Contact(ContactFactors):
    """One contact of `finger`, from `simulate_contact`. `render` shows it on any surface and in any frame.

    Each key of `factors` is also an attribute. The maps are in cells, and cover the upright contact's bounding box.
    `warp` takes the finger's pixels to that box's. `second_contact` is the weaker part of a double tap or a slippage.
    """

    finger: Finger
    kind: str
    quality: str
    seed: int
    warp: Warp
    geometry: Tensor  # the finger's x and y, and the region, which is positive where there is contact
    transfer_maps: Tensor  # the fields of `TransferMaps`, and the x and y of the motion
    second_contact: Contact | None = None
    second_pose: np.ndarray | None = None  # the (2, 3) matrix from the box of `second_contact` to this box

    @property
    def factors(self) -> dict[str, str | float]:
        """The value of each factor of `simulate_contact`, whether it was set or sampled."""
        return get_factor_values(self, CONTACT_FACTORS)

    @cached_property
    def points(self) -> np.ndarray:
        """The (x, y) of each cell in contact."""
        return CELL_SIZE * np.argwhere(to_array(self.geometry[2] > 0))[:, ::-1] + CELL_CENTRE

    @cached_property
    def hull(self) -> np.ndarray:
        """The (x, y) of the vertices of the convex hull."""
        return cv2.convexHull(self.points.astype(np.float32))[:, 0].astype(float)

    @cached_property
    def centre(self) -> np.ndarray:
        """The (x, y) of the point in contact that is nearest to the centroid."""
        return self.points[np.square(self.points - self.points.mean(0)).sum(1).argmin()]

    @cached_property
    def landmarks(self) -> dict[str, dict[str, np.ndarray]]:
        """The columns of the finger's `minutiae` and `singular_points` near the contact, with `points` in its box."""
        mask = to_array(self.geometry[2] > 0).repeat(CELL_SIZE, 0).repeat(CELL_SIZE, 1)
        mask = dilate_mask(mask, CELL_SIZE)
        minutiae = label_minutiae(self.finger.minutiae, self.warp, mask, np.zeros(mask.shape, np.uint8))
        tables = {"minutiae": minutiae, "singular_points": label_singular_points(self.finger, self.warp, mask)}
        columns = {
            name: {"points": table[["x", "y"]].to_numpy(), "type": table["type"].to_numpy()}
            for name, table in tables.items()
        }
        angles = np.radians(minutiae["angle"].to_numpy())
        columns["minutiae"] |= {
            "id": minutiae["id"].to_numpy(),
            "directions": np.column_stack([np.cos(angles), -np.sin(angles)]),
        }
        return columns

    @property
    def smear_length_mm(self) -> float:
        return self.motion_length_mm * (self.motion_type in SMEARING_MOTIONS)

    @property
    def area_mm2(self) -> float:
        return pixels_to_mm2(CELL_SIZE**2 * len(self.points))

    def __repr__(self) -> str:
        region = "" if self.contact_region in ("pad", "rolled") else f" {self.contact_region}"
        return f"<Contact: {self.kind}{region}, {self.quality} quality, {self.area_mm2:.0f} mm², seed {self.seed}>"


def simulate_contact(
    finger: Finger,
    *,
    kind: str | None = None,
    quality: str | None = None,
    contact_region: str | None = None,
    rotation: float | None = None,
    pressure: float | None = None,
    moisture: float | None = None,
    motion_type: str | None = None,
    motion_length_mm: float | None = None,
    tonal_reversal_fraction: float | None = None,
    depletion_index: int | None = None,
    area_fraction: float | None = None,
    smudge_fraction: float | None = None,
    distortion_mm: float | None = None,
    contact_area: float = 1.0,
    seed: int = 0,
    device: str | None = None,
) -> Contact:
    """Sample one contact of `finger`. A factor that is left out is sampled, and setting one changes no other.

    `kind` is "latent", "plain" or "rolled". `quality` is "low", "average" or "high", and selects the distribution of
    the factors that are left out; by default it is "average" for a latent, and otherwise "high".

    - `contact_region`: "pad", "tip", "left-side", "right-side", "joint" or "rolled".
    - `rotation`: degrees anticlockwise.
    - `pressure`, `moisture`: 0 to 1, where 0.5 gives the clearest ridges.
    - `motion_type`: "none", "drag", "twist", "slippage" or "double-tap", over `motion_length_mm`.
    - `tonal_reversal_fraction`, `smudge_fraction`: the parts of the area whose tone is reversed, and that are smudged.
    - `depletion_index`: the number of earlier contacts without new residue.
    - `area_fraction`: the area relative to a full contact of the region. `contact_area`, from 0.05 to 1, scales it.
    - `distortion_mm`: the root mean square of the skin's displacement on the pad.

    >>> contact = rl.simulate_contact(rl.new_finger(seed=1), contact_region="tip", motion_type="twist", seed=2)
    >>> on_glass = rl.render(contact, "glass, black powder", method="simulation")
    >>> on_paper = rl.render(contact, "envelope, ninhydrin", method="simulation")
    >>> bool((on_glass.mask == on_paper.mask).all())
    True
    """
    choices = parse_factors({name: value for name, value in locals().items() if name in CONTACT_FACTORS})
    if not isinstance(finger, Finger):
        raise RidgelabError(f"finger must come from new_finger or finger_from_print, not be a {type(finger).__name__}")
    check_contact_area(contact_area)
    return sample_contact(finger, kind, quality, choices, contact_area, seed, choose_device(device))


def sample_contact(
    finger: Finger,
    kind: str | None,
    quality: str | None,
    choices: Mapping[str, FactorChoice],
    contact_area: float,
    seed: int,
    device: torch.device,
    severities: Mapping[str, float] | None = None,
) -> Contact:
    """`simulate_contact` for the result of `parse_factors`. By default, `severities` are sampled from `seed`."""
    contact_region = choices.get("contact_region")
    kind = kind or ("rolled" if contact_region == "rolled" else "latent")
    quality = quality or get_default_quality(kind)
    severities = severities or sample_severities(kind, quality, seed, finger.seed)
    if contact_region and (contact_region == "rolled") != (kind == "rolled"):
        raise RidgelabError(f"{kind=} contradicts {contact_region=}")
    factors = ContactFactors(**sample_factors(CONTACT_FACTORS, choices, kind, severities, seed, finger.seed))
    contact = _build_contact(finger, kind, quality, factors, contact_area, seed, device)
    if factors.motion_type == "slippage":
        return _add_slippage(contact)
    if factors.motion_type == "double-tap":
        second_factors = replace(factors, pressure=0.6 * factors.pressure, area_fraction=0.75 * factors.area_fraction)
        second_seed = derive_seed(seed, "second tap")
        return _add_second_tap(
            contact, _build_contact(finger, kind, quality, second_factors, contact_area, second_seed, device)
        )
    return contact


def check_contact_area(contact_area: float) -> None:
    if not CONTACT_AREA_RANGE[0] <= contact_area <= CONTACT_AREA_RANGE[1]:
        raise RidgelabError(
            f"contact_area {contact_area} is outside {CONTACT_AREA_RANGE[0]} to {CONTACT_AREA_RANGE[1]}"
        )


def create_pose(source: np.ndarray, target: np.ndarray, degrees: float, scale: float = 1) -> np.ndarray:
    """The (2, 3) matrix that rotates anticlockwise about the (x, y) of `source`, and moves it to `target`."""
    matrix = cv2.getRotationMatrix2D(tuple(map(float, source)), degrees, scale)
    matrix[:, 2] += target - source
    return matrix


def _build_contact(
    finger: Finger,
    kind: str,
    quality: str,
    factors: ContactFactors,
    contact_area: float,
    seed: int,
    device: torch.device,
) -> Contact:
    """The canvas has a fixed size, so that the random fields stay in place when the region changes."""
    point_rng, warp_rng, outline_rng, part_rng, map_rng = create_rng(seed, "contact", finger.seed).spawn(5)
    skin = upload_skin_maps(finger, device)
    shape = _compute_canvas_shape(skin, kind)
    cells, centre = RenderContext(shape, outline_rng, device).cells, np.array(shape[::-1]) / 2
    direction = complex(np.exp(1j * point_rng.uniform(0, 2 * np.pi)))
    motion = factors.motion_type, factors.motion_length_mm, direction
    contact_point = sample_contact_point(finger, skin, kind, factors.contact_region, point_rng)
    warp = sample_skin_warp(contact_point, 2 if kind == "rolled" else 1, factors.distortion_mm, motion, warp_rng)

    area = max(MIN_AREA_FRACTION, contact_area * factors.area_fraction)
    outline_area = (area if kind == "plain" else max(area, PARTIAL_AREA_FRACTION)) * (0.7 + 0.6 * factors.pressure)
    region = sample_region(finger, skin, factors.contact_region, outline_area, cells)
    smear_cell_count = int(mm_to_pixels(factors.motion_length_mm) / CELL_SIZE) * (motion[0] in SMEARING_MOTIONS)
    box = compute_bounding_box(region > 0, 2 + smear_cell_count)
    corner = CELL_SIZE * np.array([box[1].start, box[0].start])
    warp = warp.append_translation(centre - corner)
    x, y = _compute_finger_coordinates(warp, get_shape(region[box]), device)
    is_on_finger = torch.zeros_like(region, dtype=torch.bool)
    is_on_finger[box] = sample_image(skin.masks[0], x, y, "nearest") > 0
    if kind != "plain" and area < PARTIAL_AREA_FRACTION:  # a small plain print is a small outline instead
        part = sample_partial_region(
            replace(cells, rng=part_rng), is_on_finger & (region > 0), area / PARTIAL_AREA_FRACTION
        )
        region = region.minimum(part)
    coverage = (is_on_finger & (region > 0)).float()
    if not coverage.any():
        raise RidgelabError(f"contact mask is empty for {contact_area=}, {seed=}; increase contact_area")
    # The finger's own outline gives the exact edge, so the region ends a cell outside it.
    is_near_finger = torch.max_pool2d(is_on_finger[box][None].float(), 3, 1, 1)[0] > 0
    maps = sample_transfer_maps(coverage, factors, kind == "latent", direction, replace(cells, rng=map_rng))
    fields = torch.stack([field[box] for field in vars(maps).values()])
    return Contact(
        **get_factor_values(factors, CONTACT_FACTORS),
        finger=finger,
        kind=kind,
        quality=quality,
        seed=seed,
        warp=warp,
        geometry=torch.stack([x, y, torch.where(is_near_finger, region[box], -1)]),
        transfer_maps=torch.cat([fields, to_device(_compute_flow(box, centre, motion), device)]),
    )


def _compute_finger_coordinates(warp: Warp, cell_shape: Shape, device: torch.device) -> Tensor:
    """The x and the y on the finger of each cell's centre."""
    to_finger = warp.append_translation(np.full(2, -CELL_CENTRE)).to_finger
    corners = compute_source_coordinates(to_finger, (CELL_SIZE * cell_shape[0], CELL_SIZE * cell_shape[1]), device)
    return corners[:, : cell_shape[0], : cell_shape[1]]


def _compute_flow(box: Box, centre: np.ndarray, motion: tuple[str, float, complex]) -> np.ndarray:
    y, x = (
        CELL_SIZE * np.arange(side.start, min(side.stop, 2 * origin // CELL_SIZE)) - origin
        for side, origin in zip(box, centre[::-1], strict=True)
    )
    flow = compute_motion(x + 1j * y[:, None], *motion)
    return np.stack([flow.real, flow.imag])


def _add_slippage(contact: Contact) -> Contact:
    """Divide the region at a seam. The smaller part has jumped along the seam, and so has a warp of its own."""
    rng, (x, y, region) = create_rng(contact.seed, "slippage", contact.finger.seed), contact.geometry
    cells, angle = RenderContext(get_shape(region), rng, region.device, CELL_SIZE), rng.uniform(0, 2 * np.pi)
    distance_mm = cells.compute_coordinates_mm(angle)[1] + 0.6 * cells.generate_smooth_noise(6)
    distance_mm -= compute_masked_quantile(distance_mm, region > 0, rng.uniform(*SLIPPED_FRACTION_RANGE))
    first, second = (torch.stack([x, y, region.minimum(sign * distance_mm + SEAM_OVERLAP_MM)]) for sign in (1, -1))
    jump = 0.5 * mm_to_pixels(contact.motion_length_mm) * np.array([np.cos(angle), np.sin(angle)])
    pose = create_pose(contact.centre, contact.centre + jump, rng.normal(0, 3))
    return replace(contact, geometry=first, second_contact=replace(contact, geometry=second), second_pose=pose)


def _add_second_tap(contact: Contact, second: Contact) -> Contact:
    """The same skin lands `motion_length_mm` or more away, a little rotated, and leaves less residue."""
    rng, anchor = create_rng(contact.seed, "double tap", contact.finger.seed), contact.centre[None]
    TransferMaps(*second.transfer_maps[:-2]).strength.mul_(rng.uniform(*SECOND_TAP_STRENGTH_RANGE))
    angle, length = rng.uniform(0, 2 * np.pi), mm_to_pixels(contact.motion_length_mm) * rng.uniform(1, 2)
    source = second.warp.to_image(contact.warp.to_finger(anchor))[0]
    target = anchor[0] + length * np.array([np.cos(angle), np.sin(angle)])
    return replace(contact, second_contact=second, second_pose=create_pose(source, target, rng.normal(0, 8)))


def _compute_canvas_shape(skin: SkinMaps, kind: str) -> Shape:
    """A shape, in whole pairs of cells, that holds the contact when its centre is the canvas's."""
    sides = np.full(2, mm_to_whole_pixels(PAD_EXTENT_MM))
    if kind == "rolled":
        sides = 2 * (skin.extents.reshape(2, 2).max(1)[::-1] + mm_to_whole_pixels(ROLL_MARGIN_MM))
    height, width = (2 * CELL_SIZE * np.ceil(sides / (2 * CELL_SIZE))).astype(int).tolist()
    return height, width
