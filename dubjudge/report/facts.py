"""The counts and wordings that the terminal reports, the exports and the pages share."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple, get_args

from dubjudge.core.audit import GIST_ONLY, Audit, AuditLine
from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.spans import Seconds
from dubjudge.core.verdict import Status

NO_CHARACTER = "(no character)"
# A finding that a reviewer added is carried to the next delivery whatever that sounds like.
NOT_MEASURED = "A reviewer added it, so listen again to tell."
STATUSES: tuple[Status, ...] = get_args(Status)  # best first


class CharacterRow(NamedTuple):
    name: str
    statuses: Counter[Status]
    commonest_kind: str


def text_label(audit: Audit) -> str:
    """What the lines' texts are. An actor must not take a subtitle for the words to record."""
    return "Subtitle" if any(note.endswith(GIST_ONLY) for note in audit.notes) else "Script"


def waived_ids(audit: Audit) -> set[str]:
    return {found for found, ruling in audit.rulings().items() if ruling == "waive"}


def standing(findings: Iterable[Finding], waived: set[str]) -> list[Finding]:
    """The findings that nobody waived, worst first."""
    kept = (finding for finding in findings if finding.id not in waived)
    return sorted(kept, key=lambda finding: -SEVERITIES.index(finding.severity))


def badness(status: Status, findings: Iterable[Finding]) -> tuple[int, ...]:
    """A sort key for lines: by status, then by how many findings they have of each severity."""
    counts = Counter(finding.severity for finding in findings)
    return (STATUSES.index(status), *(counts[severity] for severity in reversed(SEVERITIES)))


def count_statuses(lines: Iterable[AuditLine]) -> Counter[Status]:
    return Counter(line.status for line in lines)


def count_preferred(audit: Audit) -> int:
    return sum(line.preferred == audit.dub for line in audit.lines)


def character_rows(audit: Audit) -> list[CharacterRow]:
    """A row per character, the one with most failed lines first. Empty if the cues name nobody."""
    if not any(line.character for line in audit.lines):
        return []
    parts: dict[str, list[AuditLine]] = {}
    for line in audit.lines:
        parts.setdefault(line.character or NO_CHARACTER, []).append(line)
    waived = waived_ids(audit)
    rows = [
        CharacterRow(name, count_statuses(lines), _commonest_kind(lines, waived))
        for name, lines in parts.items()
    ]
    return sorted(
        rows, key=lambda r: (-r.statuses["fail"], -r.statuses["review"], -r.statuses["pass"])
    )


def _commonest_kind(lines: Iterable[AuditLine], waived: set[str]) -> str:
    """Such as `click (3)`. Minor findings are left out, and a tie goes to the more severe kind."""
    findings = standing((finding for line in lines for finding in line.findings), waived)
    kinds = Counter(kind_words(f) for f in findings if f.severity != "minor")
    return next((f"{kind} ({count})" for kind, count in kinds.most_common(1)), "")


def describe_changes(audit: Audit) -> str:
    if (changes := audit.changes) is None:
        return ""
    return f"{len(changes.fixed)} fixed, {len(changes.remaining)} remaining, {len(changes.new)} new"


def describe_span(finding: Finding) -> str:
    start, end = f"{finding.start_s:.2f}", f"{finding.end_s:.2f}"
    return f"{start} s" if start == end else f"{start}–{end} s"


def kind_words(finding: Finding) -> str:
    return finding.kind.replace("_", " ")


def short_name(audit: Audit) -> str:
    return PurePath(audit.dub).name or audit.dub


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def minutes(time_s: Seconds, decimals: int = 0) -> str:
    """`1:02.500`, or from an hour on, `1:01:02.500`."""
    whole_s, fraction = divmod(round(time_s * 10**decimals), 10**decimals)
    hours, minute, second = whole_s // 3600, whole_s // 60 % 60, whole_s % 60
    text = f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
    return f"{text}.{fraction:0{decimals}}" if decimals else text
