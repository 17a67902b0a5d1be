"""A benchmark as tables that fit 80 columns."""

from collections.abc import Mapping, Sequence

from rich.console import Console

from dubjudge.core.verdict import RowError
from dubjudge.evaluation.dub_measures import ANSWERS
from dubjudge.evaluation.figures import (
    Agreement,
    Benchmark,
    Measures,
    Preferences,
    RubricBenchmark,
    RubricMeasures,
)
from dubjudge.evaluation.metrics import CONFIDENCE, MIN_SPAN_S
from dubjudge.evaluation.tables import (
    Cell,
    figure_list,
    heading,
    number_text,
    signature_text,
    table,
)
from dubjudge.formats.labelled import WINNERS
from dubjudge.report.facts import counted
from dubjudge.report.page import INDENT, Page

AnyBenchmark = Benchmark | RubricBenchmark

ERRORS_SHOWN = 5
TEXT_COLUMN = 11
# With fewer, the percentile interval is plainly too narrow.
_FEW_GROUPS = 10


def print_benchmark(console: Console, benchmark: AnyBenchmark) -> None:
    page = Page(console)
    page.line(("Benchmark of ", "bold"), benchmark.manifest)
    if isinstance(benchmark, Benchmark):
        _dub_benchmark(page, benchmark)
    else:
        _rubric_benchmark(page, benchmark)
    page.print()


def _dub_benchmark(page: Page, benchmark: Benchmark) -> None:
    measures = benchmark.measures
    size = f"{measures.rows} from {counted(measures.source_lines, 'source line')}"
    _rows_and_labels(page, benchmark, size)
    if "construction" in benchmark.label_sources:
        caveat = "Labels by construction are easier than listeners' verdicts on close pairs."
        page.line(caveat, indent=TEXT_COLUMN)
    for label, run in (("Judge", benchmark.judge), ("Against", benchmark.against)):
        if run:
            for signature in run.signatures or ["No row was judged."]:
                _entry(page, label, signature_text(signature))
            _errors(page, benchmark, "Errors", "in error, counted against this judge", run.errors)
    _brackets(page, benchmark, "source lines")
    for section in (_winners, _listeners, _confidence, _swap, _faults, _paired):
        section(page, measures)
    _languages(page, benchmark.by_language or {})


def _rubric_benchmark(page: Page, benchmark: RubricBenchmark) -> None:
    _entry(page, "Rubric", benchmark.rubric)
    size = f"{sum(benchmark.label_sources.values())}, in the {benchmark.format} format"
    _rows_and_labels(page, benchmark, size)
    run = benchmark.judge
    for signature in run.signatures or ["No row was rated."]:
        _entry(page, "Judge", signature_text(signature))
    _errors(page, benchmark, "Errors", "in error, counted as unknown or unscored", run.errors)
    _brackets(page, benchmark, "groups")
    for part in benchmark.parts:
        names = [name for name in (part.corpus, part.scale, part.split) if name]
        _rubric_measures(page, names, part.measures)
        for language, measures in (part.by_language or {}).items():
            _rubric_measures(page, [*names, f"language {language}"], measures)


def _entry(page: Page, label: str, text: str) -> None:
    page.entry((label, "dim"), text, column=TEXT_COLUMN)


def _rows_and_labels(page: Page, benchmark: AnyBenchmark, size: str) -> None:
    unlabelled, sources = benchmark.unlabelled_rows, benchmark.label_sources.items()
    _entry(
        page, "Rows", size + (f"; {unlabelled} more with no label, left out" if unlabelled else "")
    )
    _errors(page, benchmark, "Unread", "could not be read, and left out", benchmark.unreadable_rows)
    _entry(page, "Labels", "; ".join(f"{name} ({counted(n, 'row')})" for name, n in sources))


def _errors(
    page: Page, benchmark: AnyBenchmark, label: str, fate: str, rows: Sequence[RowError]
) -> None:
    has_more, is_of_dubs = len(rows) > ERRORS_SHOWN, isinstance(benchmark, Benchmark)
    if has_more and not is_of_dubs:
        fate += f". The first {ERRORS_SHOWN}; --json lists all"
    if rows:
        _entry(page, label, f"{counted(len(rows), 'row')} {fate}:")
    for row in rows[:ERRORS_SHOWN]:
        page.line(f"{row.id}: " if row.id else "", row.error, indent=TEXT_COLUMN)
    if has_more and is_of_dubs:
        page.line("--json lists them all.", indent=TEXT_COLUMN)


