"""A rubric's benchmark as tables that fit 80 columns."""

from collections.abc import Sequence

from rich.console import Console

from dubjudge.core.verdict import RowError
from dubjudge.evaluation.metrics import MIN_SPAN_S
from dubjudge.evaluation.resampling import CONFIDENCE
from dubjudge.evaluation.rubrics.figures import Preferences, RubricBenchmark, RubricMeasures
from dubjudge.evaluation.tables import Cell, counted, figure_list, heading, table
from dubjudge.evaluation.terminal import ERRORS_SHOWN, TEXT_COLUMN
from dubjudge.report.page import INDENT, Page

# With fewer, the percentile interval is plainly too narrow.
_FEW_GROUPS = 10


def print_rubric_benchmark(console: Console, benchmark: RubricBenchmark) -> None:
    page = Page(console)
    _provenance(page, benchmark)
    for part in benchmark.parts:
        names = [name for name in (part.corpus, part.scale, part.split) if name]
        _measures(page, names, part.measures)
        for language, measures in (part.by_language or {}).items():
            _measures(page, [*names, f"language {language}"], measures)
    page.print()


def _provenance(page: Page, benchmark: RubricBenchmark) -> None:
    page.line(("Benchmark of ", "bold"), benchmark.manifest)
    sources = benchmark.label_sources
    rows = f"{sum(sources.values())}, in the {benchmark.format} format"
    if benchmark.unlabelled_rows:
        rows += f"; {benchmark.unlabelled_rows} more with no label, left out"
    _entry(page, "Rubric", benchmark.rubric)
    _entry(page, "Rows", rows)
    _errors(page, "Unread", "could not be read, and left out", benchmark.unreadable_rows)
    _entry(page, "Labels", "; ".join(f"{n} ({counted(c, 'row')})" for n, c in sources.items()))
    for signature in benchmark.judge.signatures or ["No row was rated."]:
        _entry(page, "Judge", signature.replace("|", " | ").replace(",", ", "))
    _errors(page, "Errors", "in error, counted as unknown or unscored", benchmark.judge.errors)
    _entry(
        page,
        "Brackets",
        f"{CONFIDENCE:.0%} intervals from {benchmark.resamples} resamples of the groups "
        f"(seed {benchmark.seed}). A figure that never varied has none: mind its n.",
    )


def _entry(page: Page, label: str, text: str) -> None:
    page.entry((label, "dim"), text, column=TEXT_COLUMN)


def _errors(page: Page, label: str, fate: str, rows: Sequence[RowError]) -> None:
    if rows:
        shown = f". The first {ERRORS_SHOWN}; --json lists all" if rows[ERRORS_SHOWN:] else ""
        _entry(page, label, f"{counted(len(rows), 'row')} {fate}{shown}:")
    for row in rows[:ERRORS_SHOWN]:
        page.line(": ".join(filter(None, (row.id, row.error))), indent=TEXT_COLUMN)


def _measures(page: Page, names: Sequence[str], measures: RubricMeasures) -> None:
    size = f"{counted(measures.rows, 'row')} in {counted(measures.groups, 'group')}"
    heading(page, f"{', '.join(names) or 'All'}: {size}")
    if measures.preferences:
        _preferences(page, measures.preferences)
    correlations = list(measures.dimensions.items())
    correlations += [("mean", measures.mean_correlation)] if measures.mean_correlation else []
    _table(
        page,
        ["", "n", "Pearson", "Spearman", "unscored"],
        [[name, c.pearson.n, c.pearson, c.spearman, c.unscored] for name, c in correlations],
    )
    _table(
        page,
        ["gate", "n", "accuracy", "rejections caught"],
        [[n, g.accuracy.n, g.accuracy, g.rejections_caught] for n, g in measures.gates.items()],
    )
    _table(
        page,
        ["defect", "present", "F1", "timed", "span IoU"],
        [[n, d.recall.n, d.f1, d.span_iou.n, d.span_iou] for n, d in measures.defects.items()],
    )
    if measures.defects:
        note = f"A missed defect has an IoU of 0; spans are widened to {MIN_SPAN_S} s."
        page.line((note, "dim"), indent=INDENT)
    if measures.groups < _FEW_GROUPS:
        page.line(("With so few groups, intervals are too narrow.", "dim"), indent=INDENT)


def _table(page: Page, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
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
