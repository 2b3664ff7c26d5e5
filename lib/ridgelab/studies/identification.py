"""The identification study: each probe's rank in one gallery, open-set rates and candidate lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from ridgelab.analysis.extraction import Extractor
from ridgelab.analysis.matchers import Matcher
from ridgelab.analysis.matching_pipeline import MatchingPipeline
from ridgelab.core.errors import RidgelabError
from ridgelab.core.registry import ComponentChoice
from ridgelab.core.validation import validate_values
from ridgelab.formats.manifest import report_skipped_inputs
from ridgelab.studies.comparisons import get_unique_names, read_scores
from ridgelab.studies.dataset import BY_STYLE, LABELS, select_mated_rows
from ridgelab.studies.groups import label_groups, tabulate_groups
from ridgelab.studies.inputs import DatasetSources, describe_headline_rows, load_study_data, select_headline_rows
from ridgelab.studies.options import StudyOptions
from ridgelab.studies.plots.identification import plot_identification_curves
from ridgelab.studies.result import Notes, Part, Plot, StudyResult, Table, create_result
from ridgelab.studies.search import enrol_rows, search_gallery
from ridgelab.studies.statistics import estimate_mean, estimate_means
from ridgelab.studies.verification import calibrate_threshold

RANKS = (1, 20)
RANK_COLUMNS = [f"rank_{rank}" for rank in RANKS]
OPEN_SET_FPIRS = (0.1, 1, 10)  # per cent
type ScoreBlock = tuple[np.ndarray, np.ndarray, np.ndarray]  # probe indices, exemplar indices, and their scores


@dataclass(frozen=True, eq=False)
class SearchResults:
    """A row for each probe. A missing score is -inf."""

    mate_scores: np.ndarray
    non_mate_scores: np.ndarray  # the highest
    ranks: np.ndarray  # inf if the mate has no score
    candidates: np.ndarray  # exemplar indices, best first
    candidate_scores: np.ndarray


def evaluate_identification(
    dataset: DatasetSources,
    *,
    gallery: DatasetSources | None = None,
    instruments: str | Path = "leader",
    extractor: ComponentChoice[Extractor] | None = None,
    matcher: ComponentChoice[Matcher] | None = None,
    scores: str | Path | None = None,
    group_by: str | Sequence[str] | None = "quality",
    candidate_count: int = 20,
    fpir: float = 1.0,
    seed: int = 0,
    preset: str = "quick",
    root_directory: str | Path = ".",
    device: str | None = None,
    scheduler: str | None = None,
    cache_directory: str | Path | None = None,
) -> StudyResult:
    """Search each impression against every exemplar. The headlines are `rank_1` and `rank_20`.

    The gallery is every row without a mate, in `dataset` and in the further data sets `gallery`. The search is
    exhaustive. `instruments`, `extractor`, `matcher`, `scores` and `group_by` are as in `evaluate_verification`; a pair
    that `scores` omits ranks last. The table `candidates` has the `candidate_count` best exemplars of each probe.

    For the open-set rates, each probe is also searched without its mate. `fnir` is the percentage of mates that are not
    first and above the threshold which `fpir` per cent of those searches pass.

    >>> import ridgelab as rl
    >>> table = rl.generate("set", fingers=2, styles="glass + black powder", quality="high", method="simulation")
    >>> result = rl.studies.evaluate_identification("set")
    >>> result.summary["gallery_size"], len(result.tables["candidates"])
    (2, 4)
    """
    options = validate_values(StudyOptions, locals())
    (pipeline,) = options.create_pipelines()
    with options.use_scheduler():
        data = load_study_data(dataset, options.root_directory, gallery)
        rows, notes = data.rows, list(data.notes)
        probes, exemplars = select_mated_rows(rows), rows[(rows["mate"] == "") & ~rows["latent"]]
        exemplars = rows[rows.index.isin([*exemplars.index, *probes["mate"]])]
        if probes.empty:
            raise RidgelabError(f"{data.names[0]}: identification needs the column `mate`, and no row has one")
        groups = label_groups(rows, options.group_by)  # refuses an unknown column before the search
        if options.scores:
            name, blocks = (
                options.scores.name,
                _read_score_blocks(options.scores, rows, probes, exemplars, data.unreadable_images),
            )
        else:
            name, (exemplars, blocks, errors) = pipeline.name, _search_rows(probes, exemplars, pipeline)
            notes += [f"Left out of the gallery as unreadable: {error}" for error in errors]
        results = rank_candidates(blocks, probes["finger"], exemplars["finger"], options.candidate_count)

    threshold, supported_fpir = calibrate_threshold(results.non_mate_scores, options.fpir)
    table = probes[LABELS].assign(rank=results.ranks, score=results.mate_scores, non_mate_score=results.non_mate_scores)
    table = table.assign(**{column: table["rank"] <= rank for column, rank in zip(RANK_COLUMNS, RANKS, strict=True)})
    table["fnir"] = _flag_misses(table, threshold)
    headline, unit = select_headline_rows(table, rows), "mates found, %"
    styles = Table("styles", estimate_means(headline, RANK_COLUMNS, BY_STYLE), f"By style: {unit}.", unit=unit)
    notes += [*describe_headline_rows(rows), f"{name}: {len(probes):,} probes against {len(exemplars):,} exemplars."]
    if exemplars["finger"].nunique() <= RANKS[-1]:
        notes.append(
            f"Every mate with a score is within rank {RANKS[-1]} of so few fingers; add exemplars with `gallery`."
        )
    if supported_fpir > options.fpir:
        notes.append(
            f"{len(probes)} probes support a false positive rate of {supported_fpir:.2g}%, and not {options.fpir:g}%."
        )
    parts: list[Part] = [
        Notes(notes),
        Table("probes", table.replace([np.inf, -np.inf], np.nan)),
        Table(
            "ranks",
            estimate_means(table, RANK_COLUMNS, ["protocol", "prints"]),
            "Mates found by each rank, %.",
            unit=unit,
        ),
        Table("cmc", _tabulate_cmc(headline, len(exemplars))),
        Table(
            "open_set",
            _tabulate_open_set(headline, results.non_mate_scores),
            "Misses at each rate of false positives, %.",
        ),
        Plot(
            "curves",
            partial(plot_identification_curves, table, len(exemplars)),
            "The CMC curve, and the open-set trade-off.",
        ),
        styles,
        Plot("styles", styles.create_figure, "Mates found, by style."),
        *tabulate_groups(headline, groups, RANK_COLUMNS, unit),
        Table("candidates", _tabulate_candidates(results, get_unique_names(rows), probes, exemplars)),
    ]
    figures: dict[str, float | None] = {
        key: value for column in (*RANK_COLUMNS, "fnir") for key, value in estimate_mean(headline, column).items()
    }
    figures |= {"fpir": supported_fpir, "threshold": threshold if np.isfinite(threshold) else None}
    return create_result(
        "identification", data, options, figures | {"gallery_size": len(exemplars), "instruments": name}, parts
    )


def rank_candidates(
    blocks: Iterable[ScoreBlock], probe_fingers: pd.Series, exemplar_fingers: pd.Series, candidate_count: int
) -> SearchResults:
    """Any exemplar of a probe's finger is a mate. A tie counts against it. `blocks` are ordered by probe."""
    codes = pd.factorize(pd.concat([probe_fingers, exemplar_fingers]))[0]
    probe_codes, exemplar_codes = codes[: len(probe_fingers)], codes[len(probe_fingers) :]
    columns: list[tuple[np.ndarray, ...]] = []
    for _, group in groupby(blocks, lambda block: block[0][0]):
        # Only one block of probes has all its scores in memory.
        group_blocks = list(group)
        rows = group_blocks[0][0]
        scores = np.full((len(rows), len(exemplar_codes)), -np.inf)
        for _, exemplar_indices, block_scores in group_blocks:
            scores[:, exemplar_indices] = np.where(np.isnan(block_scores), -np.inf, block_scores)
        is_mate = probe_codes[rows, None] == exemplar_codes
        mate_scores, non_mate_scores = (scores.max(1, where=flags, initial=-np.inf) for flags in (is_mate, ~is_mate))
        ranks = np.where(np.isfinite(mate_scores), 1 + ((scores >= mate_scores[:, None]) & ~is_mate).sum(1), np.inf)
        candidates = np.array(
            [np.lexsort((flags, -row))[:candidate_count] for row, flags in zip(scores, is_mate, strict=True)]
        )
        columns.append((mate_scores, non_mate_scores, ranks, candidates, np.take_along_axis(scores, candidates, 1)))
    return SearchResults(*map(np.concatenate, zip(*columns, strict=True)))