def _brackets(page: Page, benchmark: AnyBenchmark, resampled: str) -> None:
    _entry(
        page,
        "Brackets",
        f"{CONFIDENCE:.0%} intervals from {benchmark.resamples} resamples of the {resampled} "
        f"(seed {benchmark.seed}). A figure that never varied has none: mind its n.",
    )


def _agreements(measures: Measures) -> dict[str, Agreement]:
    return {**measures.dimensions, "all six": measures.all_dimensions, "overall": measures.overall}


def _winners(page: Page, measures: Measures) -> None:
    heading(page, "Overall accuracy")
    figure_list(
        page,
        {
            "Forced choice": measures.forced_choice_accuracy,
            "Tie or unknown is wrong": measures.overall.winner_accuracy,
        },
    )
    heading(page, "Dimensions")
    agreements = _agreements(measures)
    table(
        page,
        ["", "n", "macro-F1", "winners right", "ties right"],
        [
            [name, each.accuracy.n, each.macro_f1, each.winner_accuracy, each.tie_accuracy]
            for name, each in agreements.items()
        ],
    )
    labelled = {name: each for name, each in agreements.items() if each.accuracy.n}
    if not labelled:
        return
    page.blank()
    table(
        page,
        ["", "accuracy", "judge's ties", "labels' ties"],
        [[n, e.accuracy, e.judge_tie_rate, e.label_tie_rate] for n, e in labelled.items()],
    )
    heading(page, "Confusion")
    page.line(f"Each cell counts the judge's answers: {' / '.join(ANSWERS)}.", indent=INDENT)
    table(
        page,
        ["", *(f"labelled {label}" for label in WINNERS)],
        [
            [name, *(" / ".join(map(str, row.values())) for row in each.confusion.values())]
            for name, each in labelled.items()
        ],
    )


def _listeners(page: Page, measures: Measures) -> None:
    rows: list[list[Cell]] = [
        [name, panel.alpha.n, panel.accuracy, panel.macro_f1, panel.alpha]
        for name, each in _agreements(measures).items()
        if (panel := each.listeners)
    ]
    if rows:
        heading(page, "The listeners' own agreement: the ceiling")
        page.line("Each against the others' majority, and Krippendorff's alpha.", indent=INDENT)
        table(page, ["", "n", "accuracy", "macro-F1", "alpha"], rows)


def _confidence(page: Page, measures: Measures) -> None:
    scopes = {"overall": measures.overall_confidence, "dimensions": measures.dimension_confidence}
    heading(page, "Calibration")
    figure_list(page, {f"Error, {name}": each.calibration_error for name, each in scopes.items()})
    bins: list[list[Cell]] = [
        [name, f"{b.low:.1f} to {b.high:.1f}", b.accuracy.n, f"{b.confidence:.2f}", b.accuracy]
        for name, each in scopes.items()
        for b in each.reliability
    ]
    if bins:
        page.blank()
        table(page, ["", "confidence", "n", "mean", "right"], bins)
    heading(page, "Accuracy against coverage")
    table(
        page,
        ["", "confidence", "n", "coverage", "accuracy"],
        [
            [name, f"{p.min_confidence:.2f} or more", p.accuracy.n, p.coverage, p.accuracy]
            for name, each in scopes.items()
            for p in each.coverage
        ],
    )


def _swap(page: Page, measures: Measures) -> None:
    heading(page, "With A and B swapped")
    if (swap := measures.swap) is None:
        page.line("Not measured: it takes a running judge and rows of two dubs.", indent=INDENT)
        return
    figure_list(
        page,
        {
            "Overall winner mirrored": swap.overall,
            "Dimensions mirrored": swap.dimensions,
            "Mean shift of p_a": swap.p_a_shift,
        },
    )


