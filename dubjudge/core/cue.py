"""A line of a script."""

from dataclasses import dataclass

from dubjudge.core.spans import Span


@dataclass(frozen=True)
class Cue:
    """Its id is unique in its sheet. Texts are plain, and None where the sheet has none."""

    id: str
    span: Span  # in seconds from the start of the source track
    text: str | None = None
    source_text: str | None = None
    character: str | None = None