def _search_rows(
    probes: pd.DataFrame, exemplars: pd.DataFrame, pipeline: MatchingPipeline
) -> tuple[pd.DataFrame, Iterable[ScoreBlock], list[RidgelabError]]:
    """The readable exemplars, the scores against them, and the errors of the others."""
    enrolled = enrol_rows(exemplars, pipeline, "Enrolling exemplars")
    errors = [item for item in enrolled if isinstance(item, RidgelabError)]
    report_skipped_inputs(errors, len(enrolled))
    probe_prints = []
    for item in enrol_rows(probes, pipeline, "Enrolling probes"):
        if isinstance(item, RidgelabError):
            raise item
        probe_prints.append(item)
    readable = [item for item in enrolled if not isinstance(item, RidgelabError)]
    is_readable = [not isinstance(item, RidgelabError) for item in enrolled]
    return exemplars[is_readable], search_gallery(probe_prints, readable, pipeline), errors


def _read_score_blocks(
    path: Path, rows: pd.DataFrame, probes: pd.DataFrame, exemplars: pd.DataFrame, ignored_names: set[str]
) -> Iterable[ScoreBlock]:
    pairs = read_scores(path, rows, ignored_names)
    pairs = pairs.assign(
        probe=probes.index.get_indexer(rows.index[pairs["probe"]]),
        exemplar=exemplars.index.get_indexer(rows.index[pairs["exemplar"]]),
    ).query("exemplar >= 0")
    indices_by_probe = pairs.groupby("probe").indices
    exemplar_indices, values = pairs["exemplar"].to_numpy(), pairs["score"].to_numpy()
    for probe in range(len(probes)):
        indices = indices_by_probe.get(probe, [])
        yield np.array([probe]), exemplar_indices[indices], values[indices][None]


