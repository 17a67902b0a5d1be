"""The answer that follows from how a row was made. No model is asked.

A sentence that construction does not settle is left blank, and the judge shows the measured one.
"""

from dataclasses import replace
from typing import Any

from dubjudge.core.kinds import (
    ARTIFACT_KINDS,
    DIMENSION_OF_KIND,
    DIMENSIONS,
    Dimension,
)
from dubjudge.evaluation.fault_counts import clean_sides, known_faults
from dubjudge.formats.labelled import NO_FAULT, LabelledRow
from dubjudge.judges.omni.grammar import MAX_SPANS, CompareAnswer, WrittenAnchor
from dubjudge.training.rows import Split, TrainingRow

# A recipe's strength runs from "audible if one listens for it" at 0 to gross at 1.
MIN_MAJOR_STRENGTH = 0.3
_NOTES = {"tie": "Same.", "unknown": "Unsure."}


def constructed_row(labelled: LabelledRow, split: Split, profile: str) -> TrainingRow:
    if labelled.fault == NO_FAULT:
        labelled = replace(labelled, labels={"overall": "tie"} | labelled.labels)
    return TrainingRow(
        **vars(replace(labelled, label_source="construction")),
        split=split,
        profile=profile,
        answer=_answer(labelled) if "overall" in labelled.labels else None,
    )


def _answer(labelled: LabelledRow) -> CompareAnswer:
    faults, winner = known_faults(labelled), labelled.labels["overall"]
    loser = {"A": "b", "B": "a"}.get(winner, "")
    if kinds := faults.get(loser):
        rationale = f"[{loser.upper()}]: {_named(kinds)}."
    else:
        rationale = _NOTES.get(winner, "")
    return CompareAnswer.model_validate(
        {
            "anchor": dict.fromkeys(WrittenAnchor.model_fields, ""),
            "dimensions": {name: _dimension(labelled, name) for name in DIMENSIONS},
            "overall": {"rationale": rationale, "winner": winner},
        }
    )


def _dimension(labelled: LabelledRow, name: Dimension) -> dict[str, Any]:
    faults, clean = known_faults(labelled), clean_sides(labelled)
    winner = labelled.labels.get(name, "unknown")
    written: dict[str, Any] = {"winner": winner}
    for side in "ab":
        kinds = {kind for kind in faults.get(side, ()) if DIMENSION_OF_KIND.get(kind) == name}
        # A dub that ties with a clean one on artifacts is as clean.
        is_clean = name == "artifacts" and (side in clean or (clean and winner == "tie"))
        written[side] = f"{_named(kinds).capitalize()}." if kinds else "Clean." if is_clean else ""
    if winner in _NOTES:
        written["tie_note"] = _NOTES[winner]
    if name == "artifacts":
        written["spans"] = _spans(labelled)
    return written


def _spans(labelled: LabelledRow) -> list[dict[str, str]]:
    strength = labelled.row.extra.get("strength")
    is_mild = isinstance(strength, float) and strength < MIN_MAJOR_STRENGTH
    defects = [span for span in labelled.spans or () if span.kind in ARTIFACT_KINDS]
    longest = sorted(defects, key=lambda span: span.start_s - span.end_s)[:MAX_SPANS]
    return [
        {
            "candidate": span.candidate.upper(),
            "kind": span.kind,
            "start_s": written_time(span.start_s),
            "end_s": written_time(span.end_s),
            "severity": "minor" if is_mild else "major",
        }
        for span in sorted(longest, key=lambda span: span.start_s)
    ]


def written_time(time_s: float) -> str:
    return f"{time_s:.1f}"


def _named(kinds: set[str]) -> str:
    return ", ".join(sorted(kinds)).replace("_", " ")
