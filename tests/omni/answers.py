"""Answers for a test's server to give, and the example line that they are about."""

import json
import re

from dubjudge.core.kinds import DIMENSIONS
from dubjudge.formats.manifest import read_manifest
from tests.conftest import ROOT
from tests.omni.fault_server import completion

# A is rushed, and has a click at 1.6 s.
KEYS = read_manifest(ROOT / "examples" / "clips" / "manifest.jsonl")[0]
ANCHOR = {"voice": "Low.", "emotion": "Tense.", "pacing": "Slow.", "cue": 'Stress on "promised".'}


def options_of(row):
    names = ("source_language", "target_language", "source_text", "target_text")
    return {name: getattr(row, name) for name in names}


def span(kind, start_s, end_s, severity="major", **candidate):
    return candidate | {"kind": kind, "start_s": start_s, "end_s": end_s, "severity": severity}


def compared(winner, spans=(), a="On [A].", b="On [B].", rationale="Because.", **winners):
    """One winner for every question that `winners` does not name."""
    dimensions = {}
    for name in DIMENSIONS:
        choice = winners.get(name, winner)
        dimensions[name] = (
            {"a": a, "b": b}
            | ({"spans": list(spans)} if name == "artifacts" else {})
            | {"winner": choice}
            | ({} if choice in ("A", "B") else {"tie_note": rationale})
        )
    overall = {"rationale": rationale, "winner": winners.get("overall", winner)}
    return json.dumps({"anchor": ANCHOR, "dimensions": dimensions, "overall": overall})


def checked(faults=(), **ratings):
    dimensions = {
        n: {"observation": "Heard.", "rating": ratings.get(n, "good")} for n in DIMENSIONS
    }
    return json.dumps({"anchor": ANCHOR, "dimensions": dimensions, "faults": list(faults)})


def always(text):
    return lambda call: completion([text] * call.body["n"])


def prompt_of(call):
    parts = call.body["messages"][-1]["content"]
    return "".join(part.get("text", "<clip>") for part in parts)


def shorter_and_longer(call):
    """The labels that the shorter and the longer dub have in this call."""
    lengths = re.findall(r"Dub \[([AB])\], ([\d.]+) s long", prompt_of(call))
    return [label for label, _ in sorted(lengths, key=lambda found: float(found[1]))]


def listening(write):
    """A server with no position bias: `write` gets the labels of the shorter and the longer."""
    return lambda call: completion([write(*shorter_and_longer(call))] * call.body["n"])
