"""A judge's figures on a labelled set, of dubs or under a rubric, with what they rest on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.verdict import RowError
from dubjudge.evaluation import dub_measures, results, rubric_measures
from dubjudge.evaluation.figures import Benchmark, JudgeRun, Measures, RubricBenchmark, RubricPart
from dubjudge.evaluation.metrics import RESAMPLES
from dubjudge.evaluation.results import JudgedRow, RatedRow
from dubjudge.formats.labelled import LabelledRow
from dubjudge.formats.published.labels import LabelledRating
from dubjudge.formats.published.reading import LabelledSet
from dubjudge.judges.rubrics.rubric import Rubric

_Row = TypeVar("_Row")


def benchmark(
    manifest: Path,
    rows: Sequence[LabelledRow | RowError],
    judged: Sequence[JudgedRow],
    *,
    against: Sequence[JudgedRow] | None = None,
    by_language: bool = False,
    seed: int = 0,
) -> Benchmark:
    """`judged` are the labelled ones among `rows`; `against` is a second judge's, in that order."""

    def measure(positions: Sequence[int]) -> Measures:
        others = None if against is None else [against[each] for each in positions]
        return dub_measures.measure([judged[each] for each in positions], seed, others)

    positions = range(len(judged))
    languages = _by_language(positions, lambda each: judged[each].labelled.row.target_language)
    return Benchmark(
        **_provenance(manifest, rows, [_label_source(each.labelled) for each in judged], seed),
        judge=_judge_run(judged),
        against=None if against is None else _judge_run(against),
        measures=measure(positions),
        by_language={name: measure(each) for name, each in languages} if by_language else None,
    )


def benchmark_rubric(
    source: LabelledSet,
    rubric: Rubric,
    rows: Sequence[LabelledRating | RowError],
    rated: Sequence[RatedRow],
    *,
    by_language: bool = False,
    seed: int = 0,
) -> RubricBenchmark:
    """`rated` are the labelled ones among `rows`. Those that cannot be pooled are kept apart."""
    parts = defaultdict(list)
    for row in rated:
        # Who won means the same in every listening test, and a score does not.
        corpus, scale = (None, None) if row.labels.winner else (row.labels.corpus, row.labels.scale)
        parts[corpus or "", scale or "", row.labels.split or ""].append(row)

    def part(corpus: str, scale: str, split: str) -> RubricPart:
        own, languages = parts[corpus, scale, split], None
        if by_language or source.format.is_by_language:
            languages = {
                name: rubric_measures.measure(each, rubric, seed)
                for name, each in _by_language(own, lambda row: row.labels.language)
            }
        return RubricPart(
            corpus=corpus or None,
            scale=scale or None,
            split=split or None,
            measures=rubric_measures.measure(own, rubric, seed),
            by_language=languages,
        )

    return RubricBenchmark(
        **_provenance(
            source.path, rows, [row.labels.source or results.NOT_STATED for row in rated], seed
        ),
        rubric=rubric.name,
        format=source.format.name,
        judge=_judge_run(rated),
        parts=tuple(part(*key) for key in sorted(parts)),
    )


def _provenance(
    manifest: Path, rows: Sequence[object], label_sources: Sequence[str], seed: int
) -> dict[str, Any]:
    """The fields that both sorts of benchmark have. Each labelled row has one label source."""
    unreadable = tuple(row for row in rows if isinstance(row, RowError))
    return {
        "manifest": printable(manifest),
        "label_sources": dict(Counter(label_sources).most_common()),
        "unlabelled_rows": len(rows) - len(label_sources) - len(unreadable),
        "unreadable_rows": unreadable,
        "seed": seed,
        "resamples": RESAMPLES,
    }


def _label_source(labelled: LabelledRow) -> str:
    return labelled.label_source or (
        f"votes, source {results.NOT_STATED}" if labelled.votes else results.NOT_STATED
    )


def _judge_run(rows: Iterable[JudgedRow | RatedRow]) -> JudgeRun:
    signatures, errors = set(), []
    for row in rows:
        if isinstance(row.result, RowError):
            errors.append(row.result)
            continue
        signatures.add(row.result.signature)
        if isinstance(row, JudgedRow) and isinstance(failed := row.swapped, RowError):
            errors.append(RowError(id=failed.id, error=f"With A and B swapped: {failed.error}"))
    return JudgeRun(signatures=tuple(sorted(signatures)), errors=tuple(errors))


def _by_language(
    rows: Iterable[_Row], language_of: Callable[[_Row], str | None]
) -> list[tuple[str, list[_Row]]]:
    languages = defaultdict(list)
    for row in rows:
        language = language_of(row)
        with suppress(InputError):  # an unknown language is already its row's error
            language = language and resolve_language(language)
        languages[language or results.NOT_STATED].append(row)
    return sorted(languages.items())
