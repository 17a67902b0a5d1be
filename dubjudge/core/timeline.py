"""Where a clip holds speech, for drawing."""

from dataclasses import dataclass

from dubjudge.core.spans import Seconds, Span


@dataclass(frozen=True)
class Track:
    """One clip's length and speech, in seconds into its file."""

    duration_s: Seconds
    speech: tuple[Span, ...]
