"""A judge's figures on a labelled set, with what they rest on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.figures import Benchmark, JudgeRun, Measures
from dubjudge.evaluation.measures import measure
from dubjudge.evaluation.outcome import Outcome
from dubjudge.evaluation.resampling import RESAMPLES
from dubjudge.formats.labelled import LabelledRow

NOT_STATED = "not stated"


def benchmark(
    manifest: Path,
    rows: Sequence[LabelledRow | RowError],
    outcomes: Sequence[Outcome],
    *,
    against: Sequence[Outcome] | None,
    by_language: bool,
    seed: int,
) -> Benchmark:
    """`outcomes` and `against` are of the labelled ones among `rows`, in one order."""
    unreadable = tuple(row for row in rows if isinstance(row, RowError))
    sources = Counter(_label_source(outcome.labelled) for outcome in outcomes)
    return Benchmark(
        manifest=printable(manifest),
        label_sources=dict(sources.most_common()),
        unlabelled_rows=len(rows) - len(outcomes) - len(unreadable),
        unreadable_rows=unreadable,
        judge=_run(outcomes),
        against=None if against is None else _run(against),
        seed=seed,
        resamples=RESAMPLES,
        measures=measure(outcomes, seed, against),
        by_language=_by_language(outcomes, against, seed) if by_language else None,
    )


def _label_source(labelled: LabelledRow) -> str:
    return labelled.label_source or (
        f"votes, source {NOT_STATED}" if labelled.votes else NOT_STATED
    )


def _run(outcomes: Sequence[Outcome]) -> JudgeRun:
    signatures, errors = set(), []
    for outcome in outcomes:
        if isinstance(outcome.result, RowError):
            errors.append(outcome.result)
            continue
        signatures.add(outcome.result.signature)
        if isinstance(failed := outcome.swapped, RowError):
            errors.append(RowError(id=failed.id, error=f"With A and B swapped: {failed.error}"))
    return JudgeRun(signatures=tuple(sorted(signatures)), errors=tuple(errors))


def _by_language(
    outcomes: Sequence[Outcome], against: Sequence[Outcome] | None, seed: int
) -> dict[str, Measures]:
    places = defaultdict(list)
    for place, outcome in enumerate(outcomes):
        places[language_label(outcome.labelled.row.target_language)].append(place)
    return {
        language: measure(
            [outcomes[place] for place in chosen],
            seed,
            None if against is None else [against[place] for place in chosen],
        )
        for language, chosen in sorted(places.items())
    }


def language_label(written: str | None) -> str:
    # An unknown language is already its row's error.
    with suppress(InputError):
        return resolve_language(written) if written else NOT_STATED
    return str(written)