def _faults(page: Page, measures: Measures) -> None:
    heading(page, "Faults")
    planted = {kind: each for kind, each in measures.faults.items() if each.recall.n}
    if planted:
        planted["all planted"] = measures.all_faults
    table(
        page,
        ["", "n", "precision", "recall", "span IoU"],
        [[kind, e.recall.n, e.precision, e.recall, e.span_iou] for kind, e in planted.items()],
    )
    if planted:
        page.line(
            "Precision is a lower bound: any other kind named in a faulty dub counts as wrong, "
            "once if the clean dub shares it. A missed span has an IoU of 0; spans are widened "
            f"to {MIN_SPAN_S} s; whole-take faults have none.",
            indent=INDENT,
        )
    clean = measures.clean
    heading(page, "Statuses and false alarms")
    figure_list(
        page,
        {
            "Faulty dubs caught": measures.all_faults.caught,
            "Clean dubs passed": clean.passed,
            "Clean dubs failed": clean.failed,
            "False alarms per minute": clean.false_alarms_per_minute,
            "Major or critical ones": clean.serious_false_alarms_per_minute,
        },
    )
    if clean.speech_s:
        page.line(f"In {clean.speech_s / 60:.1f} minutes of clean speech.", indent=INDENT)
    alarms = sorted(measures.faults.items(), key=lambda item: -item[1].false_alarms)
    if kinds := [f"{kind} {each.false_alarms}" for kind, each in alarms if each.false_alarms]:
        page.line(f"Findings in clean dubs: {', '.join(kinds)}.", indent=INDENT)


def _paired(page: Page, measures: Measures) -> None:
    if measures.paired is None:
        return
    heading(page, "Paired test: this judge minus the other")
    table(
        page,
        ["", "n", "this", "other", "difference", "p"],
        [
            [
                name.replace("_", " "),
                each.difference.n,
                number_text(each.judge.value),
                number_text(each.against.value),
                each.difference,
                number_text(each.p_value, places=4),
            ]
            for name, each in measures.paired.items()
        ],
    )


def _languages(page: Page, languages: Mapping[str, Measures]) -> None:
    for language, measures in languages.items():
        heading(page, f"Target language {language}: {counted(measures.rows, 'row')}")
        figure_list(
            page,
            {
                "Forced choice": measures.forced_choice_accuracy,
                "Dimensions' macro-F1": measures.all_dimensions.macro_f1,
                "Calibration error, overall": measures.overall_confidence.calibration_error,
                "Faults' recall": measures.all_faults.recall,
                "Faulty dubs caught": measures.all_faults.caught,
                "Clean dubs passed": measures.clean.passed,
                "False alarms per minute": measures.clean.false_alarms_per_minute,
            },
        )


def _rubric_measures(page: Page, names: Sequence[str], measures: RubricMeasures) -> None:
    size = f"{counted(measures.rows, 'row')} in {counted(measures.groups, 'group')}"
    heading(page, f"{', '.join(names) or 'All'}: {size}")
    if measures.preferences:
        _preferences(page, measures.preferences)
    correlations = list(measures.dimensions.items())
    correlations += [("mean", measures.mean_correlation)] if measures.mean_correlation else []
    _table_if_any(
        page,
        ["", "n", "Pearson", "Spearman", "unscored"],
        [[name, c.pearson.n, c.pearson, c.spearman, c.unscored] for name, c in correlations],
    )
    _table_if_any(
        page,
        ["gate", "n", "accuracy", "rejections caught"],
        [[n, g.accuracy.n, g.accuracy, g.rejections_caught] for n, g in measures.gates.items()],
    )
    _table_if_any(
        page,
        ["defect", "present", "F1", "timed", "span IoU"],
        [[n, d.recall.n, d.f1, d.span_iou.n, d.span_iou] for n, d in measures.defects.items()],
    )
    if measures.defects:
        note = f"A missed defect has an IoU of 0; spans are widened to {MIN_SPAN_S} s."
        page.line((note, "dim"), indent=INDENT)
    if measures.groups < _FEW_GROUPS:
        page.line(("With so few groups, intervals are too narrow.", "dim"), indent=INDENT)


def _table_if_any(page: Page, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    if rows:
        page.blank()
        table(page, header, rows)


def _preferences(page: Page, figures: Preferences) -> None:
    shown = {"Accuracy": figures.accuracy, "Forced choice": figures.forced_choice_accuracy}
    if len(figures.by_subset) > 1:
        shown["Macro, by subset"] = figures.macro_accuracy
        shown |= {f"In {name}": each for name, each in figures.by_subset.items()}
    if figures.tie_accuracy.n:
        shown["Labelled ties, called ties"] = figures.tie_accuracy
    page.blank()
    figure_list(page, shown)
    page.line(
        f"Of {counted(figures.accuracy.n, 'pair')} with a winner, the judge called "
        f"{figures.answered_tie} a tie and {figures.answered_unknown} unknown. Accuracy counts "
        "those as wrong.",
        indent=INDENT,
    )
