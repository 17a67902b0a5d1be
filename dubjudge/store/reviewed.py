"""Measured results with reviewers' work applied."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.findings import SEVERITIES, Finding, Severity
from dubjudge.core.verdict import Status
from dubjudge.store.reviews import Review

_STATUS: dict[Severity, Status] = {"minor": "pass", "major": "review", "critical": "fail"}
_BEST_FIRST = tuple(_STATUS.values())


def reviewed(audit: Audit, dub: int, reviews: Iterable[Review]) -> Audit:
    """The audit of the dub at this position, with decisions, added findings and their effect."""
    decisions = []
    added: dict[str | None, list[Finding]] = defaultdict(list)
    for review in reviews:
        if review.place and review.place.dub == dub:
            if review.kind == "decision":
                decisions.append(review.decision())
            elif review.kind == "finding":
                added[review.place.line_id].append(review.finding())
    if not decisions and not added:
        return audit

    audit = audit.model_copy(update={"decisions": tuple(decisions)})
    rulings = audit.rulings()
    lines = tuple(_reviewed_line(line, added.get(line.id, ()), rulings) for line in audit.lines)
    status = _restated(
        audit.status,
        explained=[status_of(audit.findings, {}), *(line.status for line in audit.lines)],
        now=[status_of(audit.findings, rulings), *(line.status for line in lines)],
    )
    changes = audit.changes
    if changes:
        listed = {*changes.remaining, *changes.new}
        since = (f.id for findings in added.values() for f in findings if f.id not in listed)
        changes = changes.model_copy(update={"new": (*changes.new, *since)})
    return audit.model_copy(update={"lines": lines, "status": status, "changes": changes})


def _reviewed_line(
    line: AuditLine, added: Sequence[Finding], rulings: Mapping[str, str]
) -> AuditLine:
    if not added and not any(finding.id in rulings for finding in line.findings):
        return line
    findings = sorted((*line.findings, *added), key=lambda f: -SEVERITIES.index(f.severity))
    status = _restated(
        line.status, explained=[status_of(line.findings, {})], now=[status_of(findings, rulings)]
    )
    return line.model_copy(update={"findings": tuple(findings), "status": status})


def _restated(published: Status, *, explained: list[Status], now: list[Status]) -> Status:
    """A published status that its findings do not explain has a cause that no waiver removes."""
    is_explained = published in explained or _worst([published, *explained]) != published
    return _worst(now if is_explained else [published, *now])


def status_of(findings: Iterable[Finding], rulings: Mapping[str, str]) -> Status:
    statuses: list[Status] = ["pass"]
    for finding in findings:
        ruling = rulings.get(finding.id)
        if ruling != "waive":
            statuses.append(_STATUS[finding.severity])
        if ruling == "confirm":
            statuses.append("review")
    return _worst(statuses)


def _worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_BEST_FIRST.index)
