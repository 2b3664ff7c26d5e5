"""An extractor and a matcher, with a cache for the minutiae."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgelab.analysis.cache import Arrays, load_or_compute
from ridgelab.analysis.components import ComponentHandle, DeviceChoice
from ridgelab.analysis.extraction import EXTRACTORS, SENSOR_THRESHOLD, Extractor, run_extractor
from ridgelab.analysis.matchers import MATCHERS, Matcher
from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.registry import ComponentChoice, is_plugin_path, load_plugin

BUILTIN_PIPELINES = {"leader": ("leader", "cylinder"), "mindtct": ("mindtct", "bozorth3")}


@dataclass(init=False, unsafe_hash=True)
class MatchingPipeline:
    """`choice` is "leader", "mindtct" or a plug-in file; `extractor` and `matcher` each override one half of it.

    `cache` is the directory in which minutiae are cached.
    """

    choice: str
    cache: Path | None
    device: DeviceChoice
    _extractor: ComponentHandle
    _matcher: ComponentHandle

    def __init__(
        self,
        choice: str | os.PathLike[str] = "leader",
        cache: Path | None = None,
        *,
        extractor: ComponentChoice[Extractor] | None = None,
        matcher: ComponentChoice[Matcher] | None = None,
        device: DeviceChoice = None,
    ) -> None:
        self.choice = str(Path(choice).expanduser().absolute() if is_plugin_path(choice) else choice)
        self.cache, self.device = cache, device
        default_extractor, default_matcher = _get_default_components(self.choice)
        self._extractor = ComponentHandle(EXTRACTORS, default_extractor if extractor is None else extractor, device)
        self._matcher = ComponentHandle(MATCHERS, default_matcher if matcher is None else matcher, device)
        if self._matcher.choice == "bozorth3" and extractor not in (None, "mindtct"):
            raise RidgelabError(f"matcher 'bozorth3' accepts only MINDTCT's minutiae, not those of {self.extractor}")

    @property
    def extractor(self) -> str:
        return self._extractor.name

    @property
    def name(self) -> str:
        names = [self.extractor, self._matcher.name] if self.enrols_minutiae else [self._matcher.name]
        return " + ".join(dict.fromkeys(names))

    @property
    def enrols_minutiae(self) -> bool:
        """Whether templates are made from the extractor's minutiae, and not by the matcher from the image."""
        return not hasattr(self._matcher.component, "enrol")

    @property
    def cache_key(self) -> str | None:
        return self._extractor.cache_key

    @property
    def caches_minutiae(self) -> bool:
        return self.cache is not None and self.cache_key is not None

    def extract_minutiae(self, image: np.ndarray, latent: bool = False) -> pd.DataFrame:
        """The minutiae of a 500 ppi image. LEADER's threshold is lower for a `latent`."""

        def extract_columns() -> Arrays:
            columns = run_extractor(self._extractor, image).items()
            return {name: np.array(column.tolist(), str if name == "type" else float) for name, column in columns}

        minutiae = pd.DataFrame(load_or_compute(self.cache, self._extractor.cache_key, image, extract_columns))
        if latent or self._extractor.choice != "leader":
            return minutiae
        return minutiae[minutiae["quality"] >= SENSOR_THRESHOLD].reset_index(drop=True)

    def enrol(self, image: np.ndarray, latent: bool = False) -> Any:
        """The template of a 500 ppi image, or None if it cannot be enrolled."""
        if self.enrols_minutiae:
            return self.enrol_minutiae(self.extract_minutiae(image, latent))
        return self._matcher.get_method("enrol")(image.copy())

    def enrol_minutiae(self, minutiae: pd.DataFrame) -> Any:
        """The template of a minutiae table at 500 ppi, or None if it is empty."""
        if not self.enrols_minutiae:
            raise RidgelabError(f"{self.name}: this matcher enrols images, so it cannot compare minutiae tables")
        return None if minutiae.empty else getattr(self._matcher.component, "encode_minutiae", pd.DataFrame)(minutiae)

    def compare_pair(self, probe: Any, exemplar: Any) -> float:
        """NaN if either template is None."""
        if probe is None or exemplar is None:
            return np.nan
        return self._matcher.validate_score(self._matcher.get_method("compare")(probe, exemplar))

    def compare(self, probe: Any, exemplars: Sequence[Any]) -> np.ndarray:
        """A score for each exemplar; NaN where either template is None."""
        return self.compare_all([probe], exemplars)[0]

    def compare_all(self, probes: Sequence[Any], exemplars: Sequence[Any]) -> np.ndarray:
        """A score for each probe and exemplar; NaN where either template is None."""
        scores = np.full((len(probes), len(exemplars)), np.nan)
        rows, columns = (
            [index for index, item in enumerate(items) if item is not None] for items in (probes, exemplars)
        )
        probes, exemplars = [probes[index] for index in rows], [exemplars[index] for index in columns]
        if rows and columns and hasattr(self._matcher.component, "compare_gallery"):
            scores[np.ix_(rows, columns)] = self._matcher.get_method("compare_gallery")(probes, exemplars)
        elif rows and columns:
            compare, validate = self._matcher.get_method("compare"), self._matcher.validate_score
            scores[np.ix_(rows, columns)] = [[validate(compare(probe, item)) for item in exemplars] for probe in probes]
        return scores


def _get_default_components(choice: str) -> tuple[str, str]:
    """The extractor and matcher that `choice` names. LEADER and the cylinder matcher fill in what a plug-in lacks."""
    if choice in BUILTIN_PIPELINES:
        return BUILTIN_PIPELINES[choice]
    if not is_plugin_path(choice):
        raise create_unknown_name_error("instruments", choice, [*BUILTIN_PIPELINES, "your_plugin.py"])
    names = vars(load_plugin(choice))
    if "extract" not in names and "compare" not in names:
        raise RidgelabError(f"{choice}: defines neither extract(image) nor compare(probe, exemplar)")
    if "enrol" in names and "compare" not in names:
        raise RidgelabError(f"{choice}: defines enrol(image), so it needs compare(probe, exemplar) too")
    return choice if "extract" in names else "leader", choice if "compare" in names else "cylinder"
