"""The maps that a renderer is given."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from torch import Tensor

from ridgelab.core.devices import to_array
from ridgelab.image_processing.filters import Box, Shape
from ridgelab.image_processing.ridge_maps import render_ridge_map
from ridgelab.image_processing.tensors import paste_box

MIN_RESIDUE = 0.02  # less is invisible


@dataclass(frozen=True, eq=False)
class Guidance:
    """Maps in image coordinates, or batches of them, on the rendering device. They are zero where nothing touched."""

    ridges: Tensor  # +1 on a ridge, -1 in a furrow, crease or pore, 0 where the finger is unknown
    mask: Tensor  # the contact region
    legibility: Tensor  # 1 for clear ridges, 0 for smudge
    pressure: Tensor  # the fraction of the area that takes up deposit: thin ridges at 0.2, filled furrows at 0.8
    residue: Tensor  # deposit that is not this contact's ridges: a smear, a further print or dirt
    reversal: Tensor  # 1 where the furrows develop instead of the ridges
    strength: (
        Tensor  # the amount of residue on the ridges: 1 for a fresh contact, less when dry, depleted, old or wiped
    )

    def __iter__(self) -> Iterator[Tensor]:
        return (getattr(self, field.name) for field in fields(self))

    def __getitem__(self, box: Box) -> Guidance:
        return Guidance(*(channel[..., *box] for channel in self))

    def select_images(self, indices: int | slice | Tensor) -> Guidance:
        return Guidance(*(channel[indices] for channel in self))

    def paste_into(self, box: Box, shape: Shape) -> Guidance:
        """The guidance of an image of `shape`, of which this is the part in `box`."""
        return Guidance(*(paste_box(channel, box, shape) for channel in self))

    @property
    def deposit_mask(self) -> Tensor:
        """The mask, with any residue."""
        return self.mask | (self.residue > MIN_RESIDUE)

    @property
    def signal(self) -> Tensor:
        """The ridges as the image should show them."""
        return self.ridges * self.legibility * (1 - 2 * self.reversal)

    @property
    def image(self) -> np.ndarray:
        """The ridge map as an 8-bit image."""
        return render_ridge_map(to_array(self.ridges), to_array(self.mask))
