"""A fault, placed in time."""

from collections.abc import Iterable
from typing import Literal, Protocol, Self, get_args

from pydantic import Field, model_validator

from dubjudge.core.kinds import DIMENSION_OF_KIND, Dimension, kind_of
from dubjudge.core.record import Record

Severity = Literal["minor", "major", "critical"]
Origin = Literal["measured", "model", "both", "reviewer"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Finding(Record):
    """One fault in one dub."""

    id: str = Field(
        min_length=1,
        description="Made from the line, the kind and the rank among that kind, so that it "
        "survives a redelivery.",
    )
    origin: Origin = Field(
        description="Who found it: a measurement, a language model, both, or a reviewer."
    )
    dimension: Dimension | None = Field(
        description="The dimension that it counts against; null for a whole programme's finding."
    )
    kind: str = Field(
        pattern=r"^[a-z][a-z_]*$",
        description="What sort of fault it is, such as `click`. Later releases may add kinds.",
    )
    start_s: float = Field(ge=0, description="Where it starts, in seconds into the dub's file.")
    end_s: float = Field(ge=0, description="Where it ends, in seconds into the dub's file.")
    severity: Severity = Field(
        description="Under the chosen profile: minor passes, major needs review, critical fails."
    )
    confidence: float = Field(ge=0, le=1, description="How sure the finder is, from 0 to 1.")
    message: str = Field(min_length=1, description="What is wrong, in plain words.")
    evidence: dict[str, float] = Field(
        description="The numbers behind it. Each name ends in its unit, if it has one."
    )
    fix: str = Field(description="What to do about it.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.end_s < self.start_s:
            raise ValueError(f"the span ends ({self.end_s}) before it starts ({self.start_s})")
        expected = DIMENSION_OF_KIND.get(self.kind, self.dimension)
        if self.dimension != expected:
            raise ValueError(f"a {self.kind} finding belongs to {expected}, not {self.dimension}")
        return self


class _Graded(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def severity(self) -> Severity: ...


def gate_faults(faults: Iterable[_Graded]) -> list[str]:
    """The kinds of critical content fault, each once. A dub with one loses to a dub with none."""
    critical = dict.fromkeys(fault.kind for fault in faults if fault.severity == "critical")
    return [kind for kind in critical if kind_of(kind).dimension == "content"]


def finding_id(line_id: str | None, kind: str, rank: int) -> str:
    """The id of a line's `rank`th finding of a kind, counted from 1 in order of time."""
    return f"{line_id or 'line'}:{kind}:{rank}"
