"""What the page asks to have saved. It resends until it hears back, so a repeat saves nothing."""

from typing import Annotated

from pydantic import Field

from dubjudge.audio.stream import MAX_DURATION_S
from dubjudge.core.audit import Decision
from dubjudge.core.findings import Severity
from dubjudge.core.record import Record
from dubjudge.store.revisions import Snapshot
from dubjudge.store.run import Run

# A line may be padded past the end of its track.
Time = Annotated[float, Field(ge=0, le=2 * MAX_DURATION_S, allow_inf_nan=False)]


class Write(Record):
    revision: str = Field(alias="edition")  # as the page, and the writes it has kept, spell it
    dub: int

    def is_saved_in(self, snapshot: Snapshot) -> bool:
        is_there = snapshot.revision == self.revision and 0 <= self.dub < len(snapshot.audits)
        return is_there and self._is_among(snapshot)

    def _is_among(self, snapshot: Snapshot) -> bool:
        raise NotImplementedError

    def save(self, run: Run) -> None:
        raise NotImplementedError


class NewDecision(Write):
    decision: Decision  # with the browser's time, which tells a repeat from a change of mind

    def _is_among(self, snapshot: Snapshot) -> bool:
        return self.decision in snapshot.audits[self.dub].decisions

    def save(self, run: Run) -> None:
        run.decide(self.dub, self.decision)


class NewFinding(Write):
    line_id: str
    kind: str
    start_s: Time
    end_s: Time
    severity: Severity
    message: str
    reviewer: str | None

    def _is_among(self, snapshot: Snapshot) -> bool:
        line = snapshot.lines[self.dub].get(self.line_id)
        rulings = snapshot.audits[self.dub].rulings()
        names = {"kind", "start_s", "end_s", "severity", "message"}
        return any(
            finding.model_dump(include=names) == self.model_dump(include=names)
            for finding in (line.findings if line else ())
            if finding.origin == "reviewer" and rulings.get(finding.id) != "waive"
        )

    def save(self, run: Run) -> None:
        run.add_finding(**self.model_dump(exclude={"revision"}))
