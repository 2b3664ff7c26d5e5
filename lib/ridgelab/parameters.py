"""The notebooks' parameter models, and `check`, which validates a notebook's parameters before it does any work.

A notebook of your own subclasses `Parameters`, or uses the model of the built-in notebook that it was copied from.
"""

# Packages that load torch are imported on use, so that a user's notebook can check its parameters without them.

import ast
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.units import PPI, check_output_ppi
from ridgelab.core.validation import validate_values
from ridgelab.course.settings import Settings
from ridgelab.synthesis.renderers import Backgrounds

__all__ = [
    "ComparisonParameters",
    "FineTuningParameters",
    "GenerationParameters",
    "HallucinationParameters",
    "IdentificationParameters",
    "LocalErrorParameters",
    "Parameters",
    "QualityParameters",
    "StyleBankParameters",
    "TrainingParameters",
    "VerificationParameters",
    "check",
]

INJECTED_CELL_PREFIX = "# Parameters\n"  # the first line of the cell that papermill adds
PAPERMILL_NAMES = {"PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH"}
MAX_SMALL_MASK_FINGER_COUNT = 30

Preset = Literal["quick", "paper"]
Quality = Literal["low", "average", "high", "mixed"]


def _check_component(choice: str, info: ValidationInfo) -> str:
    """`choice` must name a built-in component of the field's kind, or a plug-in file that defines one."""
    from ridgelab.analysis.matching_pipeline import MatchingPipeline
    from ridgelab.analysis.measures import QUALITY_MEASURES
    from ridgelab.analysis.segmentation import SEGMENTERS
    from ridgelab.synthesis.renderers.registry import RENDERERS

    registries: dict[str, Any] = {"method": RENDERERS, "segmenter": SEGMENTERS, "quality_measure": QUALITY_MEASURES}
    if info.field_name not in registries:
        return MatchingPipeline(choice).choice
    registries[info.field_name].resolve_component(choice)
    return choice


ComponentName = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value),
    AfterValidator(_check_component),
]