def _flag_misses(probes: pd.DataFrame, threshold: float) -> pd.Series:
    return (probes["rank"] > 1) | (probes["score"] <= threshold)


def _tabulate_cmc(probes: pd.DataFrame, gallery_size: int) -> pd.DataFrame:
    ranks = np.arange(1, gallery_size + 1)
    return pd.DataFrame(
        {"rank": ranks, "found": 100 * np.searchsorted(np.sort(probes["rank"]), ranks, "right") / len(probes)}
    )


def _tabulate_open_set(probes: pd.DataFrame, non_mate_scores: np.ndarray) -> pd.DataFrame:
    """A row for each of OPEN_SET_FPIRS, or for the lowest rate that the probes support."""
    points = dict(calibrate_threshold(non_mate_scores, rate)[::-1] for rate in OPEN_SET_FPIRS)
    return pd.DataFrame(
        {"fpir": f"{rate:.2g}%", "threshold": threshold}
        | estimate_mean(probes.assign(fnir=_flag_misses(probes, threshold)), "fnir")
        for rate, threshold in points.items()
    )


def _tabulate_candidates(
    results: SearchResults, names: pd.Series, probes: pd.DataFrame, exemplars: pd.DataFrame
) -> pd.DataFrame:
    rows, positions = np.nonzero(np.isfinite(results.candidate_scores))
    candidates = exemplars.iloc[results.candidates[rows, positions]]
    return pd.DataFrame(
        {
            "probe": names[probes.index[rows]].to_numpy(),
            "position": positions + 1,
            "exemplar": names[candidates.index].to_numpy(),
            "score": results.candidate_scores[rows, positions],
            "is_mate": candidates["finger"].to_numpy() == probes["finger"].to_numpy()[rows],
        }
    )
