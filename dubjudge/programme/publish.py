"""The results that a run stores: each dub's `Audit`, and the clips in which to hear it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.excerpts import Excerpt, Playback
from dubjudge.core.verdict import Status, judge_named_in
from dubjudge.judges.profiles import Profile
from dubjudge.programme.context import JudgedDub, in_file
from dubjudge.programme.findings import PROGRAMME_ID, numbered, worst_first
from dubjudge.programme.lines import Cut, Dub, JudgedLine
from dubjudge.store.run import Comparison, DubResult

Value = TypeVar("Value")


def as_results(
    source: str, dubs: Sequence[JudgedDub], profile: Profile, signature: str
) -> tuple[list[DubResult], list[Comparison]]:
    comparisons = [
        Comparison(line.cue.id, a, b, verdict)
        for a, each in enumerate(dubs)
        for line in each.lines
        for b, verdict in line.verdicts.items()
    ]
    names = [_as_text(each.dub.name) for each in dubs]
    preferred = _preferred(comparisons, names)
    results = []
    for name, (dub, lines, heard_in) in zip(names, dubs, strict=True):
        namesakes = (f for line in lines if line.cue.id == PROGRAMME_ID for f in line.findings)
        findings = numbered(dub.findings, PROGRAMME_ID, after=namesakes)
        result = dub_result(
            replace(dub, name=name, findings=worst_first(findings)),
            _as_text(source),
            [(_line(line, profile, preferred.get(line.cue.id)), _playback(line)) for line in lines],
            signature,
            profile.status(findings),
        )
        playbacks = {
            finding.id: Playback(reference=_excerpt(line.reference), dub=_excerpt(line.dub))
            for finding, line in zip(findings, heard_in, strict=True)
            if line
        }
        results.append(DubResult(result.audit, {**result.playbacks, **playbacks}))
    return results, comparisons


def dub_result(
    dub: Dub,
    source: str,
    lines: Sequence[tuple[AuditLine, Playback]],
    signature: str,
    own_status: Status = "pass",
) -> DubResult:
    """For an audit's dub, or a batch's. `own_status` is that of the findings on no line."""
    audit = Audit(
        dub=dub.name,
        source=source,
        status=max([own_status, *(line.status for line, _ in lines)], key=get_args(Status).index),
        findings=dub.findings,
        lines=tuple(line for line, _ in lines),
        duration_s=dub.duration_s,
        measurements=dict(dub.measurements),
        notes=dub.notes,
        signature=signature,
    )
    return DubResult(audit, {line.id: playback for line, playback in lines})


def shared_value(values: Iterable[Value]) -> Value | None:
    """None unless they are all the same."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _preferred(comparisons: Sequence[Comparison], names: Sequence[str]) -> Mapping[str, str]:
    """By line, the dub that beats each of the others."""
    wins = Counter(
        (line_id, a if verdict.overall.winner == "A" else b)
        for line_id, a, b, verdict in comparisons
        if verdict.overall.winner in ("A", "B")
    )
    return {line: names[dub] for (line, dub), count in wins.items() if count == len(names) - 1}


def _line(line: JudgedLine, profile: Profile, preferred: str | None) -> AuditLine:
    cue, overlap = line.cue, line.overlap
    return AuditLine(
        id=cue.id,
        start_s=round(max(0.0, cue.span.start_s), 3),
        end_s=round(max(0.0, cue.span.end_s), 3),
        character=cue.character,
        status=profile.status(line.findings),
        findings=worst_first(numbered([in_file(f, line) for f in line.findings], cue.id)),
        text=cue.text,
        source_text=cue.source_text,
        transcript=line.transcript,
        overlap=None if overlap is None else round(overlap, 2),
        preferred=preferred,
        notes=line.notes,
        decided_by=judge_named_in(line.assessment.signature) if line.assessment else None,
    )


def _playback(line: JudgedLine) -> Playback:
    assessment = line.assessment
    return Playback(
        reference=_excerpt(line.reference),
        dub=_excerpt(line.dub),
        anchor=assessment.anchor if assessment else None,
        observations=assessment.observations if assessment else None,
        scores=assessment.scores if assessment else None,
    )


def _excerpt(cut: Cut) -> Excerpt | None:
    if cut.digest is None:
        return None
    return Excerpt(
        digest=cut.digest,
        start_s=round(cut.start_s, 4),
        duration_s=round(cut.duration_s, 4),
        stretch=cut.stretch,
        words=cut.facts.words,
        speech_level_dbfs=cut.facts.level_dbfs,
    )


def _as_text(path: str) -> str:
    """A file's name need not be valid Unicode, and JSON must be."""
    return path.encode(errors="backslashreplace").decode()
