"""The faults that the model claims, checked against the clip and joined to the measured ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from dubjudge.core.findings import SEVERITIES, Finding, Severity, finding_id
from dubjudge.core.kinds import DIMENSION_OF_KIND, KINDS
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Candidate, Status
from dubjudge.judges.base import Line
from dubjudge.judges.omni.grammar import ArtifactSpan, FaultSpan
from dubjudge.judges.omni.voting import share_of
from dubjudge.judges.profiles import Profile

# The model writes tenths of a second, and a click is far shorter than that.
TOLERANCE_S = 0.15
# Faults of two kinds in one dimension are one event if they share this much of their time.
SAME_EVENT_OVERLAP = 0.5
_STATUSES: tuple[Status, ...] = ("pass", "review", "fail")


@dataclass(frozen=True)
class Claim:
    answer: int  # which of the answers made it
    kind: str
    span: Span
    severity: Severity

    def matches(self, kind: str, span: Span) -> bool:
        gap_s = max(self.span.start_s, span.start_s) - min(self.span.end_s, span.end_s)
        return kind == self.kind and gap_s <= TOLERANCE_S


def checked_candidate(
    line: Line,
    measured: Candidate,
    duration_s: float,
    answers: Sequence[Sequence[ArtifactSpan | FaultSpan]],
    *,
    is_disputed: bool,
) -> Candidate:
    """The measured dub with the model's findings. The model can worsen a status, never mend one."""
    findings = checked_findings(
        line.profile, measured.findings, duration_s, answers, synced=line.synced
    )
    statuses = (measured.status, line.profile.status(findings), "review" if is_disputed else "pass")
    return Candidate(
        status=max(statuses, key=_STATUSES.index),
        scores=measured.scores,
        transcript=measured.transcript,
        findings=numbered(line.id, findings),
    )


def checked_findings(
    profile: Profile,
    measured: Sequence[Finding],
    duration_s: float,
    answers: Sequence[Sequence[ArtifactSpan | FaultSpan]],
    *,
    synced: bool = False,
) -> list[Finding]:
    """`answers` holds each answer's spans in one clip.

    A claim counts if most answers make it, so one that follows a position instead of a dub does
    not.
    """
    claims = list(_possible_claims(answers, duration_s, synced=synced))
    findings = []
    for finding in measured:
        agreeing = [claim for claim in claims if claim.matches(finding.kind, _span(finding))]
        is_heard = 2 * _count_answers(agreeing) > len(answers)
        findings.append(finding.model_copy(update={"origin": "both"}) if is_heard else finding)
    unmeasured = [
        claim
        for claim in claims
        if not any(claim.matches(each.kind, _span(each)) for each in measured)
    ]
    for group in _groups(unmeasured):
        is_heard = 2 * _count_answers(group) > len(answers)
        if is_heard and (heard := _model_finding(profile, group, len(answers), measured)):
            findings.append(heard)
    return findings


def _possible_claims(
    answers: Sequence[Sequence[ArtifactSpan | FaultSpan]], duration_s: float, *, synced: bool
) -> Iterator[Claim]:
    for number, spans in enumerate(answers):
        for written in spans:
            start_s, end_s = float(written.start_s), float(written.end_s)
            # Rounding to tenths can put a fault at the very end just outside the clip.
            is_possible = start_s <= end_s and start_s <= duration_s + 0.05
            if is_possible and (synced or not KINDS[written.kind].needs_sync):
                span = Span(min(start_s, duration_s), min(end_s, duration_s))
                yield Claim(number, written.kind, span, written.severity)


def _groups(claims: list[Claim]) -> Iterator[list[Claim]]:
    """The claims grouped by fault, the one that most answers make first."""
    while claims:
        around = ([c for c in claims if c.matches(each.kind, each.span)] for each in claims)
        group = max(around, key=_count_answers)
        yield group
        claims = [claim for claim in claims if claim not in group]


def _model_finding(
    profile: Profile, group: list[Claim], answers: int, measured: Sequence[Finding]
) -> Finding | None:
    kind, agreeing = group[0].kind, _count_answers(group)
    is_major = 2 * sum(claim.severity == "major" for claim in group) > len(group)
    if (severity := profile.severity(kind, "major" if is_major else "minor")) is None:
        return None
    span = Span(median(c.span.start_s for c in group), median(c.span.end_s for c in group))
    related = (_span(each) for each in measured if each.dimension == DIMENSION_OF_KIND[kind])
    span = next((other for other in related if _is_same_event(span, other)), span)
    return Finding(
        id=kind,  # numbered once all are known
        origin="model",
        dimension=DIMENSION_OF_KIND[kind],
        kind=kind,
        start_s=span.start_s,
        end_s=span.end_s,
        severity=severity,
        confidence=round(share_of(agreeing, answers), 2),
        message=f"The model heard a fault ({kind.replace('_', ' ')}) that was not measured.",
        evidence={"answers": answers, "answers_agreeing": agreeing},
        fix=f"Listen first. {KINDS[kind].fix}",
    )


def _is_same_event(one: Span, other: Span) -> bool:
    covered_s = max(one.end_s, other.end_s) - min(one.start_s, other.start_s)
    return one.overlap_s(other) > SAME_EVENT_OVERLAP * covered_s


def numbered(line_id: str | None, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The findings with their ids, worst first."""
    ranks: Counter[str] = Counter()
    named = []
    for finding in sorted(findings, key=_span):
        ranks[finding.kind] += 1
        name = finding_id(line_id, finding.kind, ranks[finding.kind])
        named.append(finding.model_copy(update={"id": name}))
    return tuple(sorted(named, key=lambda finding: -SEVERITIES.index(finding.severity)))


def _count_answers(claims: Sequence[Claim]) -> int:
    return len({claim.answer for claim in claims})


def _span(finding: Finding) -> Span:
    return Span(finding.start_s, finding.end_s)
