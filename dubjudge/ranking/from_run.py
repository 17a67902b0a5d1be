"""An audit's stored results, read as a contest between its dubs. Nothing is judged again."""

from collections.abc import Sequence
from pathlib import PurePath

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.errors import InputError, visible
from dubjudge.core.excerpts import Playback
from dubjudge.core.files import printable
from dubjudge.judges.profiles import Profile
from dubjudge.ranking.contest import Contest, Entrant, Heat
from dubjudge.ranking.figures import TakeStatus
from dubjudge.ranking.reward import reward_of
from dubjudge.report.facts import standing, waived_ids
from dubjudge.store.run import Run


def read_contest(run: Run, profile: Profile) -> Contest:
    """Statuses and rewards follow reviewers' decisions. Comparisons are as they were measured."""
    audits = run.audits()
    if len(audits) < 2:
        raise InputError(
            f"{printable(run.folder)}: a ranking needs two dubs, and this run has one; "
            "give them all to one audit."
        )
    systems = _names(audits)
    heats = {line.id: Heat(line.id, line.id) for audit in audits for line in audit.lines}
    for dub, (system, audit) in enumerate(zip(systems, audits, strict=True)):
        waived = waived_ids(audit)
        for heat in heats.values():
            heat.entrants[system] = Entrant(system=system, audio=None, status="missing")
        for line in audit.lines:
            hearing = run.playback(dub, line.id)
            if hearing is None or hearing.scores is None:
                heats[line.id].entrants[system] = _not_judged(system, line, hearing)
                continue
            reward = reward_of(
                line.status, hearing.scores, standing(line.findings, waived), profile
            )
            heats[line.id].entrants[system] = Entrant(
                system=system, audio=visible(audit.dub), status=line.status, reward=reward
            )
    for line_id, a, b, verdict in run.comparisons():
        heats[line_id].note(systems[a], systems[b], verdict)
    return Contest(systems, list(heats.values()), signatures={each.signature for each in audits})


def _not_judged(system: str, line: AuditLine, hearing: Playback | None) -> Entrant:
    # Where the source has no clip either, the fault is not the dub's.
    is_dubs_fault = hearing is not None and hearing.reference is not None and hearing.dub is None
    if is_dubs_fault and any(finding.kind == "silent" for finding in line.findings):
        return Entrant(system=system, audio=None, status="missing")
    status: TakeStatus = "unreadable" if is_dubs_fault else "unjudged"
    reasons = (f.message for f in line.findings if f.kind in ("unassessed", "silent"))
    return Entrant(system=system, audio=None, status=status, error=next(reasons, "Not judged."))


def _names(audits: Sequence[Audit]) -> list[str]:
    """As much of the end of each path as tells the dubs apart, or else their positions too."""
    paths = [PurePath(visible(audit.dub)) for audit in audits]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = [str(PurePath(*path.parts[-depth:])) for path in paths]
        if len(set(names)) == len(names):
            return names
    return [f"{path.name} ({position})" for position, path in enumerate(paths, start=1)]
