"""Valid audits, clips and runs to start a test from. Each builder takes the fields to change."""

import zlib
from datetime import UTC, datetime
from itertools import combinations

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Audit, AuditLine, Decision
from dubjudge.core.excerpts import Excerpt, Playback
from dubjudge.core.findings import SEVERITIES, Finding, finding_id
from dubjudge.core.kinds import KINDS
from dubjudge.store.run import Comparison, DubResult, Run
from tests import results

RATE_HZ = 8000
STATUSES = ("pass", "review", "fail")


def finding(kind="click", start_s=1.0, severity="major", **changes):
    """`line` and `audit` give it its id."""
    fields = results.finding(
        kind, start_s, start_s + 0.01, severity, dimension=KINDS[kind].dimension
    )
    return Finding.model_validate(fields | changes)


def _numbered(owner, findings):
    in_time = sorted(findings, key=lambda f: f.start_s)
    ranks = [sum(e.kind == f.kind for e in in_time[: n + 1]) for n, f in enumerate(in_time)]
    numbered = [
        f.model_copy(update={"id": finding_id(owner, f.kind, rank)})
        for f, rank in zip(in_time, ranks, strict=True)
    ]
    return sorted(numbered, key=lambda f: -SEVERITIES.index(f.severity))


def _status(findings, lines=()):
    levels = [SEVERITIES.index(f.severity) for f in findings]
    return STATUSES[max([0, *levels, *(STATUSES.index(each.status) for each in lines)])]


def line(number=1, findings=(), **changes):
    """Line N lasts two seconds from 10 N."""
    name, start_s = changes.get("id", str(number)), changes.get("start_s", 10.0 * number)
    fields = {
        "id": name,
        "start_s": start_s,
        "end_s": start_s + 2,
        "character": ("Ana", "Luis")[number % 2],
        "status": _status(findings),
        "findings": _numbered(name, findings),
        "text": f"Esta es la frase {number}.",
        "source_text": f"This is sentence {number}.",
    }
    return AuditLine.model_validate(fields | changes)


def audit(lines=None, findings=(), **changes):
    """By default three lines: one clean, one with a major click, one with critical faults."""
    if lines is None:
        faults = [finding("missing_words", 30.2, "critical"), finding("hum", 31.0, "minor")]
        lines = [line(1), line(2, [finding("click", 20.5)]), line(3, faults)]
    fields = {
        "dub": "dub.wav",
        "source": "source.wav",
        "status": _status(findings, lines),
        "findings": _numbered("programme", findings),
        "lines": lines,
        "duration_s": max((each.end_s for each in lines), default=0) + 5,
        "signature": "judge:test",
    }
    return Audit.model_validate(fields | changes)


def decision(finding_id, action="waive", **changes):
    fields = {"reviewer": "reviewer 1", "at": datetime(2026, 1, 5, 12, tzinfo=UTC)}
    return Decision(finding_id=finding_id, action=action, **(fields | changes))


def clip(name="clip", duration_s=2.0, peak=0.3):
    """A tone that is the same for the same name, and differs for another."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    samples = peak * np.sin(2 * np.pi * random.uniform(150, 600) * times_s)
    return Clip(samples.astype(np.float32), RATE_HZ)


def playback(reference, dub, start_s=0.0, offset_s=0.0):
    def excerpt(sound, at_s):
        return Excerpt(
            digest=sound.digest, start_s=at_s, duration_s=sound.duration_s, speech_level_dbfs=-13.5
        )

    judged = results.assessment()
    return Playback(
        reference=excerpt(reference, start_s),
        dub=excerpt(dub, start_s + offset_s),
        anchor=judged.anchor,
        observations=judged.observations,
        scores=judged.scores,
    )


def publish(folder, *audits, previous=None, retaken=(), offset_s=0.0, **settings):
    """Make or update a run, with clips for each line and a verdict on each pair. Returns `folder`.

    A clip depends on the dub's path and the line's text, and changes if its id is in `retaken`.
    """
    audits = audits or (audit(),)
    published, keys = [], []
    with Run.begin(folder) as run:
        for each in audits:
            playbacks = {}
            for cue in each.lines:
                key = f"{each.dub!a} {cue.text} {cue.id in retaken}"
                clips = clip(f"source {cue.text}"), clip(key)
                run.save_work(key, "{}", clips)
                keys.append(key)
                playbacks[cue.id] = playback(*clips, cue.start_s, offset_s)
            published.append(DubResult(each, playbacks))
        comparisons = [
            Comparison(cue.id, a, b, results.verdict(id=cue.id))
            for cue in audits[0].lines
            for a, b in combinations(range(len(audits)), 2)
        ]
        settings = {"profile": "dub", **settings}
        run.publish(published, comparisons, keep_work=keys, settings=settings, previous=previous)
    return folder
