"""A calibration's cut points, applied last: the context reads minor findings and severities."""

from dataclasses import replace

from dubjudge.judges.acoustic.calibration import was_lowered
from dubjudge.judges.base import CalibratedJudge, Judge
from dubjudge.programme.context import JudgedDub


def under_cut_points(judged: JudgedDub, judge: Judge) -> JudgedDub:
    if not isinstance(judge, CalibratedJudge):
        return judged
    lines = [line.with_findings(judge.quieten(line.findings)) for line in judged.lines]
    placed = zip(judged.dub.findings, judged.heard_in, strict=True)
    on_track = [(kept, line) for finding, line in placed for kept in judge.quieten([finding])]
    dub = replace(judged.dub, findings=tuple(finding for finding, _ in on_track))

    kept = [*dub.findings, *(finding for line in lines for finding in line.findings)]
    found = len(judged.dub.findings) + sum(len(line.findings) for line in judged.lines)
    lowered, dropped = sum(map(was_lowered, kept)), found - len(kept)
    if lowered or dropped:
        dub = dub.noting(
            f"Of its findings, your calibration made {lowered} minor and left out {dropped}."
        )
    return JudgedDub(dub, lines, [line for _, line in on_track])