class ParameterModel(BaseModel):
    """Converts values that arrive as text, as they do from a command line."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _convert_value(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        types = {annotation, *get_args(annotation)}
        if isinstance(value, bool) and not types & {bool, Any}:
            raise ValueError("the parameter is not a boolean")  # pydantic would convert True to 1
        if isinstance(value, str) and type(None) in types and value in ("", "None", "null", "~"):
            return None
        if isinstance(value, str) and Path in types:
            if not value:
                raise ValueError("the path is empty")
            return Path(value).expanduser()
        return value


class Parameters(ParameterModel):
    """The parameters of every notebook, and the base class of a model of your own."""

    out: Path = Path("outputs")
    preset: Preset = "quick"


def check[Model: Parameters](model: type[Model], namespace: Mapping[str, Any]) -> Model:
    """Read the fields of `model` from a notebook's `globals()`.

    Raises RidgelabError for an invalid value, or for an unknown name that papermill injected.

    >>> class MyParameters(rl.parameters.Parameters):
    ...     save_plots: bool = True
    >>> rl.parameters.check(MyParameters, {"save_plots": "false"}).save_plots
    False
    """
    # papermill only warns of an unknown name, so its cell is read from the kernel's input history.
    injected_cells = [source for source in namespace.get("In", ()) if source.startswith(INJECTED_CELL_PREFIX)]
    if injected_cells:
        reject_unknown_names(list_assigned_names(ast.parse(injected_cells[-1])) - PAPERMILL_NAMES, model.model_fields)
    return validate_values(model, {name: namespace[name] for name in model.model_fields if name in namespace})


def reject_unknown_names(names: Iterable[str], known_names: Iterable[str]) -> None:
    if unknown_names := set(names) - set(known_names):
        raise create_unknown_name_error("parameter", min(unknown_names), known_names)


def list_assigned_names(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


class DeviceParameters(Parameters):
    device: str | None = None


class ClusterParameters(DeviceParameters):
    scheduler: str | None = None


class BankParameters(DeviceParameters):
    bank: Path | None = None

    @property
    def bank_directory(self) -> Path:
        return self.bank or self.out / "style_bank" / "bank"

    @property
    def user_bank(self) -> Path | None:
        """`bank`, else the bank that `01_style_bank` wrote to `out`, else None for the built-in one."""
        return self.bank_directory if self.bank or self.bank_directory.exists() else None


class ImageParameters(Parameters):
    ppi: float | None = Field(None, gt=0)
    light_ridges: bool | None = None


class StyleBankParameters(BankParameters, ImageParameters):
    """The parameters of `01_style_bank`."""

    latents: Path | None = None


class FineTuningParameters(BankParameters):
    """The parameters of `08_fine_tuning`."""

    steps: int | None = Field(None, ge=1)

    @property
    def required_bank(self) -> Path:
        """`user_bank`; raises RidgelabError if there is none."""
        if self.user_bank is None:
            raise RidgelabError("fine-tuning needs your own latents: run 01_style_bank with `latents`, or set `bank`")
        return self.user_bank


class RenderingParameters(BankParameters, ImageParameters, ClusterParameters):
    exemplars: Path | None = None
    styles: str | list[str] | None = None
    quality: Quality = "mixed"
    backgrounds: Backgrounds = "style"
    weights: Path | None = None


class GenerationParameters(RenderingParameters):
    """The parameters of `02_generation`."""

    fingers: int | None = Field(None, ge=1)
    subject_count: int | None = Field(None, ge=1)
    output_ppi: Annotated[int, AfterValidator(check_output_ppi)] = PPI
    reference: Path | None = None
    impressions: int = Field(1, ge=1)
    method: ComponentName = "diffusion"
    seed: int = Field(0, ge=0)
    reference_ppi: float | None = Field(None, gt=0)
    reference_light_ridges: bool | None = None
    image_mode: Literal["grayscale", "photograph"] | None = None
    factors: dict[str, Any] | None = None
    split_percentages: str | None = None

    @field_validator("factors", mode="before")
    @classmethod
    def _parse_factors(cls, value: Any) -> Any:
        """From a command line, it is YAML such as "{rotation: 0, pressure: '0.2:0.6'}"."""
        from ridgelab.synthesis.factors import parse_factors

        try:
            value = yaml.load(value, yaml.BaseLoader) if isinstance(value, str) else value  # every scalar stays text
        except yaml.YAMLError:
            raise ValueError("it is not a mapping such as {rotation: 0}") from None
        return parse_factors(value) if isinstance(value, Mapping) else None if value in ("None", "null", "~") else value

    @property
    def finger_count(self) -> int:
        return self.fingers or {"quick": 5, "paper": 100}[self.preset]

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `generate`, with the preset's values for the unset parameters."""
        from ridgelab.datasets.presets import get_preset_styles

        options = self.model_dump(exclude={"out", "preset"}) | {"bank": self.user_bank}
        if not (self.exemplars or self.subject_count):
            options["fingers"] = self.finger_count
            options["pattern_frequencies"] = "equal" if self.preset == "paper" else "natural"
        if not (self.styles or self.reference or self.user_bank):
            latent_styles = get_preset_styles(self.preset)
            options["styles"] = [*latent_styles, "sensors"] if self.method == "diffusion" else latent_styles
        return options

    @property
    def small_mask_options(self) -> dict[str, Any]:
        """`options` for the hallucination study's stress case: sensor styles, on a quarter of the contact area."""
        return self.model_dump(include={"seed", "weights", "device", "scheduler"}) | {
            "fingers": min(self.finger_count, MAX_SMALL_MASK_FINGER_COUNT),
            "styles": "sensors",
            "quality": "high",
            "contact_area": 0.25,
        }


