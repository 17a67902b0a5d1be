"""The `--fail-on` gate."""

from collections.abc import Iterable

from dubjudge.cli.exits import Exit
from dubjudge.core.verdict import Status
from dubjudge.report.facts import STATUSES


def gate(statuses: Iterable[Status], fail_on: Status | None) -> Exit:
    """Trips when any of the lines' statuses is `fail_on` or worse."""
    failing = STATUSES[STATUSES.index(fail_on) :] if fail_on else ()
    return Exit.GATE_TRIPPED if any(status in failing for status in statuses) else Exit.DONE
