"""What a run of labelling left out, and why."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Tally:
    """Counts by reason. `warn` hears at once of each row in error."""

    warn: Callable[[str], None]
    errors: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    unanswered: Counter[str] = field(default_factory=Counter)  # the labels were kept
    unmade: Counter[str] = field(default_factory=Counter)  # by kind of fault

    def add_error(self, row_id: str | None, cause: str, outcome: str = "was left out") -> None:
        self.errors += 1
        self.warn(f"{f'Row {row_id}' if row_id else 'A row'} {outcome}: {cause}")
