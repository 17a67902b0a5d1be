"""What the language model writes: a verdict's words and choices, without what is computed.

The types admit all that the grammar does, blank sentences and backward spans included, so a
finished answer always parses. `claims` and `prose` decide what of it to keep.
"""

import json
import re
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dubjudge.core.kinds import ARTIFACT_KINDS, DIMENSION_OF_KIND, KINDS
from dubjudge.core.record import Record

# Outlines unrolls a bounded list, so each further item adds to the compile time.
MAX_SPANS = 4


def _in_tenths(time: object) -> object:
    """A server that enforces no pattern lets a model write 2, or "1.25"."""
    is_seconds = re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", text := str(time))
    return f"{float(text):.1f}" if is_seconds else time


# Seconds as text: Outlines cannot bound a number, and a model may write digits without end.
Time = Annotated[str, Field(pattern=r"^[0-9]{1,3}\.[0-9]$"), BeforeValidator(_in_tenths)]
# Nothing that only the model heard is critical, unless a profile makes it so.
HeardSeverity = Literal["minor", "major"]
Grade = Literal["good", "flawed", "unknown"]
if TYPE_CHECKING:
    ArtifactKind = str
    AnyKind = str
else:
    ArtifactKind = Literal[ARTIFACT_KINDS]
    AnyKind = Literal[tuple(kind for kind in DIMENSION_OF_KIND if KINDS[kind].is_offered_to_model)]


class WrittenAnchor(Record):
    voice: str
    emotion: str
    pacing: str
    cue: str


class ArtifactSpan(Record):
    candidate: Literal["A", "B"]
    kind: ArtifactKind
    start_s: Time
    end_s: Time
    severity: HeardSeverity


class _Observed(Record):
    a: str
    b: str


class Won(_Observed):
    winner: Literal["A", "B"]


class Undecided(_Observed):
    winner: Literal["tie", "unknown"]
    tie_note: str


class _ObservedWithSpans(_Observed):
    spans: tuple[ArtifactSpan, ...] = Field(max_length=MAX_SPANS)


class ArtifactsWon(_ObservedWithSpans):
    winner: Literal["A", "B"]


class ArtifactsUndecided(_ObservedWithSpans):
    winner: Literal["tie", "unknown"]
    tie_note: str


class ComparedDimensions(Record):
    content: Won | Undecided
    speaker: Won | Undecided
    emotion: Won | Undecided
    timing: Won | Undecided
    pronunciation: Won | Undecided
    artifacts: ArtifactsWon | ArtifactsUndecided


class WrittenOverall(Record):
    rationale: str
    winner: Literal["A", "B", "tie"]


class CompareAnswer(Record):
    """On two dubs. A and B are the order in which the model heard them."""

    anchor: WrittenAnchor
    dimensions: ComparedDimensions
    overall: WrittenOverall


class Rated(Record):
    observation: str
    rating: Grade


class RatedDimensions(Record):
    content: Rated
    speaker: Rated
    emotion: Rated
    timing: Rated
    pronunciation: Rated
    artifacts: Rated


class FaultSpan(Record):
    kind: AnyKind
    start_s: Time
    end_s: Time
    severity: HeardSeverity


class CheckAnswer(Record):
    """On one dub."""

    anchor: WrittenAnchor
    dimensions: RatedDimensions
    faults: tuple[FaultSpan, ...] = Field(max_length=MAX_SPANS)


@cache
def grammar_of(answer: type[Record], max_string_length: int | None = None) -> str:
    """The JSON Schema that holds a model to this answer.

    A limit on strings lets random weights finish. With a real vocabulary it costs minutes and
    gigabytes to compile, so the judges set none.
    """
    whole = answer.model_json_schema()

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        """With references written out, and without the words that constrain nothing."""
        if "$ref" in node:
            return plain(whole["$defs"][node["$ref"].rpartition("/")[2]])
        kept = {k: v for k, v in node.items() if k not in ("$defs", "title", "description")}
        if "properties" in kept:
            kept["properties"] = {name: plain(each) for name, each in kept["properties"].items()}
        if "anyOf" in kept:
            kept["anyOf"] = [plain(each) for each in kept["anyOf"]]
        if "items" in kept:
            kept["items"] = plain(kept["items"])
        if max_string_length is not None and kept == {"type": "string"}:
            kept["maxLength"] = max_string_length
        return kept

    return json.dumps(plain(whole), separators=(",", ":"))
