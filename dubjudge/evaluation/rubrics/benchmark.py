"""A judge's figures under a rubric, kept apart wherever pooling would mislead."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dubjudge.core.files import printable
from dubjudge.core.ratings import OVERALL
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.benchmark import NOT_STATED, language_label
from dubjudge.evaluation.figures import JudgeRun
from dubjudge.evaluation.resampling import RESAMPLES, GroupedCounts
from dubjudge.evaluation.rubrics import counts
from dubjudge.evaluation.rubrics.correlations import correlate
from dubjudge.evaluation.rubrics.figures import Part, RubricBenchmark, RubricMeasures
from dubjudge.evaluation.rubrics.outcome import Outcome
from dubjudge.formats.published.labels import LabelledRating
from dubjudge.formats.published.reading import LabelledSet
from dubjudge.judges.rubrics.rubric import Rubric


def score_names(rubric: Rubric) -> list[str]:
    return list(dict.fromkeys([*rubric.dimensions, OVERALL]))


def benchmark_rubric(
    source: LabelledSet,
    rubric: Rubric,
    rows: Sequence[LabelledRating | RowError],
    outcomes: Sequence[Outcome],
    *,
    by_language: bool,
    seed: int,
) -> RubricBenchmark:
    """`outcomes` are of the labelled ones among `rows`."""
    parts = defaultdict(list)
    for outcome in outcomes:
        labels = outcome.labels
        # Who won means the same in every listening test, and a score does not.
        corpus, scale = (None, None) if labels.winner else (labels.corpus, labels.scale)
        parts[corpus or "", scale or "", labels.split or ""].append(outcome)
    is_by_language = by_language or source.format.is_by_language
    unreadable = tuple(row for row in rows if isinstance(row, RowError))
    results = [outcome.result for outcome in outcomes]
    sources = Counter(outcome.labels.source or NOT_STATED for outcome in outcomes)
    return RubricBenchmark(
        manifest=printable(source.path),
        rubric=rubric.name,
        format=source.format.name,
        label_sources=dict(sources.most_common()),
        unlabelled_rows=len(rows) - len(outcomes) - len(unreadable),
        unreadable_rows=unreadable,
        judge=JudgeRun(
            signatures=tuple(sorted({r.signature for r in results if not isinstance(r, RowError)})),
            errors=tuple(result for result in results if isinstance(result, RowError)),
        ),
        seed=seed,
        resamples=RESAMPLES,
        parts=tuple(
            Part(
                corpus=corpus or None,
                scale=scale or None,
                split=split or None,
                measures=measure(part, rubric, seed),
                by_language=_by_language(part, rubric, seed) if is_by_language else None,
            )
            for (corpus, scale, split), part in sorted(parts.items())
        ),
    )


def measure(outcomes: Sequence[Outcome], rubric: Rubric, seed: int) -> RubricMeasures:
    defect_names = {name for outcome in outcomes for name in outcome.labels.defects}
    grouped = GroupedCounts((each.group, counts.count(each, defect_names)) for each in outcomes)
    totals = grouped.bootstrap(seed)
    averaged = [
        name for name, each in rubric.dimensions.items() if each.averaged or name == OVERALL
    ]
    dimensions, mean = correlate(outcomes, score_names(rubric), averaged, seed)
    return RubricMeasures(
        rows=len(outcomes),
        groups=len(grouped.matrix),
        preferences=counts.preferences(totals),
        dimensions=dimensions,
        mean_correlation=mean,
        gates=counts.gates(totals),
        defects=counts.defects(totals),
    )


def _by_language(
    outcomes: Sequence[Outcome], rubric: Rubric, seed: int
) -> dict[str, RubricMeasures]:
    languages = defaultdict(list)
    for outcome in outcomes:
        languages[language_label(outcome.labels.language)].append(outcome)
    return {language: measure(each, rubric, seed) for language, each in sorted(languages.items())}
