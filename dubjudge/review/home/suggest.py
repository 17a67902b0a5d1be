"""What the form proposes, from the names and headers of the files that were picked."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from dubjudge.audio import decoders
from dubjudge.audio.headers import pictures
from dubjudge.audio.stream import AudioStream, stream_labels
from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.languages import LANGUAGES, language_name
from dubjudge.formats.cues.languages import language_code
from dubjudge.formats.cues.read import SUBTITLE_SUFFIXES, read_cues
from dubjudge.formats.timecode import Clock
from dubjudge.review.home.folder import Folder, is_video_name, kind_of_file
from dubjudge.review.home.order import MAX_NAME_BYTES, NOT_IN_A_NAME
from dubjudge.store.lineage import has_same_name
from dubjudge.store.run import Run

_WORD = re.compile(r"[^\W_]+")
# The region of "pt-BR" would pass for Breton.
_WITH_REGION = re.compile(r"(?<![^\W_])([a-z]{2})(?:[-_](?:[A-Z]{2}|419)|-(?:br|ca))(?![^\W_])")
# Codes that are English words too, and so count only between dots: "ep1.it.wav", not "fix_it.wav".
_ALSO_WORDS = re.compile(r"a[ms]|be|h[eia]|i[dst]|m[ry]|no|so|ben|cat|fin|mac|may|per|sin|sun")
_SCRIPT_WORDS = frozenset({"script", "dialogue", "dialog", "adr", "adaptation", "cues"})
_SUBTITLE_WORDS = frozenset({"sub", "subs", "subtitle", "subtitles", "sdh", "cc", "captions"})
# Subtitles are wrapped to about 42 characters, and a script is not wrapped.
_MIN_WRAPPED_SHARE = 0.2
_MAX_SUBTITLE_ROW = 45
_ANY_LENGTH_S = 24 * 3600


@dataclass(frozen=True)
class _Stream:
    number: str
    label: str
    language: str | None
    is_aside: bool  # a commentary or an audio description
    channels: list[str]


@dataclass(frozen=True)
class _Media:
    """A folder of lines has no streams."""

    name: str
    streams: list[_Stream] = field(default_factory=list)
    has_picture: bool = False
    subtitle_languages: list[str | None] = field(default_factory=list)


class _Guess(NamedTuple):
    value: Any = None
    why: str = ""


def suggest(
    folder: Folder, source: str, dubs: list[str], text: str | None, chosen: dict[str, str]
) -> dict[str, Any]:
    """The files' streams, and a guess for each field. `chosen` has the fields that she has set."""
    original = _read_media(folder, source)
    guesses: dict[str, _Guess] = {}

    def settle(name: str, guess: _Guess) -> Any:
        guesses[name] = _Guess(chosen[name] or None) if name in chosen else guess
        return guesses[name].value

    own = settle("stream.0", _main_stream(original, chosen.get("source_language")))
    spoken = settle("source_language", _language_of(original, own))
    if not dubs:
        dubs = list(filter(None, [settle("file.1", _likely_dub(folder, original, own, spoken))]))
    delivered = [original if dub == source else _read_media(folder, dub) for dub in dubs]
    taken = [(source, own)]
    for number, dub in enumerate(delivered, 1):
        used = [stream for name, stream in taken if name == dub.name]
        wanted = chosen.get("target_language") or (text and _language_in_name(text))
        taken.append(
            (dub.name, settle(f"stream.{number}", _main_stream(dub, wanted, used, spoken)))
        )

    if delivered:
        heard = _language_of(delivered[0], taken[1][1])
        if not heard.value and text and (written := _language_in_name(text)) != spoken:
            heard = _Guess(written, "From the text's name." if written else "")
        target = settle("target_language", heard)
        text = text or settle("text", _likely_text(folder, delivered[0], target, spoken))
        *earlier, free = _run_names(folder, delivered[0].name, target)
        settle("name", _Guess(free))
        own_runs = (run for run in reversed(earlier) if _holds_dub(folder, run, delivered[0].name))
        if previous := next(own_runs, None):
            settle("previous", _Guess(previous, "It is named like this dub."))
    if text:
        settle("text_is", _script_or_subtitles(folder, text, spoken))
    if original.streams and not original.has_picture:
        settle("video", _likely_picture(folder, original, delivered))
    return {
        "tracks": [asdict(media) for media in (original, *delivered)],
        "guesses": {name: guess._asdict() for name, guess in guesses.items()},
    }


