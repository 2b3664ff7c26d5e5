"""Matchers. Each scores a probe template against an exemplar template."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ridgelab.analysis.components import BuiltinComponent
from ridgelab.analysis.cylinder_matching import compare_all_cylinders, compare_cylinders
from ridgelab.analysis.cylinders import Cylinders, encode_cylinders
from ridgelab.analysis.nist import NIST_LOCK, create_nist_template
from ridgelab.core.registry import Registry


class Matcher(Protocol):
    """It may also define `enrol(image)`, which returns any template, or None on failure."""

    def compare(self, probe: Any, exemplar: Any) -> float:
        """Higher for more similar prints. Without `enrol`, the templates are minutiae tables at 500 ppi."""


class CylinderMatcher(BuiltinComponent):
    """`encode_minutiae` and `compare_gallery` spare it from encoding a table, and from calling NumPy, for each pair."""

    name = "cylinder code"
    encode_minutiae = staticmethod(encode_cylinders)

    def compare(self, probe: Cylinders, exemplar: Cylinders) -> float:
        """The mean of both directions, so that it is symmetric."""
        return float(compare_cylinders(probe, [exemplar])[0] + compare_cylinders(exemplar, [probe])[0]) / 2

    def compare_gallery(self, probes: Sequence[Cylinders], exemplars: Sequence[Cylinders]) -> np.ndarray:
        return compare_all_cylinders(probes, exemplars)


class BozorthMatcher(BuiltinComponent):
    """nbis-py's Bozorth3 accepts only the templates of its own MINDTCT."""

    name = "MINDTCT + Bozorth3"

    def enrol(self, image: np.ndarray) -> Any:
        template = create_nist_template(image)
        return template if template.get() else None

    def compare(self, probe: Any, exemplar: Any) -> float:
        with NIST_LOCK:
            return probe.compare(exemplar)


MATCHERS = Registry[Matcher]("matcher", "compare", {"cylinder": CylinderMatcher(), "bozorth3": BozorthMatcher()})
