"""What a script or a subtitle holds that an actor does not say."""

from typing import NamedTuple

import regex

from dubjudge.core.ruby import SOUNDS, Ruby, split_ruby
from dubjudge.evidence.text.efforts import EFFORT_STEMS
from dubjudge.evidence.text.folding import fold

_MARKUP = regex.compile(
    r"</?(?:[ibusv]|c|font|ruby|br|span|lang)(?:[ .][^<>]*)?/?>|\{\\[^{}]*\}|[♩-♬🎵🎶]",
    regex.IGNORECASE,
)
_BRACKETED = regex.compile(
    r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）|［[^［］]*］|【[^【】]*】|〔[^〔〕]*〕"
)
# Beginnings of words, folded, that name a sound or a manner.
_DIRECTION_STEMS = EFFORT_STEMS + tuple(
    fold(stem)
    for stem in """music applause silence pause inaudible whisper musique musik muziek музыка 音楽
    音乐""".split()  # noqa: SIM905
)
_SENTENCE_END = regex.compile(r"[.!?…。！？]")
# Up to three words in capitals and a colon, where a speaker's turn starts.
_LABEL = regex.compile(
    r"""(?<=^|[.!?…"»”]\ |[-–—>]\ |^[-–—]|\ [-–—]|^>>)
    (?P<name>\p{Lu}[\p{Lu}\p{M}.'’-]{1,20}(?:\ [\p{Lu}\p{M}\d\#.'’-]{1,20}){0,2})
    \ ?(?::(?=\ )|：)""",
    regex.VERBOSE,
)
_LYRIC = regex.compile(r"\W{0,4}[♩-♬🎵🎶].*|.*[♩-♬🎵🎶]\W{0,4}|#\s.*|#.*#", regex.DOTALL)
_HASH_MARKS = regex.compile(r"^#(?=\s|.*#$)|#$")
_STARRED = regex.compile(r"\*[^*]+\*")
_BRACKETED_READING = regex.compile(rf"(?<=\p{{Han}})[(（\[]({SOUNDS})[)）\]]")
_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー、-〟！-／：-？"
# Subtitlers and tokenisers put these anywhere, and the dictionaries would take each for a break.
_CJK_SPACE = regex.compile(rf"(?<=[{_CJK}]) (?=[{_CJK}\d])|(?<=\d) (?=[{_CJK}])")
# The comma and the full stop. Whisper hardly tells these words from the marks themselves.
_MARK_NAMES = {
    "en": "comma|period|dot|full stop",
    "es": "coma|punto",
    "fr": "virgule|point",
    "de": "Komma|Punkt",
    "it": "virgola|punto",
    "pt": "vírgula|ponto",
    "nl": "komma|punt",
    "cs": "čárka|tečka",
    "pl": "przecinek|kropka",
    "ru": "запятая|точка",
    "tr": "virgül|nokta",
    "ja": "読点|句点|まる",
    "zh": "逗号|句号",
    "yue": "逗號|句號|逗号|句号",
    "ko": "쉼표|마침표",
}


class Script(NamedTuple):
    spoken: str
    labels: tuple[str, ...]  # "NAME:", which only its capitals tell from dialogue
    tags: tuple[str, ...]  # what stood in brackets
    ruby: tuple[Ruby, ...]  # `spoken` has the words, and not their readings


def parse_script(text: str, *, has_labels: bool = True) -> Script:
    """Set apart speaker labels, bracketed directions and ruby, and drop tags and music notes.

    A script that is wholly in brackets, as thoughts and off-screen lines often are, is kept
    unless it is plainly a caption.
    """
    text, ruby = split_ruby(_BRACKETED_READING.sub(r"《\1》", text))
    plain = _MARKUP.sub(lambda tag: " " if tag[0].lower().startswith("<br") else "", text).strip()
    if is_lyric(plain):
        plain = _HASH_MARKS.sub("", plain)
    has_words = bool(fold(_BRACKETED.sub(" ", plain)))
    tags = [tag for tag in _BRACKETED.findall(plain) if has_words or _is_caption(tag)]
    spoken = " ".join(_BRACKETED.sub(lambda tag: " " if tag[0] in tags else tag[0], plain).split())
    unlabelled, labels = _LABEL.sub("", spoken), []
    if has_labels and fold(unlabelled) and not unlabelled.isupper():
        spoken, labels = " ".join(unlabelled.split()), _LABEL.findall(spoken)
    asides = tuple(tag[1:-1].strip() for tag in tags)
    return Script(_CJK_SPACE.sub("", spoken), tuple(labels), asides, ruby)


def strip_directions(text: str) -> str:
    return parse_script(text).spoken


def names_of_marks(text: str, language: str) -> list[str]:
    """What a voice that read out punctuation would say. In "3.5" or "a.com" it rightly does."""
    if language not in _MARK_NAMES or regex.search(r"\w[.,]\w", text):
        return []
    return _MARK_NAMES[language].split("|") if regex.search("[.,…。，、]", text) else []


def is_lyric(text: str) -> bool:
    return _LYRIC.fullmatch(text) is not None


def may_be_caption(text: str) -> bool:
    """Whether it is set off as a sound or a sign is. Only the sound can tell it from a line."""
    return text.isupper() or not fold(_STARRED.sub("", _BRACKETED.sub("", text)))


def _is_caption(bracketed: str) -> bool:
    inside = bracketed[1:-1]
    if _SENTENCE_END.search(inside):
        return False
    if bracketed[0] == "[" and inside[:1].isalpha():
        return True
    words = inside.split()
    return len(words) <= 3 and any(fold(word).startswith(_DIRECTION_STEMS) for word in words)
