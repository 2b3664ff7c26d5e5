"""An endless stream of labelled crops, as a PyTorch `IterableDataset`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch.utils.data import IterableDataset, get_worker_info

from ridgelab.core.devices import choose_device
from ridgelab.core.errors import RidgelabError, create_unknown_name_error
from ridgelab.core.parallel import keep_freed_memory
from ridgelab.core.registry import ComponentChoice
from ridgelab.core.seeds import create_rng
from ridgelab.core.validation import validate_values
from ridgelab.datasets.items import collate_items
from ridgelab.datasets.stream_crops import STREAM_TARGETS, StreamConfig, StreamShard
from ridgelab.datasets.style_selection import select_styles
from ridgelab.formats.targets import LABEL_TARGETS, parse_targets
from ridgelab.synthesis.factors import QUALITIES, parse_factors
from ridgelab.synthesis.render_options import RenderOptions
from ridgelab.synthesis.renderers.registry import Renderer
from ridgelab.synthesis.styles.bank import load_user_bank

SHUFFLED_BATCH_COUNT = 4  # a batch is rendered in one style, so this many are mixed
FRAME_FACTORS = ("image_mode", "frame_offset", "distractor_layout")  # they need a whole frame


class StreamSizes(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    seed: int = Field(ge=0)
    size: int = Field(ge=64, le=1024)
    batch_size: int = Field(ge=1, le=4096)
    start_index: int = Field(ge=0)
    crops_per_finger: int = Field(ge=1)
    blank_fraction: float = Field(ge=0, le=1)
    scale_range: tuple[float, float]
    rank: int | None = Field(ge=0)
    world_size: int | None = Field(ge=1)


class PrintStream(IterableDataset):
    """Endless, seeded crops of `size` pixels at 500 ppi, with the keys and `targets` of `PrintDataset`.

    Nothing is written to disk. `batch_size` crops are rendered in each tensor operation, on `device`, and are yielded
    there. A new finger is generated for every `crops_per_finger` crops. Each item also has its `index`, which no other
    worker or rank yields, and its factors as numbers. `correspondence_map` holds coordinates on the finger.

    - `styles`: as in `generate`, or a dict of weights by style. `quality`, `factors`, `method`, `bank` and `weights`
      are as there. A crop shows at most one further print.
    - `labelled_prints`: "target", or "all" for labels that merge the prints of a crop, as an extractor needs them.
    - `scale_range`: of the magnification. `blank_fraction`: of the crops, which show no target.
    - `start_index`: to resume, the number of items that this rank has consumed. Keep the number of workers, and give
      the `DataLoader` this `batch_size`.
    - `rank`, `world_size`: by default those of `torch.distributed`, if it is initialised.

    >>> from torch.utils.data import DataLoader
    >>> stream = rl.PrintStream(seed=0, size=128, batch_size=4)
    >>> batch = next(iter(DataLoader(stream, batch_size=4, collate_fn=rl.PrintStream.collate)))
    >>> tuple(batch["image"].shape), len(batch["minutiae"])
    ((4, 1, 128, 128), 4)
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        size: int = 256,
        targets: str | Iterable[str] = LABEL_TARGETS,
        styles: str | Iterable[str] | Mapping[str, float] | None = None,
        quality: str = "mixed",
        factors: Mapping[str, Any] | None = None,
        labelled_prints: str = "target",
        scale_range: tuple[float, float] = (1, 1),
        blank_fraction: float = 0,
        batch_size: int = 16,
        crops_per_finger: int = 200,
        start_index: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        method: ComponentChoice[Renderer] = "simulation",
        bank: str | Path | None = None,
        weights: str | Path | None = None,
        device: str | None = "cpu",
    ) -> None:
        sizes = validate_values(StreamSizes, locals())
        for name, value, known_values in (
            ("quality", quality, (*QUALITIES, "mixed")),
            ("labelled_prints", labelled_prints, ("target", "all")),
        ):
            if value not in known_values:
                raise create_unknown_name_error(name, value, known_values)
        if not 0.5 <= sizes.scale_range[0] <= sizes.scale_range[1] <= 2:
            raise RidgelabError(f"{scale_range=} must be a (low, high) range within 0.5 to 2")
        options = RenderOptions(method, weights=weights, device=device, factors=parse_factors(factors or {}))
        for name in options.factors.keys() & FRAME_FACTORS:
            raise RidgelabError(f"the factor {name} needs a whole frame, and PrintStream renders only crops")
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.rank = rank if rank is not None else torch.distributed.get_rank() if is_distributed else 0
        self.world_size = world_size or (torch.distributed.get_world_size() if is_distributed else 1)
        if self.rank >= self.world_size:
            raise RidgelabError(f"rank {self.rank} must be less than world_size {self.world_size}")
        self.start_index = sizes.start_index
        self._config = StreamConfig(
            **sizes.model_dump(exclude={"start_index", "rank", "world_size"}),
            targets=parse_targets(targets, STREAM_TARGETS),
            style_weights=_weigh_styles(styles, bank, options),
            qualities=QUALITIES if quality == "mixed" else (quality,),
            merges_prints=labelled_prints == "all",
            options=options,
            bank=Path(bank).expanduser().resolve() if bank else None,
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        keep_freed_memory()
        config, worker = self._config, get_worker_info()
        worker_count, worker_index = (worker.num_workers, worker.id) if worker else (1, 0)
        # A loader takes a batch from each worker in turn, and always starts with the first.
        batch_count, remainder = divmod(self.start_index, config.batch_size)
        lane = (worker_index + batch_count) % worker_count
        position = -((lane - batch_count) // worker_count) * config.batch_size + remainder * (worker_index == 0)
        group_size = SHUFFLED_BATCH_COUNT * config.batch_size
        groups_per_shard = -(-config.shard_size // group_size)
        first_group, skip_count = divmod(position, group_size)
        device, shard = choose_device(config.options.device), None
        for group in itertools.count(first_group):
            # Each rank has a sequence of its own, so that ranks may differ in their number of workers.
            shard_index = (group // groups_per_shard * worker_count + lane) * self.world_size + self.rank
            if shard is None or shard.index != shard_index:
                shard = StreamShard(config, shard_index, device)
            first_batch = group % groups_per_shard * SHUFFLED_BATCH_COUNT
            items = [item for index in range(SHUFFLED_BATCH_COUNT) for item in shard.render_batch(first_batch + index)]
            first_index = shard_index * groups_per_shard * group_size + first_batch * config.batch_size
            for index in create_rng(config.seed, "order", first_index).permutation(group_size)[skip_count:].tolist():
                yield items[index] | {"index": first_index + index}
            skip_count = 0

    @staticmethod
    def collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """A `DataLoader`'s `collate_fn`: stacks the maps, and lists the rest."""
        return collate_items(items)


def _weigh_styles(
    styles: str | Iterable[str] | Mapping[str, float] | None, bank: str | Path | None, options: RenderOptions
) -> dict[str, float]:
    """The probability of each style. A name that stands for several divides its weight among them."""
    groups: list[tuple[Any, float]] = list(styles.items()) if isinstance(styles, Mapping) else [(styles, 1)]
    if not groups or not all(0 < weight < float("inf") for _, weight in groups):
        raise RidgelabError(f"the weights in {styles=} must be positive numbers")
    weights: dict[str, float] = {}
    for names, weight in groups:
        members = select_styles(names, load_user_bank(bank), False, options)
        weights |= {style: weights.get(style, 0) + weight / len(members) for style in members}
    return {style: weight / sum(weights.values()) for style, weight in weights.items()}
