"""From a cue's marked-up text to its words and its speaker."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dubjudge.formats.cues.draft import DraftCue

# Only tags that subtitles use: "<laughs>" and "a < b" are text.
_TAG = re.compile(
    r"</?(?:[bcisuv]|em|strong|font|span|lang|ruby|color|size)(?:[.\s=][^<>]{0,200})?>"
    r"|<[\d:.]{5,14}>|\{\\[^{}]{0,200}\}|\{/?[biu]\}",
    re.IGNORECASE,
)
_READING_AID = re.compile(r"<rt>[^<]{0,200}(?:</rt>)?")
_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,12};")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,20}m|[\x00-\x08\x0e-\x1b\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)
_PREFIX = re.compile(
    r"^(?:[-–] ?|>> ?)?([^\W\d_][\w .'’#-]{0,29}?) ?(?::(?: +|$)|：)", re.MULTILINE
)
_MAX_NAME_WORDS = 3
_MIN_PREFIXED_SHARE = 0.6


def without_markup(text: str) -> str:
    text = _TAG.sub("", _BREAK.sub("\n", _READING_AID.sub("", text)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def one_line(text: str) -> str | None:
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split()) or None


def sole(names: Sequence[str]) -> str:
    """A cue that two characters share belongs to neither."""
    return names[0] if len(set(names)) == 1 else ""


def take_name_prefixes(cues: Sequence[DraftCue], notes: list[str]) -> list[DraftCue]:
    """Move "NAME:" from the text to the character, where the sheet makes a habit of it."""
    if any(cue.character for cue in cues):
        return list(cues)
    names = _habitual_names([cue.text or cue.source_text for cue in cues])
    if not names:
        return list(cues)
    count = f"{len(names)} name{'' if len(names) == 1 else 's'}"
    notes.append(f"A name before a colon was read as the character ({count} in all).")

    def unprefixed(text: str) -> str:
        return _PREFIX.sub(lambda match: "" if match[1] in names else match[0], text)

    def character(text: str) -> str:
        opening = _PREFIX.match(text)
        found = [name for name in _PREFIX.findall(text) if name in names]
        return sole(found) if opening and opening[1] in names else ""

    return [
        replace(
            cue,
            text=unprefixed(cue.text),
            source_text=unprefixed(cue.source_text),
            character=character(cue.text or cue.source_text),
        )
        for cue in cues
    ]


def _habitual_names(texts: Sequence[str]) -> set[str]:
    spoken = [text for text in texts if text.strip()]
    found = [[name for name in _PREFIX.findall(text) if _is_name(name)] for text in spoken]
    counts = Counter(name for names in found for name in names)
    in_capitals = {name for name in counts if name.isupper()}
    if sum(map(bool, found)) >= max(2, _MIN_PREFIXED_SHARE * len(spoken)):
        # Among names in capitals, a lone "Listen:" is dialogue.
        mostly_capitals = 2 * len(in_capitals) > len(counts)
        return in_capitals if mostly_capitals else set(counts)
    # Captions name a speaker now and then, in capitals that set it off from the dialogue.
    shouting = 2 * sum(text.isupper() for text in spoken) > len(spoken)
    return in_capitals if sum(counts[name] for name in in_capitals) > 1 and not shouting else set()


def _is_name(text: str) -> bool:
    words = text.split()
    return len(words) <= _MAX_NAME_WORDS and not any(word[0].islower() for word in words)
