"""The four studies. The package's docstring describes the parameters that they share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ridgelab.analysis.components import ComponentHandle
from ridgelab.analysis.extraction import Extractor
from ridgelab.analysis.latent_segmenter import get_training_styles
from ridgelab.analysis.matchers import Matcher
from ridgelab.analysis.measures import QualityMeasure
from ridgelab.analysis.segmentation import SEGMENTERS, Segmenter
from ridgelab.core.errors import RidgelabError
from ridgelab.core.registry import ComponentChoice
from ridgelab.core.validation import validate_values
from ridgelab.studies import error_sources, hallucination, local_errors, paper, quality, verification
from ridgelab.studies.comparisons import DEFAULT_GALLERY_SIZE, compare_all, label_comparisons, read_scores
from ridgelab.studies.dataset import BY_STYLE, sample_impressions, sample_rows, summarize_rows
from ridgelab.studies.expectation import plan_cases
from ridgelab.studies.groups import label_groups, tabulate_groups
from ridgelab.studies.inputs import (
    DatasetSources,
    StudyData,
    describe_headline_rows,
    load_study_data,
    select_headline_rows,
    select_impressions,
)
from ridgelab.studies.options import StudyOptions
from ridgelab.studies.plots.hallucination import plot_iou_by_area, plot_overlays
from ridgelab.studies.plots.local_errors import plot_examples
from ridgelab.studies.plots.quality import plot_histograms, plot_style_means
from ridgelab.studies.plots.verification import plot_error_curves, plot_score_histograms
from ridgelab.studies.result import Notes, Part, Plot, StudyResult, Table, create_result
from ridgelab.studies.review_cases import ReviewCases
from ridgelab.studies.statistics import estimate_means

SECOND_OPINION_IMPRESSION_COUNT = 600  # enough to confirm the sign of a difference
BY_QUALITY = ["protocol", "prints", "quality"]


def evaluate_verification(
    dataset: DatasetSources,
    *,
    instruments: str | Path = "leader",
    extractor: ComponentChoice[Extractor] | None = None,
    matcher: ComponentChoice[Matcher] | None = None,
    second_opinion: str | Path | None = "mindtct",
    scores: str | Path | None = None,
    fmr: float = verification.DEFAULT_FMR,
    gallery_size: int = DEFAULT_GALLERY_SIZE,
    group_by: str | Sequence[str] | None = None,
    seed: int = 0,
    preset: str = "quick",
    root_directory: str | Path = ".",
    device: str | None = None,
    scheduler: str | None = None,
    cache_directory: str | Path | None = None,
) -> StudyResult:
    """Measure how often impressions match their exemplars, at `fmr` per cent false matches. The headline is `tmr`.

    `dataset` needs the column `mate`. `instruments` is an extractor with its matcher: "leader", "mindtct" or a plug-in
    file. `extractor` (`extract(image)`, a table of x, y and angle) and `matcher` (`compare(probe, exemplar)`, a score
    on any scale that is higher for more alike) each replace one of the two. `second_opinion` names other instruments to
    run on a sample, or is None. `scores`, a CSV file of `probe`, `exemplar` and `score`, replaces the matching
    altogether. Each impression is compared with at most `gallery_size` exemplars, chosen by `seed`.
    Each manifest column in `group_by`, such as a factor, gives a table `by_COLUMN`; numbers are divided into intervals.

    >>> import ridgelab as rl
    >>> table = rl.generate("set", fingers=2, styles="glass + black powder", quality="high", method="simulation")
    >>> result = rl.studies.evaluate_verification(table, second_opinion=None)
    >>> result.summary["tmr_n"], result.summary["impostor_pairs"]
    (2, 2)
    >>> result.tables["styles"]["style"].tolist()
    ['glass + black powder']
    """
    options = validate_values(StudyOptions, locals())
    with options.use_scheduler(), TemporaryDirectory() as temporary_directory:
        # The search for duplicates reuses the exemplars' minutiae. A cluster cannot reach a temporary directory.
        if not options.scheduler:
            options.cache_directory = options.cache_directory or Path(temporary_directory)
        cache = options.cache_directory
        primary, *others = options.create_pipelines()
        data = load_study_data(dataset, options.root_directory)
        groups = label_groups(data.rows, options.group_by)
        if options.scores:
            name, pairs = options.scores.name, read_scores(options.scores, data.rows, data.unreadable_images)
        else:
            name, pairs = primary.name, compare_all(data.rows, primary, options.gallery_size, options.seed)
        result = verification.verify_comparisons(data.rows, pairs, name, options.fmr, cache, device)
        results, sample = [result], sample_impressions(data.rows, SECOND_OPINION_IMPRESSION_COUNT, options.seed)
        for other in others:
            other_pairs = compare_all(sample, other, options.gallery_size, options.seed)
            results.append(verification.verify_comparisons(sample, other_pairs, other.name, options.fmr, cache, device))

    at_fmr = f"at {result.fmr:.2g}% false matches"
    caveat = f"Ours are {at_fmr}, and the paper's at {paper.FMR}%, by MegaMatcher. " if len(result.impostors) else ""
    unit = f"true matches {at_fmr}, %"
    protocols, styles = verification.tabulate_protocols(result), verification.tabulate_styles(result)
    styles_table = Table("styles", styles, f"True matches by style and protocol, %. {caveat}", unit=unit)
    qualities = estimate_means(result.probes, ["tmr"], BY_QUALITY)
    parts = [
        *_describe_data(data, verification.list_notes(result)),
        Table("comparisons", label_comparisons(pairs, data.rows)),
        Table("impressions", result.probes),
        Table("duplicates", result.duplicates),
        Table(
            "duplicate_effect",
            verification.tabulate_duplicate_effect(result),
            "The headline with and without the comparisons between two names of one finger.",
        ),
        Table("protocols", protocols, f"Match rates by protocol. {caveat}{paper.CAVEAT}", ["tmr"], unit),
        Table("qualities", qualities, f"By the requested quality, {at_fmr}.", unit=unit),
        styles_table,
        Plot("styles", styles_table.create_figure, f"True matches by style, {at_fmr}."),
        *tabulate_groups(result.headline_probes, groups, ["tmr"], unit),
        Plot("scores", partial(plot_score_histograms, result), "Genuine and impostor scores."),
        Plot("curves", partial(plot_error_curves, result), "Failed against false matches, and identification by rank."),
        Table("identification", verification.tabulate_identification(result), "Mates found by each rank, %.", unit="%"),
        Table("instruments", verification.tabulate_instruments(results), "Each matcher at its own threshold."),
    ]
    return create_result("verification", data, options, verification.summarize_verification(result), parts)


def evaluate_quality(
    dataset: DatasetSources,
    *,
    reference_images: DatasetSources | Callable[[list[str]], DatasetSources] | None = None,
    real_prints: DatasetSources | None = None,
    quality_measure: ComponentChoice[QualityMeasure] | None = None,
    seed: int = 0,
    preset: str = "quick",
    root_directory: str | Path = ".",
    device: str | None = None,
    scheduler: str | None = None,
    cache_directory: str | Path | None = None,
) -> StudyResult:
    """Score each image's quality, and compare each style with its reference. The headline is `nfiq2_mean`.

    The references are the real rows of `dataset`, `real_prints`, and `reference_images`: a style bank's images, with
    the columns `style` and `origin`, or a function that returns them for a list of styles. `quality_measure`
    (`score(image)`, a number that is higher for better) is reported as `user_score`, beside NFIQ 2 and clear area.
    """
    options = validate_values(StudyOptions, locals())
    cache, titles = options.cache_directory, quality.get_score_titles(quality_measure)
    score_rows = partial(quality.score_quality, cache_directory=cache, device=device, quality_measure=quality_measure)
    (pipeline,) = options.create_pipelines()
    with options.use_scheduler():
        data = load_study_data(dataset, options.root_directory)
        other_data, notes = _load_other_data(options, real_prints=real_prints), []
        if callable(reference_images):
            source = reference_images(sorted(set(quality.select_generated(data.rows)["style"])))
            try:
                other_data |= _load_other_data(options, reference_images=source)
            except RidgelabError as error:  # a bank need not have images of these styles, or any images
                notes.append(f"The style bank gives no reference images ({error}).")
        else:
            other_data |= _load_other_data(options, reference_images=reference_images)
        reference_rows = [
            other.rows.query("origin != 'synthetic'").assign(origin="real") if name == "real_prints" else other.rows
            for name, other in other_data.items()
        ]
        scores = score_rows(data.rows)
        reference = quality.score_references(scores, reference_rows, score_rows)
        pairs = compare_all(data.rows, pipeline, seed=options.seed)
        matches = verification.verify_comparisons(data.rows, pairs, pipeline.name, cache_directory=cache, device=device)

    impressions = select_impressions(scores)
    means = estimate_means(impressions, list(titles), BY_QUALITY)
    style_means = estimate_means(select_headline_rows(impressions, scores), list(titles), BY_STYLE)
    styles = {score: quality.tabulate_styles(scores, reference, score) for score in titles}
    parts = [
        *_describe_data(data, quality.list_notes(scores, reference) + notes, *other_data.values()),
        Table("images", scores.drop(columns="mate")),
        Table("means", means, "Mean scores, by the requested quality."),
        Table("styles", style_means, series=["nfiq2"], unit=titles["nfiq2"]),
        Table("unscored", quality.count_unscored(scores, reference), "Images without a score."),
        Plot(
            "scatter",
            partial(plot_style_means, styles, titles),
            "Mean quality of each style. Larger circles have more references.",
        ),
    ]
    for score, title in titles.items():
        create_histograms = partial(plot_histograms, quality.select_generated(scores), reference, score, title)
        parts.append(Table(score, styles[score], f"{title}: generated beside reference.", unit=title))
        parts.append(Plot(score, create_histograms, f"{title}, by style."))
    caption = f"How well each score separates matches from failures, with {pipeline.name}."
    prediction = quality.tabulate_prediction(scores, matches.headline_probes, get_training_styles(), titles)
    parts.append(Table("prediction", prediction, caption))
    figures = quality.summarize_scores(scores, titles)
    return create_result("quality", data, options, figures, parts, other_data=other_data)


def evaluate_local_errors(
    dataset: DatasetSources,
    *,
    instruments: str | Path = "leader",
    extractor: ComponentChoice[Extractor] | None = None,
    second_opinion: str | Path | None = "mindtct",
    ground_truth: str | Path | None = None,
    reviews: str | Path | None = None,
    seed: int = 0,
    preset: str = "quick",
    root_directory: str | Path = ".",
    device: str | None = None,
    scheduler: str | None = None,
    cache_directory: str | Path | None = None,
) -> StudyResult:
    """Pair expected with extracted minutiae. The headlines are `removal` and `addition`.

    `dataset` needs the column `mate`, and `minutiae` or both `warp` and `mask`. `instruments`, `extractor` and
    `second_opinion` choose the extractors, as in `evaluate_verification`. `ground_truth` is a CSV file of `image` and
    `minutiae` (a file), for exemplars or impressions. `reviews` is the directory of the review tool, which takes the
    result: `review_tool(result, reviews)`.
    """
    options = validate_values(StudyOptions, locals())
    pipelines = options.create_pipelines("extractor")
    primary, *others = pipelines
    with options.use_scheduler():
        data = load_study_data(dataset, options.root_directory)
        cases = plan_cases(data.rows, options.ground_truth, data.unreadable_images)
        errors = local_errors.measure_errors(cases, primary, options.reviews)
        headline_cases, headline_errors = (select_headline_rows(table, data.rows) for table in (cases, errors))
        sample = sample_rows(headline_cases, SECOND_OPINION_IMPRESSION_COUNT, options.seed)
        opinions = pd.concat([headline_errors, *(local_errors.measure_errors(sample, other) for other in others)])
        floor = error_sources.measure_noise_floor(data.rows, pipelines, options.get_sample_size("floor"), options.seed)
        stages = error_sources.measure_stages(cases, primary, options.get_sample_size("stages"), options.seed)
        causes = error_sources.measure_latent_causes(headline_cases, primary)

    rates = local_errors.RATES
    totals = estimate_means(opinions, rates + local_errors.TIGHT_RATES, ["extractor", "prints", "expected"])
    styles_table = Table("styles", estimate_means(headline_errors, rates, BY_STYLE), unit="%")
    review_cases = ReviewCases(cases, headline_errors, primary)
    parts = [
        *_describe_data(data, local_errors.list_notes(cases, errors)),
        Table("impressions", errors),
        Table("totals", totals, "Automatic rates, by each extractor."),
        Table(
            "noise_floor",
            floor,
            f"The noise floor: exemplars against themselves, rotated by {error_sources.ROTATION_DEGREES}°.",
        ),
        Plot(
            "examples",
            lambda: plot_examples(review_cases.select_examples()),
            "Each minutia's match status. The blue line bounds the scored area.",
        ),
        Table(
            "input_quality", local_errors.tabulate_input_quality(errors), f"By the exemplar's quality. {paper.CAVEAT}"
        ),
        Table("qualities", estimate_means(errors, rates, BY_QUALITY), "By the requested quality."),
        styles_table,
        Plot("styles", styles_table.create_figure, "Removal and addition by style."),
        Table("stages", stages, "Errors from each image to the next, on a sample of the impressions."),
        Table(
            "latent_causes",
            estimate_means(causes, error_sources.CAUSES, ["quality"]),
            "Latents, %: hidden and contradicted add up to removal, and invented and clutter to addition. "
            "Minutiae of a second print or of dirt are not spurious.",
            unit="%",
        ),
        Table(
            "latent_labels",
            estimate_means(causes, error_sources.LABEL_CHECKS),
            "How far the latents' own visibility and clarity labels agree with the extractor.",
        ),
        Table("reviewed", local_errors.tabulate_reviews(headline_errors), "Automatic beside reviewed rates, %."),
    ]
    figures = local_errors.summarize_errors(headline_errors, primary)
    result = create_result("local_errors", data, options, figures, parts)
    return replace(result, review_cases=review_cases, review_errors=local_errors.compute_severity(headline_errors))


def evaluate_global_hallucination(
    dataset: DatasetSources,
    *,
    small_masks: DatasetSources | None = None,
    segmenter: ComponentChoice[Segmenter] | None = None,
    preset: str = "quick",
    root_directory: str | Path = ".",
    device: str | None = None,
    scheduler: str | None = None,
    cache_directory: str | Path | None = None,
) -> StudyResult:
    """Compare each `mask` with a segmentation of the image. The headline, `error_rate`, counts an IoU under 0.8.

    `segmenter` (`segment(image)`, a bool mask) segments all images; by default SUFS segments sensor prints, and
    ridgelab's own network latents. `small_masks` is a data set for the stress case, reported apart from the headline.
    """
    options = validate_values(StudyOptions, locals())
    segmenter_name = "" if segmenter is None else ComponentHandle(SEGMENTERS, segmenter, device).name
    segmentation = hallucination.Segmentation(options.cache_directory, device, segmenter)
    with options.use_scheduler():
        data, other_data = (
            load_study_data(dataset, options.root_directory),
            _load_other_data(options, small_masks=small_masks),
        )
        stress_rows = other_data["small_masks"].rows if other_data else data.rows[:0]
        all_overlaps = hallucination.measure_overlaps(data.rows, segmentation)
        overlaps = select_headline_rows(all_overlaps, data.rows)
        stress = select_headline_rows(hallucination.measure_overlaps(stress_rows, segmentation), stress_rows)

    areas, unit = ["faded", "invented"], "% of the union"
    styles_table = Table("styles", estimate_means(overlaps, hallucination.MEASURES, BY_STYLE), series=areas, unit=unit)
    stress_sensors = hallucination.tabulate_sensors(stress).drop(columns="paper_error_rate")
    parts = [
        *_describe_data(
            data, hallucination.list_notes(data.rows, all_overlaps, stress, segmenter_name), *other_data.values()
        ),
        Table("impressions", all_overlaps),
        Table(
            "sensors",
            hallucination.tabulate_sensors(overlaps),
            f"By sensor style; invented and faded area in {unit}. {paper.CAVEAT}",
            ["error_rate"],
        ),
        Table("paper", paper.HALLUCINATION.reset_index(), "The paper's own sensor styles."),
        styles_table,
        Plot("styles", styles_table.create_figure, "Invented and faded area."),
        Plot(
            "overlays",
            lambda: plot_overlays(hallucination.load_worst_examples(overlaps, data.rows, segmentation)),
            "The latents and the sensor prints with the lowest IoU.",
        ),
        Table("small_masks", stress_sensors, "Small masks, by style.", ["error_rate"]),
        Plot("iou_by_area", partial(plot_iou_by_area, overlaps, stress), "IoU against the size of the mask."),
        Plot(
            "small_masks",
            lambda: plot_overlays(hallucination.load_worst_examples(stress, stress_rows, segmentation)),
            "The small-mask prints with the lowest IoU.",
        ),
    ]
    figures = hallucination.summarize_overlaps(overlaps, stress)
    figures |= {"segmenter": segmenter_name} if segmenter_name else {}
    return create_result("global_hallucination", data, options, figures, parts, other_data=other_data)


def _load_other_data(options: StudyOptions, **sources: DatasetSources | None) -> dict[str, StudyData]:
    return {
        name: load_study_data(source, options.root_directory) for name, source in sources.items() if source is not None
    }


def _describe_data(data: StudyData, notes: list[str], *other_data: StudyData) -> list[Part]:
    data_notes = [note for sources in (data, *other_data) for note in sources.notes]
    return [
        Table("dataset", summarize_rows(data.rows), "The data."),
        Notes(data_notes + describe_headline_rows(data.rows) + notes),
    ]
