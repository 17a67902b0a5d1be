"""A teacher's verdict as the answer that a student should write, if it deserves to be one."""

import re
from dataclasses import replace
from typing import Any

from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.kinds import (
    ARTIFACT_KINDS,
)
from dubjudge.core.verdict import Verdict
from dubjudge.formats.labelled import LabelledRow, LabelledSpan
from dubjudge.judges.omni.ballots import reconcile
from dubjudge.judges.omni.grammar import MAX_SPANS, CompareAnswer
from dubjudge.judges.omni.prose import OTHER, UNHEARD_MARK, Editor, as_measured
from dubjudge.training.labelling.construction import written_time
from dubjudge.training.labelling.tally import Tally
from dubjudge.training.labelling.teacher import Judged
from dubjudge.training.rows import Split, TrainingRow

# How the omni judge begins a note when its two orders gave different winners.
_ORDERS_DISAGREE = reconcile({"A", "B"})[1].partition(":")[0]
# The judge adds this for the user. A model that wrote it would be claiming what it cannot know.
_DISPUTE_NOTE = re.compile(r" ?Listen to both: the model and the measurements disagree \(.*\)\.$")


def taught_row(
    labelled: LabelledRow, judged: Judged | None, split: Split, profile: str, tally: Tally
) -> TrainingRow | None:
    """Listeners' labels are kept whatever the teacher says, and even if it said nothing."""
    if labelled.labels:
        row = TrainingRow(
            **vars(replace(labelled, label_source="listeners")), split=split, profile=profile
        )
        if judged is None:
            tally.unanswered["the teacher could not judge it"] += 1
            return row
        if flaw := _flaw(judged) or _disagreement(judged.verdict, labelled):
            tally.unanswered[flaw] += 1
            return row
        return replace(row, teacher=judged.verdict.signature, answer=answer_of(judged.verdict))
    if judged is None:
        return None
    if flaw := _flaw(judged):
        tally.dropped[flaw] += 1
        return None
    verdict = judged.verdict
    return TrainingRow(
        row=labelled.row,
        labels={name: won for name, won in _winners(verdict).items() if won != "unknown"},
        spans=tuple(
            LabelledSpan(side, f.kind, f.start_s, f.end_s) for side, f in _defects(verdict)
        ),
        group=labelled.group,
        split=split,
        profile=profile,
        label_source="model",
        teacher=verdict.signature,
        answer=answer_of(verdict),
    )


def answer_of(verdict: Verdict) -> CompareAnswer:
    dimensions: dict[str, dict[str, Any]] = {}
    for name, each in verdict.dimensions.items():
        dimensions[name] = {"a": _written(each.a), "b": _written(each.b), "winner": each.winner}
        if each.tie_note is not None:
            dimensions[name]["tie_note"] = _written(each.tie_note)
    dimensions["artifacts"]["spans"] = [
        {
            "candidate": side.upper(),
            "kind": finding.kind,
            "start_s": written_time(finding.start_s),
            "end_s": written_time(finding.end_s),
            "severity": "minor" if finding.severity == "minor" else "major",
        }
        for side, finding in _defects(verdict)[:MAX_SPANS]
    ]
    rationale = _written(_DISPUTE_NOTE.sub("", verdict.overall.rationale))
    return CompareAnswer.model_validate(
        {
            "anchor": {name: _written(sentence) for name, sentence in verdict.anchor},
            "dimensions": dimensions,
            "overall": {"rationale": rationale, "winner": verdict.overall.winner},
        }
    )


def _flaw(judged: Judged) -> str | None:
    verdict, swapped = judged.verdict, judged.swapped
    notes = [verdict.overall.rationale, *(v.tie_note or "" for _, v in verdict.dimensions.items())]
    mirror = {name: OTHER.get(winner, winner) for name, winner in _winners(verdict).items()}
    if any(note.startswith(_ORDERS_DISAGREE) for note in notes) or (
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
    found = {(side, finding.kind) for side, finding in _defects(verdict)}
    if labelled.spans is not None and found != heard:
        return "the teacher named other defects than the listeners did"
    return None


def _winners(verdict: Verdict) -> dict[str, str]:
    winners: dict[str, str] = {name: each.winner for name, each in verdict.dimensions.items()}
    return winners | {"overall": verdict.overall.winner}


def _defects(verdict: Verdict) -> list[tuple[str, Finding]]:
    """Of both dubs, worst first."""
    defects = [
        (side, finding)
        for side, candidate in verdict.candidates
        for finding in candidate.findings
        if finding.kind in ARTIFACT_KINDS
    ]
    return sorted(defects, key=lambda pair: (-SEVERITIES.index(pair[1].severity), pair[1].start_s))


def _written(sentence: str) -> str:
    """With the dubs named [A] and [B], as the prompt asks."""
    sentence = sentence.removeprefix(as_measured(""))
    # The editor tells a dub's name from an article, and changes only names in a swap.
    editor = Editor([sentence])
    plain, swapped = (editor.clean(sentence, is_swapped=flag) or "" for flag in (False, True))
    return "".join(a if a == b else f"[{a}]" for a, b in zip(plain, swapped, strict=True))