def _read_media(folder: Folder, name: str) -> _Media:
    from av.stream import Disposition

    if os.path.isdir(path := folder.path(name)):  # noqa: PTH112 - it answers for any name
        return _Media(name)
    asides = Disposition.comment | Disposition.visual_impaired
    try:
        with open_input(path) as file:
            if (framing := decoders.whole_framing(file)).plain_pcm:
                return _Media(name, [_Stream("1", "1", None, False, _channels(path, "1"))])
            with decoders.open_container(file, framing) as container:
                streams = []
                for number, stream in enumerate(decoders.sound_streams(container), 1):
                    tag, title = stream_labels(stream)
                    code = language_code(tag)
                    details = filter(None, (language_name(code) if code else tag, title[:60]))
                    label = printable(f"{number}: {', '.join(details) or 'no language tag'}")
                    is_aside = bool(stream.disposition & asides) or "comment" in title.casefold()
                    channels = _channels(path, str(number))
                    streams.append(_Stream(str(number), label, code, is_aside, channels))
                tags = [stream_labels(track)[0] for track in container.streams.subtitles]
                return _Media(
                    name, streams, bool(pictures(container)), list(map(language_code, tags))
                )
    except decoders.UnusableAudioError as error:
        raise InputError(f"{printable(name)}: {error}.") from error


def _channels(path: Path, stream: str) -> list[str]:
    """Each channel's name, or "". One stream that cannot be read must not hide the others."""
    with suppress(InputError):
        tags = AudioStream(path, stream, "").tags
        return [name or side for name, side in zip(tags.track_names, tags.speakers, strict=True)]
    return []


def _main_stream(
    media: _Media, wanted: str | None, used: list[str] | None = None, unwanted: str | None = None
) -> _Guess:
    if len(media.streams) < 2:
        return _Guess()
    best = min(
        media.streams,
        key=lambda stream: (
            stream.number in (used or ()),
            stream.is_aside,
            bool(wanted) and stream.language != wanted,
            bool(unwanted) and stream.language == unwanted,
        ),
    )
    return _Guess(best.number, f"It has {len(media.streams)} audio streams; check this one.")


def _language_of(media: _Media, number: str | None) -> _Guess:
    tagged = next((s.language for s in media.streams if s.number == (number or "1")), None)
    # Encoders tag a lone stream as English by default, and a name is somebody's choice.
    if len(media.streams) < 2 and (named := _language_in_name(media.name)):
        return _Guess(named, "From its name.")
    return _Guess(tagged, "From the stream's tag.") if tagged else _Guess()


def _likely_dub(folder: Folder, source: _Media, stream: str | None, spoken: str | None) -> _Guess:
    rest = (s for s in source.streams if s.number != (stream or "1") and not s.is_aside)
    if others := {language_name(s.language) for s in rest if s.language not in (spoken, None)}:
        return _Guess(source.name, f"It also holds {' and '.join(sorted(others))}.")
    kind = "media" if source.streams else "folder"
    twins = [
        name
        for name in _namesakes(folder, source.name, kind)
        if _language_in_name(name) not in (spoken, None)
    ]
    return _Guess(twins[0], "It is named like the source.") if len(twins) == 1 else _Guess()


def _likely_text(folder: Folder, dub: _Media, target: str | None, spoken: str | None) -> _Guess:
    texts = {name: _language_in_name(name) for name in _namesakes(folder, dub.name, "text")}
    for language in (target, None):
        fitting = [name for name, own in texts.items() if own == language]
        # A script says more than subtitles do.
        scripts = [name for name in fitting if not _SUBTITLE_WORDS & set(_words(name))]
        if len(best := scripts or fitting) == 1:
            return _Guess(best[0], "It is named like the dub.")
        if best:
            return _Guess()
    if any(tag == target or (not target and tag != spoken) for tag in dub.subtitle_languages):
        return _Guess(dub.name, "The video has a subtitle track.")
    return _Guess()


def _likely_picture(folder: Folder, source: _Media, dubs: list[_Media]) -> _Guess:
    if filmed := [dub.name for dub in dubs if dub.has_picture]:
        return _Guess(filmed[0], "The dub's file has a picture.")
    videos = [name for name in _namesakes(folder, source.name, "media") if is_video_name(name)]
    return _Guess(videos[0], "It is named like the source.") if len(videos) == 1 else _Guess()


