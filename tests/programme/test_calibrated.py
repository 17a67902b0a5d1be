"""A calibration's cut points in an audit. The lines' own measurements are constructed."""

from dataclasses import replace

import dubjudge
from dubjudge.api.job import prepare_job
from dubjudge.core.spans import Span
from dubjudge.programme.context import JudgedDub
from dubjudge.programme.context.calibrated import under_cut_points
from dubjudge.programme.findings import new_finding
from dubjudge.programme.lines import Dub
from tests.programme.test_context import judged
from tests.promises.test_version2 import PATH


def test_the_cut_points_reach_the_lines_and_the_track():
    lines = [judged(0, kinds=["click"]), judged(1, kinds=["hum"])]
    on_track = (
        new_finding("missing_pause", Span(0, 1), "minor", 0.6, "Found."),
        new_finding("click", Span(0, 1), "major", 0.6, "Found."),
    )
    found = JudgedDub(Dub("dub.wav", 10.0, on_track), lines, lines)

    dub, after, heard_in = under_cut_points(found, dubjudge.AcousticJudge(calibration=PATH))

    assert [line.findings[0].severity for line in after] == ["minor", "major"]
    assert [(f.kind, f.severity) for f in dub.findings] == [("click", "minor")]
    assert heard_in == lines[1:] and "made 2 minor and left out 1" in dub.notes[0]
    assert under_cut_points(found, dubjudge.AcousticJudge()) == found


def test_the_context_gets_the_findings_uncut(example_clips):
    clips = [example_clips / f"keys.{name}.flac" for name in ("en", "a.es")]
    texts = dict.fromkeys(("source_language", "target_language", "source_text", "target_text"))
    job = prepare_job(clips, **texts, profile="dub", synced=False)
    judge = dubjudge.AcousticJudge(calibration=PATH)

    alone = judge.check(job.line, *job.dubs)
    in_audit = judge.check(replace(job.line, is_in_audit=True), *job.dubs)

    assert in_audit.findings == dubjudge.check(*clips).findings != alone.findings
