"""Set the checks' cut points at a false-alarm rate on approved dubs.

usage: python -m scripts.fit_cut_points DATA

It reads the `train` rows of gcompris and hedgewars in `approved`, and the well-timed `train` rows
of `lines`, some of them whispered as well. Each check's worst score on each line is recorded, and a
cut point is put just past the scores of all but `RATES` of the lines. It only ever moves outwards
from the value that was set by hand: that one marks what can be heard, and a few hundred lines are
too few to show that a stricter one is safe. Defects that are really there are left out.

A row is not fitted if it can fail a take, since critical faults are not to be tuned away; if it
measures the slot, since no line here was recorded to picture; or if it compares a take with its
script word by word, since these takes do depart from their scripts.
"""

import json
import math
import sys
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import dubjudge
from benchmarks.approved import proof_of
from dubjudge.api.rows import prepare_row
from dubjudge.audio.clip import Clip
from dubjudge.core.kinds import ARTIFACT_KINDS
from dubjudge.formats.manifest import read_manifest
from dubjudge.judges.base import Job
from dubjudge.judges.cut_points import CUT_POINTS, FITTED_PATH, SET_BY_HAND, CutPoints
from dubjudge.judges.profiles import load_profile
from scripts.training_data import well_timed_train_lines
from tests.acoustic.sounds import whispered

# For each check, the share of approved lines that may get a finding at least this grave.
RATES = {"minor": 0.02, "major": 0.01}
STEP = 0.01
WHISPER_EVERY = 12

RECORDED = ("gcompris", "hedgewars", "lines", "whispers")
# Each fitted row, and the groups of lines that are approved in that respect. Hedgewars' shouts are
# not always translations, and a whisper that was made by filtering noise is no natural recording.
FITTED_ON = {
    **dict.fromkeys(ARTIFACT_KINDS, RECORDED[:-1]),
    **dict.fromkeys(("accent", "unclear", "crammed", "stretched"), RECORDED),
    **dict.fromkeys(("arousal", "lost_feeling", "pitch_range"), RECORDED[:-1]),
    "mispronounced_word": ("lines", "whispers"),
    "mistranslation_as_recorded": ("lines",),
    **dict.fromkeys(
        ("mistranslation_as_heard", "meaning_of_poor_transcript", "untranslated_as_heard"),
        ("gcompris", "unscripted"),
    ),
}


@dataclass(frozen=True)
class Recording(CutPoints):
    """A row that keeps the scores that it is asked about."""

    scores: list = field(default_factory=list)

    def severity(self, score):
        self.scores.append(score)
        return super().severity(score)


def approved_jobs(data):
    profile = load_profile("dub")
    for row in read_manifest(data / "approved" / "manifest.jsonl"):
        if row.extra["split"] == "train" and row.extra["corpus"] in RECORDED:
            yield row.extra["corpus"], prepare_row(row, profile)
    for index, row in enumerate(well_timed_train_lines(data)):
        job = prepare_row(row, profile)
        yield "lines", job
        yield "unscripted", _with_takes(job, lambda take: replace(take, text=None))
        if index % WHISPER_EVERY == 0:
            yield "whispers", _with_takes(job, _in_a_whisper)


def _with_takes(job, change):
    return Job(replace(job.line, reference=change(job.line.reference)), (change(job.dubs[0]),))


def _in_a_whisper(take):
    clip = take.clip
    return replace(take, clip=Clip(whispered(clip.samples, clip.rate_hz), clip.rate_hz))


def worst_scores(jobs):
    """By row, each line's worst score, turned so that higher is worse."""
    rows = {name: Recording(**vars(SET_BY_HAND[name])) for name in FITTED_ON}
    CUT_POINTS.update(rows)
    judge, worst = dubjudge.AcousticJudge(), defaultdict(list)
    for group, job in jobs:
        [appraisal] = judge.appraise_dubs(job.line, *job.dubs)
        faults = appraisal.opinions["artifacts"].faults
        real = {f.kind for f in faults if proof_of(f.kind, f.evidence, job.dubs[0].clip)}
        for name, row in rows.items():
            if group in FITTED_ON[name] and name not in real:
                sign = -1 if row.lower_is_worse else 1
                worst[name].append(max((sign * s for s in row.scores), default=-math.inf))
            row.scores.clear()
    return worst


def fit_row(row, worst):
    """Past the k-th worst of n lines, a new line like them is flagged k times in n + 1."""
    sign, ordered = -1 if row.lower_is_worse else 1, sorted(worst, reverse=True)
    moved, flagged, floor = {}, {}, -math.inf
    for severity, rate in RATES.items():
        if math.isnan(by_hand := sign * getattr(row, severity)):
            continue
        rank = max(1, int(rate * (len(ordered) + 1)))
        cut = max(by_hand, round(max(ordered[rank - 1], floor) + STEP, 2))
        if cut > by_hand:
            moved[severity] = sign * cut
        flagged[severity], floor = int(np.sum(np.array(ordered) >= cut)), cut
    # Confidence keeps its slope.
    if moved and not math.isnan(row.certain):
        shift = max((cut - getattr(row, severity) for severity, cut in moved.items()), key=abs)
        moved["certain"] = round(row.certain + shift, 2)
    return {"lines": len(ordered), "flagged": flagged, "moved": moved}


def main(data):
    worst = worst_scores(approved_jobs(data))
    rows = {name: fit_row(SET_BY_HAND[name], worst[name]) for name in FITTED_ON}
    fitted = {"false_alarm_rates": RATES, "rows": rows}
    FITTED_PATH.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")
    for name, row in rows.items():
        print(name, row, "worst:", np.round(sorted(worst[name])[:-7:-1], 2).tolist())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
