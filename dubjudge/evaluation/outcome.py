"""A labelled row, and what a judge made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dubjudge.core.spans import Seconds
from dubjudge.core.verdict import Assessment, Candidate, RowError, Verdict
from dubjudge.formats.labelled import LabelledRow

Result = Verdict | Assessment | RowError


@dataclass(frozen=True)
class Outcome:
    """`swapped` is the result with A and B exchanged; `speech_s` is per clean side."""

    labelled: LabelledRow
    result: Result
    swapped: Result | None = None
    speech_s: Mapping[str, Seconds] = field(default_factory=dict)

    def candidate(self, side: str) -> Candidate | None:
        """None for a row in error."""
        if isinstance(self.result, Verdict):
            return getattr(self.result.candidates, side)
        return None if isinstance(self.result, RowError) else self.result
