"""Make an audit's own findings, and put all of a line's in order."""

from collections import Counter
from collections.abc import Iterable

from dubjudge.core.findings import SEVERITIES, Finding, Severity, finding_id
from dubjudge.core.kinds import (
    KINDS,
)
from dubjudge.core.spans import Span
from dubjudge.judges.profiles import Profile

PROGRAMME_ID = "programme"


def new_finding(
    kind: str,
    span: Span,
    severity: Severity,
    confidence: float,
    message: str,
    evidence: dict[str, float],
) -> Finding:
    """It gets its id from `settled`."""
    return Finding(
        id=kind,
        origin="measured",
        dimension=KINDS[kind].dimension,
        kind=kind,
        start_s=max(0.0, round(span.start_s, 3)),
        end_s=max(0.0, round(span.end_s, 3)),
        severity=severity,
        confidence=round(confidence, 2),
        message=message,
        evidence={name: round(value, 5) for name, value in evidence.items()},
        fix=KINDS[kind].fix,
    )


def span_of(finding: Finding) -> Span:
    return Span(finding.start_s, finding.end_s)


def eased(finding: Finding, why: str, profile: Profile, to: Severity = "minor") -> Finding:
    """Less severe, with the reason. A severity that the profile insists on stands."""
    severity = profile.severity(finding.kind, to) or to
    if SEVERITIES.index(severity) >= SEVERITIES.index(finding.severity):
        return finding
    return finding.model_copy(update={"severity": severity, "message": f"{finding.message} {why}"})


def under_profile(findings: Iterable[Finding], profile: Profile) -> list[Finding]:
    return [
        finding.model_copy(update={"severity": severity})
        for finding in findings
        if (severity := profile.severity(finding.kind, finding.severity))
    ]


def settled(
    findings: Iterable[Finding], line_id: str, after: Iterable[Finding] = ()
) -> tuple[Finding, ...]:
    """With their ids, worst first. `after` are those that already go by this `line_id`."""
    ranks = Counter(finding.kind for finding in after)
    named = []
    for finding in sorted(findings, key=span_of):
        ranks[finding.kind] += 1
        name = finding_id(line_id, finding.kind, ranks[finding.kind])
        named.append(finding.model_copy(update={"id": name}))
    return tuple(sorted(named, key=lambda finding: -SEVERITIES.index(finding.severity)))
