"""What the fingers of one person have in common."""

from dataclasses import dataclass

import numpy as np

from ridgelab.core.seeds import create_rng, derive_seed
from ridgelab.synthesis.finger.patterns import get_finger_name

# The size and the ridge period of each finger, relative to the hand's mean.
FINGER_SCALES = {
    "thumb": (1.12, 1.045),
    "index": (0.99, 1.015),
    "middle": (1.01, 1.0),
    "ring": (0.98, 0.97),
    "little": (0.9, 0.97),
}
SIZE_RANGE = (0.76, 1.22)
# Standard deviations of the logarithms: between people, and between the fingers of one.
SIZE_SIGMAS, PERIOD_SIGMAS, WEAR_SIGMAS = (0.06, 0.015), (0.09, 0.025), (0.9, 0.25)
SIZE_PERIOD_CORRELATION = 0.6
INCIPIENT_RIDGE_PREVALENCE = 0.2  # the fraction of people


@dataclass(frozen=True)
class FingerTraits:
    finger_position: int
    size: float  # these three are relative to the population's median
    period_scale: float
    wear: float  # the rate of creases and scars
    has_incipient_ridges: bool
    pair_seed: int  # shared with the same finger of the other hand


def sample_traits(subject_seed: int, finger_position: int) -> FingerTraits:
    subject_rng, finger_rng = create_rng(subject_seed, "traits"), create_rng(subject_seed, "traits", finger_position)
    normal = np.clip([rng.standard_normal(3) for rng in (subject_rng, finger_rng)], -2.5, 2.5)
    size, period, wear = normal.T
    period = SIZE_PERIOD_CORRELATION * size + np.sqrt(1 - SIZE_PERIOD_CORRELATION**2) * period
    name = get_finger_name(finger_position)
    size_scale, period_scale = FINGER_SCALES[name]
    return FingerTraits(
        finger_position,
        float(np.clip(size_scale * np.exp(size @ SIZE_SIGMAS), *SIZE_RANGE)),
        float(period_scale * np.exp(period @ PERIOD_SIGMAS)),
        float(np.exp(wear @ WEAR_SIGMAS)),
        subject_rng.random() < INCIPIENT_RIDGE_PREVALENCE,
        derive_seed(subject_seed, "pair", name),
    )