def _script_or_subtitles(folder: Folder, name: str, spoken: str | None) -> _Guess:
    path, words = folder.path(name), set(_words(name))
    if kind_of_file(name) == "media":
        return _Guess("subtitles", "A video's own text is subtitles.")
    if words & _SCRIPT_WORDS:
        return _Guess("cues", "Its name says so.")
    if words & _SUBTITLE_WORDS:
        return _Guess("subtitles", "Its name says so.")
    if path.suffix.lower() not in SUBTITLE_SUFFIXES:
        return _Guess("cues", "A table is usually a script.")
    # What is wrong with it is said on starting, when the frame rate and the length are known.
    with suppress(InputError):
        cues = read_cues(
            path,
            clock=Clock(None, None),
            duration_s=_ANY_LENGTH_S,
            source_language=spoken,
            target_language=_language_in_name(name),
        ).cues
        if 2 * sum(bool(cue.character) for cue in cues) > len(cues):
            return _Guess("cues", "It names its characters.")
        wrapped = sum(len(c.rows) > 1 and max(map(len, c.rows)) <= _MAX_SUBTITLE_ROW for c in cues)
        if wrapped >= _MIN_WRAPPED_SHARE * len(cues):
            return _Guess("subtitles", "Its lines are wrapped for the screen.")
    return _Guess("cues", "Nothing marks it as subtitles.")


def _run_names(folder: Folder, dub: str, target: str | None) -> Iterator[str]:
    """The names that this dub's runs get, up to the first that is free."""
    path = PurePosixPath(dub)
    stem = path.stem if kind_of_file(dub) else path.name
    if target and _language_in_name(path.name) != target:
        stem += f".{target}"
    short = printable(stem).encode()[: MAX_NAME_BYTES - 10].decode(errors="ignore")
    stem = NOT_IN_A_NAME.sub("-", short).strip(" .") or "audit"
    for number in count(1):
        yield (name := stem if number == 1 else f"{stem}-{number}")
        if not os.path.lexists(folder.root / name):
            return


def _holds_dub(folder: Folder, run_name: str, dub: str) -> bool:
    """Vendors deliver files of one name in their own folders, and must not share waivers."""
    with suppress(InputError), Run.open(folder.tree(run_name)) as run:
        paths = (str(folder.root / name) for name in run.dub_names())
        return any(has_same_name(path, str(folder.root / dub)) for path in paths)
    return False


def _namesakes(folder: Folder, name: str, kind: str) -> list[str]:
    """Its neighbours whose names differ only in a language, or in saying what they are."""

    def title(of: str) -> list[str]:
        labels = _SCRIPT_WORDS | _SUBTITLE_WORDS
        return [word for word in _words(of) if word not in labels and not _language_of_word(word)]

    wanted, neighbours = title(name), folder.entries(PurePosixPath(name).parent.as_posix())
    return [
        e.name for e in neighbours if e.kind == kind and e.name != name and title(e.name) == wanted
    ]


def _words(name: str) -> list[str]:
    path = PurePosixPath(name)
    stem = path.stem if kind_of_file(name) else path.name
    bare = _WITH_REGION.sub(lambda tag: tag[1] if tag[1] in LANGUAGES else tag[0], stem)
    return _WORD.findall(bare.casefold())


def _language_in_name(name: str) -> str | None:
    """The last one in the file's name, or else its folder's whole name."""
    path = PurePosixPath(name)
    dotted = re.sub(r"-\w+", "", path.name.casefold()).split(".")
    for word in reversed(_words(name)):
        if (code := _language_of_word(word)) and (
            word in dotted or not _ALSO_WORDS.fullmatch(word)
        ):
            return code
    return _language_of_word(path.parent.name.casefold())


@cache
def _language_of_word(word: str) -> str | None:
    if word.isascii() and word.isalpha() and len(word) in (2, 3):
        # Most runs of three letters are some rare language's code, which stands for a wider one.
        code = language_code(word)
        return code if len(word) == 2 or (code and word in _long_codes(code)) else None
    return _codes_by_name().get(word)


def _long_codes(code: str) -> tuple[str, str]:
    import langcodes

    language = langcodes.Language.get(code, normalize=False)
    with suppress(LookupError):
        return language.to_alpha3("T"), language.to_alpha3("B")
    return code, code


@cache
def _codes_by_name() -> dict[str, str]:
    return {language_name(code).casefold(): code for code in LANGUAGES}
