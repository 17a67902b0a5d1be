"""Rows that a judge labels. It is never asked about the same pair twice."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from dubjudge.core.findings import SEVERITIES
from dubjudge.core.kinds import ARTIFACT_KINDS
from dubjudge.core.verdict import RowError, Verdict
from dubjudge.formats.labelled import LabelledRow, LabelledSpan
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.omni.grammar import MAX_SPANS, CheckAnswer, CompareAnswer
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.omni.prompt import observations_on
from dubjudge.judges.omni.prose import OTHER, UNHEARD_MARK, Editor, as_measured
from dubjudge.judges.omni.voting import ORDERS_DISAGREE
from dubjudge.runner.jobs import Prepared, run_rows
from dubjudge.training.checks import OFFERED_KINDS, written_fault
from dubjudge.training.labelling.faults import written_span
from dubjudge.training.labelling.run import Journal, Labelling
from dubjudge.training.rows import Split, TrainingRow

Teacher = AcousticJudge | OmniJudge
# The judge adds this for the user. A model that wrote it would be claiming what it cannot know.
_DISPUTE_NOTE = re.compile(r" ?Listen to both: the model and the measurements disagree \(.*\)\.$")


def ask_teacher(
    rows: Sequence[ManifestRow], teacher: Teacher, run: Labelling, journal: Journal
) -> Iterator[list[Verdict] | RowError]:
    """For each row in order, its verdict and then the verdict with the dubs swapped.

    The omni judge gives only the first, which already holds both orders.
    """
    new_keys: dict[str, str] = {}

    def prepare(row: ManifestRow) -> Prepared[list[Verdict]]:
        job = run.decode(row)
        line, (a, b) = job.line, job.dubs
        key = journal.key(
            teacher.signature(line),
            repr(line.profile),
            [line.source_language, line.target_language],
            [(take.clip.digest, take.text) for take in (line.reference, a, b)],
        )
        with suppress(ValidationError, TypeError):
            if stored := [Verdict.model_validate(each) for each in journal.get(key)]:
                return Prepared(lambda: stored)
        new_keys[row.id] = key
        if not isinstance(teacher, OmniJudge):
            return Prepared(lambda: [teacher.compare(line, a, b), teacher.compare(line, b, a)])
        finish = teacher.prepare(line, job.dubs)
        audio_s = sum(clip.duration_s for clip in job.clips)
        return Prepared(lambda: [Verdict.model_validate(finish())], audio_s)

    concurrency = teacher.concurrency if isinstance(teacher, OmniJudge) else 0
    # Results first, so that the interruption which ends them is not lost after the last row.
    for result, row in zip(run_rows(rows, prepare, concurrency), rows, strict=True):
        if row.id in new_keys and not isinstance(result, RowError):
            journal.put(new_keys[row.id], [each.model_dump(mode="json") for each in result])
        yield result


def taught_row(
    labelled: LabelledRow, judged: Sequence[Verdict], split: Split, run: Labelling
) -> TrainingRow | None:
    """With the teacher's verdict as the answer to imitate, if it deserves to be one.

    Listeners' labels are kept whatever the teacher says, and even if `judged` is empty.
    """
    if labelled.labels:
        row = TrainingRow(
            **vars(replace(labelled, label_source="listeners")), split=split, profile=run.profile
        )
        if not judged:
            run.omitted.unanswered["the teacher could not judge it"] += 1
            return row
        if flaw := _flaw(*judged) or _disagreement(judged[0], labelled):
            run.omitted.unanswered[flaw] += 1
            return row
        return replace(row, teacher=judged[0].signature, answer=_answer_of(judged[0]))
    if not judged:
        return None
    if flaw := _flaw(*judged):
        run.omitted.dropped[flaw] += 1
        return None
    verdict = judged[0]
    return TrainingRow(
        row=labelled.row,
        labels={name: won for name, won in _winners(verdict).items() if won != "unknown"},
        spans=tuple(span for span, _ in _defects(verdict)),
        group=labelled.group,
        split=split,
        profile=run.profile,
        label_source="model",
        teacher=verdict.signature,
        answer=_answer_of(verdict),
        checks={side: _check_of(verdict, side) for side in "ab"},
    )


def _check_of(verdict: Verdict, side: str) -> CheckAnswer:
    """What the verdict says of one dub on its own merits."""
    dub = getattr(verdict.candidates, side)
    found = [finding for finding in dub.findings if finding.kind in OFFERED_KINDS]
    is_unheard = any(finding.kind == "unassessed" for finding in dub.findings)
    dimensions = {}
    for name, observation in observations_on(verdict, side):
        grave = {f.kind for f in dub.findings if f.dimension == name and f.severity != "minor"}
        is_unknown = is_unheard or grave or getattr(dub.scores, name) is None
        rating = "unknown" if is_unknown else "good"
        sentence = _written(observation)
        dimensions[name] = {
            "observation": "" if re.search(r"\[[AB]\]", sentence) else sentence,
            "rating": "flawed" if grave.intersection(OFFERED_KINDS) else rating,
        }
    faults = [
        written_fault(LabelledSpan(side, f.kind, f.start_s, f.end_s), f.severity == "minor")
        for f in found[:MAX_SPANS]
    ]
    anchor = {name: _written(sentence) for name, sentence in verdict.anchor}
    return CheckAnswer.model_validate(
        {"anchor": anchor, "dimensions": dimensions, "faults": faults}
    )


def _answer_of(verdict: Verdict) -> CompareAnswer:
    dimensions: dict[str, dict[str, Any]] = {}
    for name, each in verdict.dimensions.items():
        dimensions[name] = {"a": _written(each.a), "b": _written(each.b), "winner": each.winner}
        if each.tie_note is not None:
            dimensions[name]["tie_note"] = _written(each.tie_note)
    worst = _defects(verdict)[:MAX_SPANS]
    dimensions["artifacts"]["spans"] = [written_span(span, is_minor) for span, is_minor in worst]
    rationale = _written(_DISPUTE_NOTE.sub("", verdict.overall.rationale))
    return CompareAnswer.model_validate(
        {
            "anchor": {name: _written(sentence) for name, sentence in verdict.anchor},
            "dimensions": dimensions,
            "overall": {"rationale": rationale, "winner": verdict.overall.winner},
        }
    )


def _flaw(verdict: Verdict, swapped: Verdict | None = None) -> str | None:
    notes = [verdict.overall.rationale, *(v.tie_note or "" for _, v in verdict.dimensions.items())]
    mirror = {name: OTHER.get(winner, winner) for name, winner in _winners(verdict).items()}
    if any(note.startswith(ORDERS_DISAGREE) for note in notes) or (
        swapped and _winners(swapped) != mirror
    ):
        return "the teacher's choice changed when the dubs were swapped"
    if verdict.overall.winner == "unknown":
        return "the teacher could judge nothing"
    if UNHEARD_MARK in verdict.model_dump_json(exclude={"candidates"}):
        return "the teacher quoted words that are in no transcript or script"
    return None


def _disagreement(verdict: Verdict, labelled: LabelledRow) -> str | None:
    winners = _winners(verdict)
    if any(winners[name] != label for name, label in labelled.labels.items()):
        return "the teacher disagreed with the listeners"
    heard = {(s.candidate, s.kind) for s in labelled.spans or () if s.kind in ARTIFACT_KINDS}
    found = {(span.candidate, span.kind) for span, _ in _defects(verdict)}
    if labelled.spans is not None and found != heard:
        return "the teacher named other defects than the listeners did"
    return None


def _winners(verdict: Verdict) -> dict[str, str]:
    winners: dict[str, str] = {name: each.winner for name, each in verdict.dimensions.items()}
    return winners | {"overall": verdict.overall.winner}


def _defects(verdict: Verdict) -> list[tuple[LabelledSpan, bool]]:
    """Of both dubs, worst first, each with whether it is minor."""
    found = [(side, f) for side, dub in verdict.candidates for f in dub.findings]
    found.sort(key=lambda pair: (-SEVERITIES.index(pair[1].severity), pair[1].start_s))
    return [
        (LabelledSpan(side, f.kind, f.start_s, f.end_s), f.severity == "minor")
        for side, f in found
        if f.kind in ARTIFACT_KINDS
    ]


def _written(sentence: str) -> str:
    """With the dubs named [A] and [B], as the prompt asks."""
    sentence = sentence.removeprefix(as_measured(""))
    # The editor tells a dub's name from an article, and changes only names in a swap.
    editor = Editor([sentence])
    plain, swapped = (editor.clean(sentence, is_swapped=flag) or "" for flag in (False, True))
    return "".join(a if a == b else f"[{a}]" for a, b in zip(plain, swapped, strict=True))
