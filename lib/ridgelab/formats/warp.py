"""The placement warp of a data set, which maps between finger coordinates and image coordinates."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import binary_dilation
from scipy.spatial.distance import cdist

from ridgelab.core.errors import RidgelabError
from ridgelab.core.versions import check_version
from ridgelab.image_processing.filters import reduce_mask

VERSION = 1
CORRESPONDENCE_STRIDE = 8  # pixels between the points at which a warp is evaluated
COORDINATE_SCALE = 100  # a divisor that keeps the spline's equations well conditioned


@dataclass(frozen=True, eq=False)
class Warp:
    """An affine map followed by a thin-plate spline. `Warp()` is the identity.

    Points are arrays of shape (N, 2) that hold x and y in pixels. The spline is stored in the direction that resampling
    needs: image point `p` shows the finger at `affine⁻¹(p + spline(p))`, where `spline(knots) = shifts`.

    Attributes:
        affine: The (2, 3) matrix from finger coordinates to image coordinates.
        knots: The spline's control points, in image coordinates.
        shifts: The spline's displacement at each knot.
    """

    affine: np.ndarray = field(default_factory=lambda: np.eye(2, 3))
    knots: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    shifts: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))

    @cached_property
    def _weights(self) -> np.ndarray:
        """SciPy's RBFInterpolator gives the same spline, and takes four times as long to evaluate it."""
        radial_basis, affine_basis = self._compute_basis(self.knots)
        system = np.block([[radial_basis, affine_basis], [affine_basis.T, np.zeros((3, 3))]])
        return np.linalg.solve(system, np.vstack([self.shifts, np.zeros((3, 2))]))

    def _compute_basis(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squared = cdist(points / COORDINATE_SCALE, self.knots / COORDINATE_SCALE, "sqeuclidean") + 1e-300
        return squared * np.log(squared), np.column_stack([points / COORDINATE_SCALE, np.ones(len(points))])

    def compute_shifts(self, points: np.ndarray) -> np.ndarray:
        """Return the spline's displacement at `points`, which are in image coordinates."""
        if not len(self.knots):
            return np.zeros(points.shape)
        radial_basis, affine_basis = self._compute_basis(points)
        return radial_basis @ self._weights[:-3] + affine_basis @ self._weights[-3:]

    def to_finger(self, points: np.ndarray) -> np.ndarray:
        """Map `points` from image coordinates to finger coordinates."""
        return (points + self.compute_shifts(points) - self.affine[:, 2]) @ np.linalg.inv(self.affine[:, :2]).T

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Map `points` from finger coordinates to image coordinates, by Newton's method to 0.0001 pixels."""
        target = points @ self.affine[:, :2].T + self.affine[:, 2]
        estimate, offsets = target.copy(), np.array([[[0, 0]], [[1, 0]], [[0, 1]]])
        for _ in range(30):
            shifts, *neighbour_shifts = self.compute_shifts((estimate + offsets).reshape(-1, 2)).reshape(3, -1, 2)
            jacobians = np.eye(2) + np.stack([neighbour - shifts for neighbour in neighbour_shifts], -1)
            steps = np.linalg.solve(jacobians, (estimate + shifts - target)[..., None])[..., 0]
            estimate -= steps
            if np.abs(steps).max(initial=0) < 1e-3:  # the next step would be a hundred times smaller
                break
        return estimate

    def append_similarity(self, matrix: np.ndarray) -> Warp:
        """This warp, followed by the (2, 3) `matrix` of a rotation, reflection, uniform scaling or translation."""
        linear, offset = matrix[:, :2], matrix[:, 2]
        affine = matrix @ np.vstack([self.affine, [0, 0, 1]])
        return Warp(affine, self.knots @ linear.T + offset, self.shifts @ linear.T)

    def append_translation(self, offset: np.ndarray) -> Warp:
        """This warp, followed by a translation by the (x, y) of `offset`."""
        return self.append_similarity(np.column_stack([np.eye(2), offset]))

    def resample_image(self, image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Warp `image` from finger coordinates to an image of `shape`, with zeros outside it.

        The result is uint8 for a uint8 `image`, and otherwise float32.
        """
        from ridgelab.core.devices import CPU, to_device  # torch is slow to import
        from ridgelab.image_processing.tensors import CELL_SIZE, compute_source_coordinates, sample_image, upsample_grid

        grid = upsample_grid(compute_source_coordinates(self.to_finger, shape, CPU), CELL_SIZE)
        x, y = grid[:, : shape[0], : shape[1]]
        warped = sample_image(to_device(image, CPU).float(), x, y)
        return (warped.round().clip(0, 255).byte() if image.dtype == np.uint8 else warped).numpy()

    def transform_minutiae(self, minutiae: pd.DataFrame, *, back: bool = False) -> pd.DataFrame:
        """Return `minutiae` with `x`, `y` and `angle` mapped from the finger to the image; with `back`, the reverse."""
        points, angles = self.transform_coordinates(minutiae, back=back)
        return minutiae.assign(x=points[:, 0], y=points[:, 1], angle=angles)

    def transform_coordinates(self, minutiae: pd.DataFrame, *, back: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Like `transform_minutiae`, but return arrays: the (N, 2) points and their angles in degrees."""
        x, y, angle = (minutiae[name].to_numpy(float) for name in ("x", "y", "angle"))
        ends = np.column_stack([x, y, x + np.cos(np.radians(angle)), y - np.sin(np.radians(angle))]).reshape(-1, 2)
        transformed = (self.to_finger if back else self.to_image)(ends)
        dx, dy = (transformed[1::2] - transformed[::2]).T
        return transformed[::2], np.degrees(np.arctan2(-dy, dx)) % 360

    def to_json(self) -> str:
        """Serialize the warp in the format that `read` reads."""
        arrays = {"affine": self.affine, "knots": self.knots, "shifts": self.shifts}
        return json.dumps({"version": VERSION} | {name: array.tolist() for name, array in arrays.items()})

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read the JSON file that a manifest's `warp` column names.

        Raises:
            RidgelabError: If the file is missing or damaged, or was written by a newer ridgelab.
        """
        try:
            stored = json.loads(Path(path).read_bytes())
            check_version(stored["version"], VERSION)
            knots, shifts = (np.array(stored[name], float).reshape(-1, 2) for name in ("knots", "shifts"))
            return cls(np.array(stored["affine"], float).reshape(2, 3), knots, shifts)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RidgelabError(f"{path}: not a readable warp ({error})") from error


def compute_correspondence_map(transform_points: Callable[[np.ndarray], np.ndarray], mask: np.ndarray) -> np.ndarray:
    """(2, y, x): the x and y that a smooth function of (x, y) rows gives each pixel of `mask`, and NaN elsewhere."""
    stride, (height, width) = CORRESPONDENCE_STRIDE, mask.shape
    is_used = binary_dilation(np.pad(reduce_mask(mask, stride), (0, 1)), np.ones((3, 3)))
    nodes = np.zeros((*is_used.shape, 2), np.float32)
    nodes[is_used] = transform_points(stride * np.argwhere(is_used)[:, ::-1].astype(float))
    for axis, length in enumerate((height, width)):  # linear interpolation
        index, remainder = np.divmod(np.arange(length), stride)
        weight = np.expand_dims(remainder / np.float32(stride), (1 - axis, 2)).astype(np.float32)
        nodes = nodes.take(index, axis) * (1 - weight) + nodes.take(index + 1, axis) * weight
    return np.where(mask, np.moveaxis(nodes, 2, 0), np.float32(np.nan))
