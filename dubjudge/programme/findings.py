"""Make, grade and number the findings that an audit adds to the judge's."""

from collections import Counter
from collections.abc import Iterable, Sequence

from dubjudge.core.findings import SEVERITIES, Finding, Severity, finding_id
from dubjudge.core.kinds import KINDS
from dubjudge.core.spans import Span
from dubjudge.judges.profiles import Profile

# In place of a line's id, in the id of a finding on the whole track.
PROGRAMME_ID = "programme"


def new_finding(
    kind: str,
    span: Span,
    severity: Severity,
    confidence: float,
    message: str,
    evidence: dict[str, float] | None = None,
) -> Finding:
    """Its id is provisional, until `numbered` sees it beside the others of its line."""
    return Finding(
        id=finding_id(PROGRAMME_ID, kind, 1),
        origin="measured",
        dimension=KINDS[kind].dimension,
        kind=kind,
        start_s=max(0.0, round(span.start_s, 3)),
        end_s=max(0.0, round(span.end_s, 3)),
        severity=severity,
        confidence=round(confidence, 2),
        message=message,
        evidence={name: round(value, 5) for name, value in (evidence or {}).items()},
        fix=KINDS[kind].fix,
    )


def not_judged(span: Span, cause: str | None) -> Finding:
    return new_finding("unassessed", span, "major", 1.0, f"Not judged: {cause}")


def span_of(finding: Finding) -> Span:
    return Span(finding.start_s, finding.end_s)


def regraded(finding: Finding, severity: Severity, why: str) -> Finding:
    return finding.model_copy(update={"severity": severity, "message": f"{finding.message} {why}"})


def eased(finding: Finding, why: str, profile: Profile, to: Severity = "minor") -> Finding:
    """Less severe, with the reason. A severity that the profile insists on stands."""
    severity = profile.severity(finding.kind, to) or to
    is_lower = SEVERITIES.index(severity) < SEVERITIES.index(finding.severity)
    return regraded(finding, severity, why) if is_lower else finding


def under_profile(finding: Finding, profile: Profile) -> Finding | None:
    """With the severity that the profile gives it. None if the profile ignores its kind."""
    severity = profile.severity(finding.kind, finding.severity)
    return finding.model_copy(update={"severity": severity}) if severity else None


def numbered(
    findings: Sequence[Finding], line_id: str, after: Iterable[Finding] = ()
) -> list[Finding]:
    """With their ids, in the order given. `after` are those that already go by this `line_id`."""
    ranks = Counter(finding.kind for finding in after)
    named = list(findings)
    for index, finding in sorted(enumerate(findings), key=lambda pair: span_of(pair[1])):
        ranks[finding.kind] += 1
        name = finding_id(line_id, finding.kind, ranks[finding.kind])
        named[index] = finding.model_copy(update={"id": name})
    return named


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda f: (-SEVERITIES.index(f.severity), span_of(f))))
