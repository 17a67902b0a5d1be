"""The steps of labelling, in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import NO_FAULT, LabelledRow
from dubjudge.judges.omni.prompt import Hints
from dubjudge.training.labelling.balance import balanced
from dubjudge.training.labelling.construction import constructed_row
from dubjudge.training.labelling.faults import FaultOrder, make_fault_rows
from dubjudge.training.labelling.journal import Journal
from dubjudge.training.labelling.rationale import taught_row
from dubjudge.training.labelling.sources import Decode, Source, checked_sources
from dubjudge.training.labelling.splits import assign_splits
from dubjudge.training.labelling.tally import Tally
from dubjudge.training.labelling.teacher import Teacher, ask_teacher
from dubjudge.training.rows import TrainingRow

FAULTS_PER_APPROVED_DUB = 4

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], total: int, title: str) -> Iterator[Item]: ...


@dataclass(frozen=True)
class Labelling:
    """`measurer` is the judge whose verdicts are stored as hints, if any are wanted."""

    folder: Path
    teacher: Teacher
    measurer: Teacher | None
    decode: Decode
    profile: str
    fault_count: int | None
    kinds: Sequence[str]
    tie_share: float
    seed: int
    progress: Progress
    warn: Callable[[str], None]


def label_rows(
    rows: Sequence[LabelledRow | RowError], run: Labelling
) -> tuple[list[TrainingRow], Tally]:
    tally = Tally(run.warn)
    checked = run.progress(checked_sources(rows, run.decode, tally), len(rows), "Rows to check")
    sources = assign_splits(list(filter(None, checked)), run.seed, tally)
    if not sources:
        return [], tally
    if unstated := sum(_is_credited_by_default(source) for source in sources):
        run.warn(f"Rows whose labels have no 'label_source', taken to be listeners': {unstated}.")
    approved = [source for source in sources if source.labelled.row.b is None]
    if run.fault_count and not approved:
        raise InputError("--faults needs approved dubs, which are the rows that have no 'b'.")

    run.folder.mkdir(parents=True, exist_ok=True)
    journal = Journal(run.folder)
    # The teacher is first, since it is the likelier to refuse to start.
    made = list(_pair_rows([s for s in sources if s.labelled.row.b], run, journal, tally))
    count = FAULTS_PER_APPROVED_DUB * len(approved) if run.fault_count is None else run.fault_count
    if count:
        order = FaultOrder(count, run.kinds, run.tie_share, run.seed, run.profile)
        faults = make_fault_rows(approved, order, run.folder, journal, tally)
        made += filter(None, run.progress(faults, count, "Rows to make from approved dubs"))
    elif approved:
        tally.dropped["an approved dub, of which no faults were asked"] += len(approved)
    kept = balanced(made, run.tie_share, run.seed, tally)
    if run.measurer and kept:
        kept = list(_with_hints(kept, run.measurer, run, journal, tally))
    return kept, tally


def _is_credited_by_default(source: Source) -> bool:
    labelled = source.labelled
    return source.label_source == "listeners" and not (labelled.label_source or labelled.votes)


def _pair_rows(
    pairs: Sequence[Source], run: Labelling, journal: Journal, tally: Tally
) -> Iterator[TrainingRow]:
    to_ask = []
    for source in pairs:
        labelled, split = source.labelled, source.split or "train"
        is_constructed = source.label_source == "construction"
        if is_constructed and (labelled.labels or labelled.fault == NO_FAULT):
            row = constructed_row(labelled, split, run.profile)
            if row.answer is None:
                tally.unanswered["its construction does not settle the overall winner"] += 1
            yield row
        elif labelled.votes and not labelled.labels:
            tally.dropped["the listeners had no majority"] += 1
        elif source.label_source != "model" and not labelled.labels:
            tally.dropped["it lists faults but names no winner"] += 1
        else:
            to_ask.append((labelled, split))
    if not to_ask:
        return
    results = ask_teacher([each.row for each, _ in to_ask], run.teacher, run.decode, journal)
    shown = run.progress(results, len(to_ask), "Pairs for the teacher")
    for result, (labelled, split) in zip(shown, to_ask, strict=True):
        if isinstance(result, RowError):
            tally.add_error(labelled.row.id, result.error, outcome="was not judged")
        judged = None if isinstance(result, RowError) else result
        if taught := taught_row(labelled, judged, split, run.profile, tally):
            yield taught


def _with_hints(
    rows: Sequence[TrainingRow], measurer: Teacher, run: Labelling, journal: Journal, tally: Tally
) -> Iterator[TrainingRow]:
    results = ask_teacher([each.row for each in rows], measurer, run.decode, journal)
    shown = run.progress(results, len(rows), "Rows to measure for hints")
    for result, row in zip(shown, rows, strict=True):
        if isinstance(result, RowError):
            tally.add_error(row.row.id, result.error)
        else:
            yield replace(row, hints=Hints.of(result.verdict))
