"""An audit's second pass, in which a language model hears the lines that most need it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dubjudge.judges.base import Line
from dubjudge.judges.escalation import need_of
from dubjudge.judges.profiles import Profile
from dubjudge.programme.context import JudgedDub
from dubjudge.programme.judging import Judging
from dubjudge.programme.lines import AuditProgress, CutLine, JudgedLine, Report


def needs_by_cue(dubs: Sequence[JudgedDub], profile: Profile) -> dict[str, float]:
    """The greatest need among a line's dubs, once the context has excused or added findings."""
    needs: dict[str, float] = {}
    for line in (line for dub in dubs for line in dub.lines):
        needs[line.cue.id] = max([needs.get(line.cue.id, 0.0), *_needs(line, profile)])
    return needs


def _needs(line: JudgedLine, profile: Profile) -> Iterator[float]:
    if line.is_crowded:  # what the model found in it would be set aside
        return
    if line.assessment:
        in_context = {"findings": line.findings, "status": profile.status(line.findings)}
        yield need_of(line.assessment.model_copy(update=in_context), profile)
    yield from (need_of(verdict, profile) for verdict in line.verdicts.values())


def heard_again(
    measured: Sequence[Sequence[JudgedLine]],
    lines: Iterable[CutLine],
    chosen: set[str],
    templates: Sequence[Line],
    judging: Judging,
    report: Report,
) -> list[list[JudgedLine]]:
    """Each dub's lines, with the model's results in place of those measured for the chosen cues.

    A line is heard in every dub. The model can only add faults, so hearing one alone is unfair.
    """
    wanted = (line for line in lines if line.uncued_in is None and line.cue.id in chosen)
    heard: dict[tuple[int, str], JudgedLine] = {}
    report(AuditProgress("escalating", 0, len(chosen)))
    for done, by_dub in enumerate(judging.lines(wanted, templates), 1):
        heard |= {(dub, line.cue.id): line for dub, line in by_dub.items()}
        report(AuditProgress("escalating", done, len(chosen)))
    return [
        [_merged(line, heard.get((dub, line.cue.id)) if line.is_cued else None) for line in own]
        for dub, own in enumerate(measured)
    ]


def _merged(measured: JudgedLine, heard: JudgedLine | None) -> JudgedLine:
    """What the model gave no answer on stays as it was measured."""
    if heard is None:
        return measured
    line = replace(measured, verdicts={**measured.verdicts, **heard.verdicts})
    if heard.assessment:
        return replace(line, assessment=heard.assessment, findings=heard.findings, error=None)
    if heard.error:
        return line.with_findings(line.findings, f"The omni judge gave no answer: {heard.error}")
    return line
