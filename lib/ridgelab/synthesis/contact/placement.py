"""Placing contacts in a frame, on a flat or cylindrical surface. One warp moves ridges, mask and minutiae."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ridgelab.core.devices import to_device
from ridgelab.core.units import mm_to_pixels
from ridgelab.formats.warp import Warp
from ridgelab.image_processing.filters import Box, Shape
from ridgelab.image_processing.render_context import RenderContext
from ridgelab.image_processing.tensors import CELL_CENTRE, CELL_SIZE, sample_image, stack_images
from ridgelab.synthesis.contact.contact_maps import TransferMaps, apply_transfer_maps, compute_smear
from ridgelab.synthesis.contact.guidance import Guidance
from ridgelab.synthesis.contact.simulation import Contact
from ridgelab.synthesis.contact.skin import upload_skin_maps
from ridgelab.synthesis.finger.finger import Finger

VISIBLE_RADIUS_FRACTION = 0.75  # the camera sees no more of a cylinder. Foreshortening there adds a strain of 0.51.
CYLINDER_KNOT_COUNT = 13  # along each side of a contact's box
BOX_MARGIN = 4 * CELL_SIZE  # round a contact, for the windows in which its labels are measured


@dataclass(frozen=True)
class Frame:
    """An image of `shape` at 500 ppi. A cylinder is upright and at its centre."""

    shape: Shape
    cylinder_radius: float | None = None  # in pixels
    hidden_box: Box | None = None  # where a ruler covers the surface

    @property
    def centre(self) -> np.ndarray:
        return (np.array(self.shape[::-1]) - 1) / 2

    @property
    def half_size(self) -> np.ndarray:
        """From the centre to the edge of the visible surface, in x and y."""
        limit = self.cylinder_radius * np.arcsin(VISIBLE_RADIUS_FRACTION) if self.cylinder_radius else np.inf
        return np.array([min(self.centre[0] - self.unroll_columns(np.zeros(1))[0], limit), self.centre[1]])

    def unroll_columns(self, x: np.ndarray) -> np.ndarray:
        """The position on the surface that is seen at column `x`, continued linearly beyond the visible part."""
        if not self.cylinder_radius:
            return x
        sine = (x - self.centre[0]) / self.cylinder_radius
        visible = np.clip(sine, -VISIBLE_RADIUS_FRACTION, VISIBLE_RADIUS_FRACTION)
        angle = np.arcsin(visible) + (sine - visible) / np.sqrt(1 - VISIBLE_RADIUS_FRACTION**2)
        return self.centre[0] + self.cylinder_radius * angle

    def compute_visible_mask(self, box: Box) -> np.ndarray | None:
        """Where the surface is seen within `box`; None for everywhere."""
        if not (self.cylinder_radius or self.hidden_box):
            return None
        distances = np.abs(np.arange(self.shape[1]) - self.centre[0])
        mask = np.tile(distances < VISIBLE_RADIUS_FRACTION * (self.cylinder_radius or np.inf), (self.shape[0], 1))
        if self.hidden_box:
            mask[self.hidden_box] = False
        return mask[box]


class PosedContact(NamedTuple):
    contact: Contact
    pose: np.ndarray  # the (2, 3) matrix of the similarity from the contact's box to the surface
    mean_pressure: float = 0.5
    retention: float = 1  # the fraction of its residue that is left

    @property
    def hull(self) -> np.ndarray:
        return self.transform_points(self.contact.hull)

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        return points @ self.pose[:, :2].T + self.pose[:, 2]

    def append_pose(self, matrix: np.ndarray) -> Self:
        return self._replace(pose=matrix @ np.vstack([self.pose, [0, 0, 1]]))

    def get_second_contact(self) -> Self | None:
        second, pose = self.contact.second_contact, self.contact.second_pose
        return (
            None if second is None or pose is None else self._replace(contact=second, pose=pose).append_pose(self.pose)
        )


@dataclass(frozen=True, eq=False)
class PlacedMaps:
    """A batch of contacts, each in its own image."""

    guidance: Guidance
    visibility: Tensor  # within the mask, 0 where creases, scars or a source print's noise hide the ridges
    finger_coordinates: Tensor  # (index, 2, y, x): the x and y on the finger of each pixel in the mask


@dataclass(frozen=True, eq=False)
class Placement:
    """One contact in a frame. The maps cover only `box`."""

    contact: Contact
    warp: Warp  # from the finger to the frame
    box: Box
    guidance: Guidance
    visibility: Tensor
    is_cut: bool  # whether a part of the contact is outside the frame, or hidden


def create_mirror_pose(width: int, is_mirrored: bool) -> np.ndarray:
    """The (2, 3) matrix that flips an image of `width` from left to right, or the identity."""
    return np.array([[-1, 0, width - 1], [0, 1, 0]]) if is_mirrored else np.eye(2, 3)


def place_contacts(
    posed_contacts: Sequence[PosedContact], box: Box, frame: Frame, context: RenderContext
) -> PlacedMaps:
    """The maps of each contact within `box` of `frame`. `context` has the shape of that box."""
    contacts, poses, *scalars = zip(*posed_contacts, strict=True)
    device, (rows, columns) = context.device, box
    inverse_poses = np.linalg.inv([np.vstack([pose, [0, 0, 1]]) for pose in poses])[:, :2]
    inverse_poses[..., 2] -= CELL_CENTRE
    to_cells = to_device(inverse_poses / CELL_SIZE, device)[..., None, None]

    def sample_maps(maps: list[Tensor], stride: int) -> Tensor:
        y, x = (np.arange(side.start, side.stop, stride) + (stride - 1) / 2 for side in (rows, columns))
        surface_x, surface_y = to_device(frame.unroll_columns(x), device), to_device(y[:, None], device)
        cell_x, cell_y = (to_cells[:, :, 0] * surface_x + (to_cells[:, :, 1] * surface_y + to_cells[:, :, 2])).unbind(1)
        return sample_image(stack_images([channels.to(device) for channels in maps]), cell_x, cell_y, "bilinear")

    geometry = sample_maps([contact.geometry for contact in contacts], 1)
    finger_x, finger_y, region = geometry.unbind(1)
    ridges, masks = _sample_skin([contact.finger for contact in contacts], finger_x, finger_y)
    weight = (region > 0) * masks[:, 0]
    if (visible_mask := frame.compute_visible_mask(box)) is not None:
        weight *= to_device(visible_mask, device)
    ridges.clip_(-1, 1).mul_(weight)

    fields = sample_maps([contact.transfer_maps for contact in contacts], CELL_SIZE)
    maps, (mean_pressure, retention) = (
        TransferMaps(*fields[:, :-2].unbind(1)),
        to_device(np.array(scalars, float), device)[..., None, None],
    )
    guidance = apply_transfer_maps(ridges, weight.bool(), maps, mean_pressure, retention, context)
    if smeared := [index for index, contact in enumerate(contacts) if contact.smear_length_mm]:
        indices = to_device(np.array(smeared), device)
        flow = torch.einsum("bij,bjyx->biyx", to_device(np.array(poses)[smeared, :, :2], device), fields[indices, -2:])
        guidance.residue[indices] = compute_smear(guidance.select_images(indices), maps.slip[indices], flow)
    return PlacedMaps(guidance, masks[:, 1], geometry[:, :2])


def place_contact(posed: PosedContact, frame: Frame, context: RenderContext) -> Placement | None:
    """None if no part of the contact is seen."""
    hull, margin = posed.hull, BOX_MARGIN + mm_to_pixels(posed.contact.smear_length_mm)
    axes = np.arange(frame.shape[0]), frame.unroll_columns(np.arange(frame.shape[1]))
    rows, columns = (
        slice(*np.searchsorted(axis, [values.min() - margin, values.max() + margin]).tolist())
        for axis, values in zip(axes, hull.T[::-1], strict=True)
    )
    shape = rows.stop - rows.start, columns.stop - columns.start
    if min(shape) < 2 * CELL_SIZE:
        return None
    box = rows, columns
    maps = place_contacts([posed], box, frame, replace(context, shape=shape))
    guidance = maps.guidance.select_images(0)
    if not guidance.mask.any():
        return None
    is_cut = bool((np.abs(hull - frame.centre) > frame.half_size - CELL_CENTRE).any())
    if frame.hidden_box:
        (top, bottom), (left, right) = ((side.start, side.stop) for side in frame.hidden_box)
        is_cut |= bool(((hull > (left, top)) & (hull < (right, bottom))).all(1).any())
    return Placement(posed.contact, _compose_warp(posed, frame, box), box, guidance, maps.visibility[0], is_cut)


def _sample_skin(fingers: Sequence[Finger], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each finger's ridges, and (index, 2, y, x) masks. A batch has few fingers, which are too large to stack."""
    ridges, masks, width = x.new_empty(x.shape), x.new_empty((2, *x.shape)), x.shape[-1]
    for finger in dict.fromkeys(fingers):
        rows = np.flatnonzero([other is finger for other in fingers])
        skin, selection = (
            upload_skin_maps(finger, x.device),
            np.s_[:] if len(rows) == len(x) else to_device(rows, x.device),
        )
        points = x[selection].reshape(-1, width), y[selection].reshape(-1, width)
        ridges[selection] = sample_image(skin.ridges, *points).view(len(rows), -1, width)
        masks[:, selection] = sample_image(skin.masks, *points, "nearest").view(2, len(rows), -1, width)
    return ridges, masks.transpose(0, 1)


def _compose_warp(posed: PosedContact, frame: Frame, box: Box) -> Warp:
    warp = posed.contact.warp.append_similarity(posed.pose)
    if not frame.cylinder_radius:
        return warp
    # One spline holds the skin's warp and the foreshortening, over the part of the box that is seen.
    limit = VISIBLE_RADIUS_FRACTION * frame.cylinder_radius
    left, right = np.clip([box[1].start, box[1].stop], frame.centre[0] - limit, frame.centre[0] + limit)
    # Foreshortening changes fastest at the sides, so the columns of knots are closest there.
    columns = (left + right) / 2 + (right - left) / 2 * np.sin(np.linspace(-1.3, 1.3, CYLINDER_KNOT_COUNT)) / np.sin(
        1.3
    )
    knots = np.stack(np.meshgrid(columns, np.linspace(box[0].start, box[0].stop, CYLINDER_KNOT_COUNT)), -1).reshape(
        -1, 2
    )
    unrolled = np.column_stack([frame.unroll_columns(knots[:, 0]), knots[:, 1]])
    return Warp(warp.affine, knots, unrolled - knots + warp.compute_shifts(unrolled))
