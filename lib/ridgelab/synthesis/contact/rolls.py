"""The region of a rolled print, which depends on how the finger was rolled."""

import numpy as np
import torch
from torch import Tensor

from ridgelab.image_processing.render_context import RenderContext

# The ranges of the distances from the pad's centre, as fractions of the finger's own.
SIDE_RANGE, TOP_RANGE, BOTTOM_RANGE = (0.72, 0.97), (0.55, 0.86), (0.68, 0.98)
FIRMNESS_RANGE = (0.87, 1.06)  # a firmer roll is larger in every direction


def sample_roll_region(cells: RenderContext, extents_mm: np.ndarray) -> Tensor:
    """A quadrilateral with curved sides and round corners, around the centre of `cells`.

    `extents_mm` are the finger's distances from that centre: to the left, the right, the tip and the bottom.
    """
    rng, (x, y) = cells.rng, cells.compute_coordinates_mm(0)
    distances = extents_mm * [rng.uniform(*bounds) for bounds in (SIDE_RANGE, SIDE_RANGE, TOP_RANGE, BOTTOM_RANGE)]
    distances *= rng.uniform(*FIRMNESS_RANGE)
    # The tip lifts in the middle of a roll as often as at its ends, so the top edge can be concave.
    curvatures = rng.uniform([-0.003, -0.003, -0.014, -0.004], [0.014, 0.014, 0.025, 0.006])
    margins = [
        float(distance) - normal + rng.normal(0, 0.06) * tangent - float(curvature) * tangent.square()
        for distance, curvature, normal, tangent in zip(
            distances, curvatures, (-x, x, -y, y), (y, y, x, x), strict=True
        )
    ]
    rounding_mm = rng.uniform(0.7, 1.8)
    region = -rounding_mm * torch.logsumexp(torch.stack(margins) / -rounding_mm, 0)
    return region + 0.25 * cells.generate_smooth_noise(5) + 0.1 * cells.generate_smooth_noise(1.3)
