"""Which of a file's audio streams the user means."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from dubjudge.audio.tracks import UnusableAudioError
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language

if TYPE_CHECKING:
    from av import AudioStream

_MAX_LISTED = 16


def choose_stream(streams: Sequence["AudioStream | None"], wanted: str | None, flag: str) -> int:
    """Its index among the audio streams. None stands for a plain file's one, which has no tags."""
    if wanted is None:
        if len(streams) == 1:
            return 0
        problem = f"it has {len(streams)} audio streams"
    else:
        matches = _matches(streams, wanted.strip().casefold())
        if len(matches) == 1:
            return matches[0]
        count = f"{len(matches)} audio streams match" if matches else "no audio stream matches"
        problem = f"{count} '{printable(wanted)}'"
    listed = [describe_stream(streams, index) for index in range(len(streams))]
    if len(listed) > _MAX_LISTED:
        listed[_MAX_LISTED:] = ["…"]
    raise UnusableAudioError(f"{problem}; choose with {flag}: {', '.join(listed)}")


def describe_stream(streams: Sequence["AudioStream | None"], index: int) -> str:
    stream = streams[index]
    details = list(_labels(stream))
    if stream is not None and stream.codec_context is not None:
        details.append(stream.layout.name)
    shown = ", ".join(printable(detail[:60]) for detail in details if detail)
    return f"{index + 1} ({shown})" if shown else str(index + 1)


def _labels(stream: "AudioStream | None") -> tuple[str, str]:
    """The language tag and the title."""
    tags = {} if stream is None else {k.lower(): v for k, v in stream.metadata.items()}
    language = tags.get("language", "")
    return "" if language == "und" else language, tags.get("title") or tags.get("name", "")


def _matches(streams: Sequence["AudioStream | None"], key: str) -> list[int]:
    if key.isdecimal():
        return [index for index in range(len(streams)) if key.lstrip("0") == str(index + 1)]
    labels = [_labels(stream) for stream in streams]
    exact = [i for i, pair in enumerate(labels) if key and key in map(str.casefold, pair)]
    if exact or not (language := _language(key)):
        return exact
    return [i for i, (tag, _) in enumerate(labels) if _language(tag) == language]


def _language(text: str) -> str | None:
    with suppress(InputError):
        return resolve_language(text)
    return None
