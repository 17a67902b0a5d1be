"""One cause, one action: a line's findings grouped under what caused them, and who mends each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.kinds import EVERYTHING, KINDS, Person, Remedy, kind_of
from dubjudge.report.facts import counted
from dubjudge.report.quotes import quotes_script

# Word times are rough, and roughest where the sound is damaged.
NEARBY_S = 0.5
# Either of them means a new recording of the line.
RECORDS_AGAIN: tuple[Person, ...] = ("adapter", "actor")

_Rulings = Mapping[str, str]


@dataclass(frozen=True)
class Cause:
    """A finding, and the other findings of its line that would go if it were mended."""

    finding: Finding
    effects: tuple[Finding, ...]
    line: AuditLine | None
    goes_to: Person
    direction: str  # it agrees with the directions of the line's other causes
    is_confirmed: bool  # a reviewer confirmed or added one of its findings

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.finding, *self.effects)

    @property
    def counts(self) -> bool:
        """Whether it is worth a studio's time: confirmed, or more than minor."""
        return self.is_confirmed or self.finding.severity != "minor"


def causes_of(audit: Audit) -> list[Cause]:
    """The programme's, then each line's. Every finding that is not waived is in exactly one."""
    rulings = audit.rulings()
    standing = (f for f in audit.findings if rulings.get(f.id) != "waive")
    causes = [_cause(finding, (), None, rulings) for finding in standing]
    return causes + [cause for line in audit.lines for cause in line_causes(line, rulings)]


def line_causes(line: AuditLine, rulings: _Rulings) -> list[Cause]:
    """`rulings` are those of `Audit.rulings`."""
    standing = [f for f in line.findings if rulings.get(f.id) != "waive"]
    return _agreeing([_cause(*group, line, rulings) for group in _grouped(standing, line, rulings)])


def unmet_causes(audit: Audit) -> list[Cause]:
    """Those that the studio answered as fixed, and that its next delivery still has."""
    if not (unmet := {answer.finding_id for answer in audit.answers if answer.is_unmet}):
        return []
    rulings = audit.rulings()
    return [
        cause
        for cause in causes_of(audit)
        if any(f.id in unmet and _counts(f, rulings) for f in cause.findings)
    ]


def confirmed_part(audit: Audit) -> Audit:
    """Without the causes that no reviewer confirmed. The statuses stay, and a note says so."""
    causes = causes_of(audit)
    kept = {finding.id for cause in causes if cause.is_confirmed for finding in cause.findings}

    def own(findings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(finding for finding in findings if finding.id in kept)

    notes = audit.notes
    if left_out := sum(cause.counts and not cause.is_confirmed for cause in causes):
        notes += (f"Left out, since no reviewer has confirmed them: {counted(left_out, 'fault')}.",)
    lines = tuple(line.model_copy(update={"findings": own(line.findings)}) for line in audit.lines)
    return audit.model_copy(
        update={"findings": own(audit.findings), "lines": lines, "notes": notes}
    )


def remedy_of(finding: Finding) -> Remedy:
    """From today's table of kinds, so that an older run gets today's directions."""
    if finding.kind not in KINDS:  # a later release's
        return Remedy("listener", finding.fix)
    if finding.kind == "glossary" and finding.message.startswith("Says"):
        return Remedy("actor", "Retake with the agreed term.")  # the script is not at fault
    return KINDS[finding.kind].remedy(finding.evidence)


def _is_confirmed(finding: Finding, rulings: _Rulings) -> bool:
    return finding.origin == "reviewer" or rulings.get(finding.id) == "confirm"


def _counts(finding: Finding, rulings: _Rulings) -> bool:
    return finding.severity != "minor" or _is_confirmed(finding, rulings)


def _cause(
    finding: Finding, effects: tuple[Finding, ...], line: AuditLine | None, rulings: _Rulings
) -> Cause:
    remedy = remedy_of(finding)
    is_confirmed = any(_is_confirmed(each, rulings) for each in (finding, *effects))
    return Cause(finding, effects, line, remedy.goes_to, remedy.fix, is_confirmed)


def _grouped(
    findings: Sequence[Finding], line: AuditLine, rulings: _Rulings
) -> Iterator[tuple[Finding, tuple[Finding, ...]]]:
    """Each finding goes under the one that explains it, and so on up to one that nothing does."""
    parents: dict[str, Finding] = {}

    def root(finding: Finding) -> Finding:
        return root(parents[finding.id]) if finding.id in parents else finding

    # Where two could each explain the other, the one that explains more is the cause.
    by_reach = sorted(findings, key=_reach)
    for effect in by_reach:
        for cause in reversed(by_reach):
            is_strong_enough = _counts(cause, rulings) or not _counts(effect, rulings)
            if root(cause) is not effect and is_strong_enough and _explains(cause, effect, line):
                parents[effect.id] = cause
                break
    for cause in (finding for finding in findings if finding.id not in parents):
        yield cause, tuple(f for f in findings if f is not cause and root(f) is cause)


def _reach(finding: Finding) -> tuple[int, int]:
    explains, nearby = remedy_of(finding).explains, kind_of(finding.kind).explains_nearby
    kinds = len(KINDS) if explains == EVERYTHING else len(explains) + len(nearby)
    return kinds, SEVERITIES.index(finding.severity)


def _explains(cause: Finding, effect: Finding, line: AuditLine) -> bool:
    # A reviewer knows what she heard, and no fault in the sound can put one in the script.
    if effect.origin == "reviewer" or (_is_translation(effect) and quotes_script(effect, line)):
        return False
    explains = remedy_of(cause).explains
    if explains == EVERYTHING or effect.kind in explains:
        return True
    gap_s = max(cause.start_s, effect.start_s) - min(cause.end_s, effect.end_s)
    return gap_s <= NEARBY_S and effect.kind in kind_of(cause.kind).explains_nearby


def _is_translation(finding: Finding) -> bool:
    return finding.dimension == "content" and remedy_of(finding).goes_to == "adapter"


def _agreeing(causes: Sequence[Cause]) -> list[Cause]:
    """A line is recorded again once, so its reasons for that get one person and one direction.

    Wrong words in the script come first. After them the actor does, since a new take has a new
    length. The editor keeps her faults, because the studio may decline the retake.
    """
    again = [cause for cause in causes if cause.goes_to in RECORDS_AGAIN]
    again = [cause for cause in again if cause.counts] or again
    if not again:
        return list(causes)
    lead = max(again, key=lambda c: (_is_translation(c.finding), c.goes_to == "actor"))
    steps = [cause.direction for cause in again if cause.goes_to == lead.goes_to]
    if lead.goes_to == "adapter":
        steps.append("Then record the new wording.")
    direction = " ".join(dict.fromkeys(steps))

    def agreed(cause: Cause) -> Cause:
        if cause.goes_to in RECORDS_AGAIN:
            return replace(cause, goes_to=lead.goes_to, direction=direction)
        if lead.counts:
            step = cause.direction[:1].lower() + cause.direction[1:]
            return replace(cause, direction=f"Only if this take is kept: {step}")
        return cause

    return [agreed(cause) for cause in causes]