class ResultParameters(ClusterParameters):
    """The parameters of a notebook that writes a `StudyResult`."""

    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def cache_directory(self) -> Path:
        return self.out / "cache"

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of the notebook's study."""
        return self.model_dump(exclude={"out", "dataset"}) | {"cache_directory": self.cache_directory}


class ComparisonParameters(RenderingParameters, ResultParameters):
    """The parameters of `09_method_comparison`."""

    fingers: int | None = Field(None, ge=2)

    @property
    def options(self) -> dict[str, Any]:
        return super().options | {"bank": self.user_bank}


class StudyParameters(ResultParameters):
    dataset: list[Path] | None = None

    @field_validator("dataset", mode="before")
    @classmethod
    def _split_paths(cls, value: Any) -> Any:
        if not isinstance(value, str | Path):
            return value
        if value and Path(value).expanduser().exists():
            return [value]
        return [path.strip() for path in str(value).split(";") if path.strip()] or None

    @property
    def datasets(self) -> list[Path]:
        """`dataset`, else the data set that `02_generation` wrote to `out`."""
        generated_directory = self.out / "generation" / "dataset"
        if not self.dataset and not generated_directory.exists():
            raise RidgelabError(f"{generated_directory}: no data set yet; run 02_generation first, or set `dataset`")
        return self.dataset or [generated_directory]

    def _find_earlier_output(self, relative_path: str) -> Path | None:
        """An earlier notebook's output in `out`. It applies only to the data set that `02_generation` wrote there."""
        return self.out / relative_path if (self.out / relative_path).exists() and not self.dataset else None


class InstrumentParameters(StudyParameters):
    instruments: ComponentName = "leader"
    second_opinion: ComponentName | None = "mindtct"


class VerificationParameters(InstrumentParameters):
    """The parameters of `03_verification`."""

    scores: Path | None = None
    fmr: float = Field(0.01, gt=0, lt=100)
    gallery_size: int = Field(100, ge=3)
    group_by: str | list[str] | None = None


class IdentificationParameters(StudyParameters):
    """The parameters of `11_identification`."""

    gallery: Path | None = None
    instruments: ComponentName = "leader"
    scores: Path | None = None
    group_by: str | list[str] | None = "quality"
    candidate_count: int = Field(20, ge=1)
    fpir: float = Field(1.0, gt=0, lt=100)


class QualityParameters(StudyParameters):
    """The parameters of `04_quality`."""

    bank: Path | None = None
    real_prints: Path | None = None
    quality_measure: ComponentName | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Includes `reference_images`, which writes the images of `bank` to the cache."""
        from ridgelab.datasets.style_images import write_style_images
        from ridgelab.studies.options import SAMPLE_SIZES

        bank, options = self.bank or self._find_earlier_output("style_bank/bank"), super().options
        del options["bank"]
        return options | {
            "reference_images": lambda styles: write_style_images(
                bank, self.cache_directory / "bank", styles, SAMPLE_SIZES[self.preset]["bank"]
            )
        }


class LocalErrorParameters(InstrumentParameters):
    """The parameters of `05_local_errors`."""

    ground_truth: Path | None = None
    reviews: Path | None = None

    @property
    def review_directory(self) -> Path:
        return self.reviews or self.out / "local_errors" / "reviews"

    @property
    def options(self) -> dict[str, Any]:
        return super().options | {"reviews": self.review_directory}


class HallucinationParameters(StudyParameters):
    """The parameters of `06_global_hallucination`."""

    small_masks: Path | None = None
    segmenter: ComponentName | None = None

    @property
    def options(self) -> dict[str, Any]:
        options = {name: value for name, value in super().options.items() if name != "seed"}
        return options | {"small_masks": self.small_masks or self._find_earlier_output("generation/small_masks")}


class TrainingParameters(Parameters, Settings):
    """The parameters of `07_examiner_training`."""

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `create_packet`."""
        return self.model_dump(exclude={"out", "preset"})
