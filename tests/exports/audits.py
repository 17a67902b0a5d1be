"""Audits to export, made by construction."""

import random

from dubjudge.core.audit import Audit
from dubjudge.core.kinds import kind_of
from tests import results

STATUS_OF = {"minor": "pass", "major": "review", "critical": "fail"}
SCRIPTS = (
    "Waar zijn de sleutels? Je had het beloofd.",
    "De laatste trein vertrekt zo, laat de koffers staan en ren naar het station!",
    "Eén café, meer niet.",
)
FAULTS = (
    ("missing_words", "critical", 'The words "het beloofd" are not heard.'),
    ("late_start", "major", "Starts 0.6 s after the source."),
    ("click", "minor", "A click, 18 dB above the speech around it."),
    ("flat", "major", "Calmer than the source, with a narrower range of pitch."),
)


def finding(line_id, kind="late_start", start_s=12.4, end_s=14.0, severity="critical", **changes):
    fields = {"id": f"{line_id}:{kind}:1", "message": "Late entry", "fix": kind_of(kind).fix}
    return results.finding(kind, start_s, end_s, severity, **fields | changes)


def line(line_id, *findings, start_s=12.0, **changes):
    return {
        "id": line_id,
        "start_s": start_s,
        "end_s": start_s + 2,
        "character": None,
        "status": STATUS_OF[findings[0]["severity"]] if findings else "pass",
        "findings": findings,
    } | changes


def decision(finding_id, action, comment="", reviewer=None):
    fields = {"action": action, "comment": comment, "reviewer": reviewer}
    return {"finding_id": finding_id, "at": "2026-01-05T10:00:00Z"} | fields


def audit(*lines, **changes):
    fields = {
        "dub": "episode.nl.wav",
        "source": "episode.en.wav",
        "status": "fail",
        "findings": (),
        "lines": lines,
        "duration_s": 100.0,
        "signature": "judge:test",
    }
    return Audit.model_validate(fields | changes)


def audit_saying(text):
    """An audit with `text` in every field that can hold a user's words."""
    said = {"message": text, "fix": text}
    found = [finding(text, kind, **said) for kind in ("flat", "click")]
    words = dict.fromkeys(("character", "text", "source_text", "transcript", "preferred"), text)
    return audit(
        line(text, *found, notes=[text], **words),
        dub=text,
        source=text,
        notes=[text],
        signature=text,
        decisions=[decision(f["id"], "confirm", text) for f in found],
    )


def episode(seed=0, count=300, **changes):
    rng = random.Random(seed)
    lines = []
    for number in range(count):
        line_id, start_s = f"L{number + 1:03}", number * 8.0 + (200 if number > 120 else 20)
        faults = sorted(rng.sample(FAULTS, rng.choice([0] * 16 + [1, 2])), key=lambda f: f[1])
        found = [
            finding(line_id, kind, start_s + 0.4, start_s + 1.5, severity, message=message)
            for kind, severity, message in faults
        ]
        words = {
            "character": rng.choice(["Anna", "Anna", "Joris", "Inspecteur De Vries", "美咲"]),
            "text": rng.choice(SCRIPTS),
            "source_text": "Where are the keys? You promised.",
            "preferred": rng.choice([None, "episode.nl.wav"]),
        }
        lines.append(line(line_id, *found, start_s=start_s, **words))
    offset = finding("programme", "offset", 0, 2700, "major", message="The dub is 400 ms late.")
    fields = {
        "findings": [offset],
        "duration_s": 2700.0,
        "measurements": {"loudness_lufs": -23.4, "offset_s": 0.4},
        "notes": ["Read channel 1 of 2, since both hold the same sound."],
    }
    return audit(*lines, **fields | changes)
