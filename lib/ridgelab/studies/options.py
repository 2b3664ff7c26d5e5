"""Validation of the studies' keyword arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.core.errors import RidgelabError
from ridgelab.core.parallel import set_scheduler
from ridgelab.studies.comparisons import DEFAULT_GALLERY_SIZE
from ridgelab.studies.verification import DEFAULT_FMR

# The number of exemplars for the noise floor, of impressions for the stages, and of bank images for a style's mean.
SAMPLE_SIZES = {"quick": {"floor": 10, "stages": 40, "bank": 6}, "paper": {"floor": 50, "stages": 200, "bank": 12}}
# Absolute, as a cluster's workers have working directories of their own.
type AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _split_names(value: Any) -> Any:
    return [name.strip() for name in value.split(";") if name.strip()] if isinstance(value, str) else value or []


class StudyOptions(BaseModel):
    """Every keyword but the data sets. Each study takes some of them."""

    model_config = ConfigDict(allow_inf_nan=False)

    seed: int = Field(default=0, ge=0)
    preset: Literal["quick", "paper"] = "quick"
    fmr: float = Field(default=DEFAULT_FMR, gt=0, lt=100)
    gallery_size: int = Field(default=DEFAULT_GALLERY_SIZE, ge=3)
    group_by: Annotated[list[str], BeforeValidator(_split_names)] = []
    candidate_count: int = Field(default=20, ge=1)
    fpir: float = Field(default=1, gt=0, lt=100)
    scores: AbsolutePath | None = None
    ground_truth: AbsolutePath | None = None
    reviews: AbsolutePath | None = None
    # Excluded fields do not affect the result, and are not recorded with it.
    root_directory: AbsolutePath = Field(default=Path(), exclude=True)
    cache_directory: AbsolutePath | None = Field(default=None, exclude=True)
    scheduler: str | None = Field(default=None, exclude=True)
    device: str | None = Field(default=None, exclude=True)
    # Components are validated by their registries.
    instruments: Any = "leader"
    second_opinion: Any = None
    extractor: Any = None
    matcher: Any = None
    segmenter: Any = None
    quality_measure: Any = None

    def get_sample_size(self, purpose: str) -> int:
        return SAMPLE_SIZES[self.preset][purpose]

    def create_pipelines(self, name_attribute: str = "name") -> list[MatchingPipeline]:
        """The primary pipeline, then the second opinion unless the two are equal in `name_attribute`."""
        if self.scores and (self.extractor is not None or self.matcher is not None):
            raise RidgelabError("scores replaces the extractor and the matcher; pass scores or those, not both")
        cache, device = self.cache_directory, self.device
        first = MatchingPipeline(self.instruments, cache, extractor=self.extractor, matcher=self.matcher, device=device)
        second = MatchingPipeline(self.second_opinion, cache, device=device) if self.second_opinion else first
        return [first] if getattr(first, name_attribute) == getattr(second, name_attribute) else [first, second]

    @contextmanager
    def use_scheduler(self) -> Iterator[None]:
        set_scheduler(self.scheduler)
        try:
            yield
        finally:
            set_scheduler(None)
