"""What a run renders. It is sent to each worker, which then gives the samples that this process would."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from types import ModuleType

from ridgelab import __version__, assets
from ridgelab.core.devices import choose_device, get_batch_size
from ridgelab.core.errors import RidgelabError
from ridgelab.core.files import hash_file
from ridgelab.core.seeds import derive_seed
from ridgelab.datasets.finger_sources import EXEMPLAR, FingerSource
from ridgelab.datasets.samples import Sample, encode_impression, encode_user_print, to_file_name
from ridgelab.formats.dataset import get_image_path
from ridgelab.formats.warp import Warp
from ridgelab.synthesis.composition import Scene, compose_scene
from ridgelab.synthesis.distractors import DEFAULT_POOL
from ridgelab.synthesis.factors import QUALITIES
from ridgelab.synthesis.impression import Impression
from ridgelab.synthesis.render import REFERENCE_STYLE, render_scenes
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers.weights import find_weights_file
from ridgelab.synthesis.styles.bank import BANK_FILE, StyleBank, load_user_bank
from ridgelab.synthesis.styles.catalogue import load_catalogue
from ridgelab.synthesis.styles.prompts import Prompt

EXEMPLAR_PROMPT = Prompt(kind="rolled", quality="high", sensor="CrossMatch")
_verified_provenance: dict[str, str] = {}  # of the last run that this process took part in


@dataclass(frozen=True, eq=False)
class SampleRequest:
    """One sample. With no style, it is a new finger's exemplar or one of the user's prints."""

    source: FingerSource
    label: str
    style: str = ""
    number: int = 0

    @property
    def name(self) -> str:
        return f"{to_file_name(self.source.name)}/{self.label}"


@dataclass(frozen=True, eq=False)
class GenerationConfig:
    """All paths are absolute."""

    prompts: dict[str, Prompt]  # by style
    quality: str
    seed: int
    options: RenderOptions
    bank: Path | None
    references: StyleBank
    provenance: dict[str, str]
    targets: tuple[str, ...]  # the optional ones to store

    def create_samples(self, requests: Sequence[SampleRequest]) -> list[Sample]:
        """A sample for each of `requests`, rendered in batches that suit the device."""
        self._verify_provenance()
        samples = {request: _copy_user_print(request) for request in requests if request.label in request.source.rows}
        render_requests = [request for request in requests if request not in samples]
        for batch in batched(render_requests, get_batch_size(choose_device(self.options.device)), strict=False):
            impressions = render_scenes([self._compose_scene(request) for request in batch])
            samples |= {pair[0]: self._encode_impression(*pair) for pair in zip(batch, impressions, strict=True)}
        return [_add_finger_columns(samples[request], request) for request in requests]

    def _encode_impression(self, request: SampleRequest, impression: Impression) -> Sample:
        mate_warp = None
        if request.style and "correspondence_map" in self.targets:
            exemplar = SampleRequest(request.source, EXEMPLAR)
            mate_warp = Warp() if request.source.rows else self._compose_scene(exemplar).warp
        return encode_impression(impression, self.targets, mate_warp)

    def _compose_scene(self, request: SampleRequest) -> Scene:
        source, style = request.source, request.style
        if not style:
            seed = derive_seed(self.seed, source.name, EXEMPLAR)
            options = RenderOptions(device=self.options.device, output_ppi=self.options.output_ppi)
            return compose_scene(source.finger, EXEMPLAR_PROMPT, StyleBank(), seed, options)
        # Mixed qualities cycle, so that three new fingers or three impressions hold one of each.
        quality_index = (source.quality_offset + derive_seed(self.seed, style) + request.number) % len(QUALITIES)
        prompt = replace(
            self.prompts[style], quality=QUALITIES[quality_index] if self.quality == "mixed" else self.quality
        )
        bank = self.references if style == REFERENCE_STYLE else load_user_bank(self.bank)
        options = replace(self.options, distractor_pool=source.split or DEFAULT_POOL)
        return compose_scene(
            source.finger, prompt, bank, derive_seed(self.seed, source.name, style, request.number), options
        )

    def _verify_provenance(self) -> None:
        global _verified_provenance
        if self.provenance != _verified_provenance:
            if differences := self.provenance.items() - compute_provenance(self.options, self.bank).items():
                name = min(differences)[0]
                raise RidgelabError(f"a worker's {name} differs from this run's; give all the same installation")
            _verified_provenance = self.provenance


def compute_provenance(options: RenderOptions, bank: Path | None) -> dict[str, str]:
    """The package's version, and the hash of everything else but the parameters that determines the images."""
    files = {
        "renderer": find_weights_file(options.weights),
        "reader": assets.SEGMENTER_PATH,
        "shapes": assets.SHAPES_PATH,
        "ridges": assets.RIDGE_DENOISER_PATH,
    }
    files["renderer_config"] = files["renderer"].with_name("config.json")
    files["bank"] = (bank or assets.BANK_DIRECTORY) / BANK_FILE
    if options.method == "style-transfer":
        files["transfer"] = assets.STYLE_TRANSFER_PATH
    if isinstance(renderer := options.renderer, ModuleType):
        files["plugin"] = Path(str(renderer.__file__))
    hashes = {name: hash_file(path) for name, path in files.items()}
    hashes["catalogue"] = hashlib.sha256(load_catalogue().model_dump_json().encode()).hexdigest()
    return hashes | {"package": __version__}


def _copy_user_print(request: SampleRequest) -> Sample:
    source, label = request.source, request.label
    return encode_user_print(source.read_print(label), source.rows[label], source.finger if label == EXEMPLAR else None)


def _add_finger_columns(sample: Sample, request: SampleRequest) -> Sample:
    source = request.source
    mate = "" if request.label == EXEMPLAR else get_image_path(SampleRequest(source, EXEMPLAR).name)
    columns = {"finger": source.name, "mate": mate, "finger_known": source.is_known, "split": source.split}
    if source.rows:  # the user's own values
        columns |= {name: source.rows[EXEMPLAR].get(name, "") for name in ("subject_id", "finger_position")}
        columns |= {"finger_position": ""} if source.slap_index is not None else {}
    return replace(sample, name=request.name, row=sample.row | columns)
