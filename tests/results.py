"""Valid results to start a test from. Each builder takes the fields to change."""

from dubjudge.core.findings import finding_id
from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
    DIMENSIONS,
)
from dubjudge.core.verdict import Assessment, Verdict

ANCHOR = {
    "voice": "Low voice (median 104 Hz), with a narrow range.",
    "emotion": "Tense and forceful.",
    "pacing": 'Deliberate, 3.9 syllables/s; pauses after "the keys" (0.6 s) and "why" (0.4 s).',
    "cue": 'The stress falls on "promised", and the line ends falling.',
}


def finding(kind="click", start_s=1.0, end_s=1.01, severity="minor", **changes):
    return {
        "id": finding_id(None, kind, 1),
        "origin": "measured",
        "dimension": DIMENSION_OF_KIND.get(kind),
        "kind": kind,
        "start_s": start_s,
        "end_s": end_s,
        "severity": severity,
        "confidence": 0.9,
        "message": 'A click on "llaves", 18 dB above the speech around it.',
        "evidence": {"level_db": 18.0},
        "fix": "Remove it in the edit.",
    } | changes


def candidate(status="pass", findings=(), **changes):
    return {
        "status": status,
        "scores": dict.fromkeys(DIMENSIONS, 0.9) | {"speaker": None},
        "transcript": "¿Dónde están las llaves? Me lo prometiste.",
        "findings": findings,
    } | changes


def dimension(**changes):
    return {
        "a": "No defect found.",
        "b": "No defect found.",
        "winner": "tie",
        "tie_note": "Both are clean.",
        "probabilities": {"A": 0.08, "tie": 0.84, "B": 0.08},
    } | changes


def verdict(a=None, b=None, winner="B", **changes):
    timing = dimension(
        a='Runs through both pauses, after "las llaves" and "por qué", and ends 1.1 s early.',
        b="Keeps both pauses and ends within 0.1 s of the reference.",
        winner="B",
        tie_note=None,
        probabilities={"A": 0.02, "tie": 0.07, "B": 0.91},
    )
    speaker = dimension(winner="unknown", tie_note="Too short to judge.", probabilities=None)
    faults = [finding("rushed", 0.2, 2.6, "major"), finding()]
    fields = {
        "anchor": ANCHOR,
        "dimensions": dict.fromkeys(DIMENSIONS, dimension())
        | {"timing": timing, "speaker": speaker},
        "overall": {
            "rationale": "B keeps the pauses that carry the accusation. A is rushed; retake it.",
            "winner": winner,
            "p_a": {"A": 0.93, "B": 0.07}.get(winner, 0.5),
        },
        "candidates": {"a": a or candidate("review", faults), "b": b or candidate()},
        "signature": "judge:test",
    }
    return Verdict.model_validate(fields | changes)


def assessment(**changes):
    fields = candidate("review", [finding("rushed", 0.2, 2.6, "major")]) | {
        "anchor": ANCHOR,
        "observations": {name: f"An observation on {name}." for name in DIMENSIONS},
        "signature": "judge:test",
    }
    return Assessment.model_validate(fields | changes)


def verdict_saying(text):
    """A verdict with `text` in every field that can hold a user's words."""
    said = dimension(a=text, b=f"{text}.", tie_note=text)
    dub = candidate("review", [finding(severity="major", message=text, fix=text)], transcript=text)
    return verdict(
        dub,
        dub,
        id=text,
        anchor=dict.fromkeys(ANCHOR, text),
        dimensions=dict.fromkeys(DIMENSIONS, said),
        overall={"rationale": text, "winner": "tie", "p_a": 0.5},
        signature=text,
    )
