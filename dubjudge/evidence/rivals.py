"""Rival wordings: the script with one change, to be weighed against it on the sound."""

from collections.abc import Iterator
from typing import NamedTuple

import regex
from anyascii import anyascii

from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.readings import chinese_homophones, chinese_polyphones, chinese_readings

# Languages in which a yes/no question has a statement's words and a rising end, and the words with
# which a question rightly falls. In Russian or Brazilian Portuguese any question may fall.
_QUESTION_WORDS = {
    "es": "que|quien(es)?|como|a?donde|cuando|cual(es)?|cuant[oa]s?|o",
    "fr": "que?|qui|quoi|ou|quand|comment|combien|pourquoi|(le|la|les)?quel(le)?s?",
    "it": "che|chi|cosa?|come?|dove?|quando|quant[oaie]|qual[ei]?|perche|o",
}
_CLOSING_QUESTION = regex.compile(r"(?r)¿?(?P<words>\b[^¿.!?…]*[^¿.!?…\s])\s?\?$")


class Edit(NamedTuple):
    """Other text in place of some characters of a script."""

    start: int
    end: int
    text: str


class Misreading(NamedTuple):
    """A word of the script, spelled by its right sound and by a wrong one.

    Whisper writes the usual characters for either. It is as unused to one respelling as to the
    other, so only the sound decides between them.
    """

    run: range
    right_sound: str
    wrong_sound: str
    right: tuple[Edit, ...]
    wrong: tuple[Edit, ...]


def misreadings(script: Reading) -> Iterator[Misreading]:
    """A Chinese character's other sounds, and the Mandarin sound of a Japanese word."""
    if script.language == "zh":
        for place, right_sound, wrong_sound in chinese_polyphones(script.text):
            sounds = right_sound, wrong_sound
            right, wrong = (
                tuple(Edit(place, place + 1, each) for each in chinese_homophones(sound))
                for sound in sounds
            )
            if right and wrong:
                yield Misreading(script.run_at(place, place + 1), *sounds, right, wrong)
    elif script.language == "ja":
        for index, word in enumerate(script.words):
            if regex.fullmatch(r"\p{Han}{2,}", word.text):
                sounds = word.spoken, "".join(chinese_readings(word.text))
                right, wrong = ((Edit(word.start, word.end, sound),) for sound in sounds)
                yield Misreading(range(index, index + 1), *sounds, right, wrong)


def as_statement(script: Reading) -> Edit | None:
    """The edit that makes a statement of a closing question, if only a rise would mark it."""
    question = _CLOSING_QUESTION.search(script.text)
    if question is None or script.language not in _QUESTION_WORDS:
        return None
    if regex.search(rf"\b(?:{_QUESTION_WORDS[script.language]})\b", anyascii(question[0]).lower()):
        return None
    return Edit(question.start(), question.end(), f"{question['words']}.")


def edit_towards(script: Reading, wanted: range, heard: Reading, said: range) -> Edit:
    """Put the heard words in place of the script's. Either run may be empty.

    The script's punctuation stays where it can, since Whisper would favour its own.
    """
    if wanted and said:
        start, end = script.words[wanted.start].start, script.words[wanted[-1]].end
        return Edit(start, end, heard.text_of(said))
    start, end = _gap_before(script, wanted.start)[0], _gap_before(script, wanted.stop)[1]
    before, after = (_between(script, index) for index in (wanted.start, wanted.stop))
    is_first, is_last = wanted.start == 0, wanted.stop == len(script.timed)
    if said:
        left, right = (_between(heard, index) for index in (said.start, said.stop))
        if is_last or not (is_first or left.strip()):
            text = left + heard.text_of(said) + (after if is_last or after.strip() else right)
        else:
            text = (before if is_first or before.strip() else left) + heard.text_of(said) + right
    else:
        text = after if is_last or (after.strip() and not is_first) else before
    if is_last or said.stop == len(heard.timed):
        return Edit(start, end, text)
    # The next word may now open a sentence, or no longer do so.
    initial, as_heard = script.text[end], heard.words[said.stop].text[0]
    return Edit(start, end + 1, text + (initial.upper() if as_heard.isupper() else initial.lower()))


def _gap_before(reading: Reading, index: int) -> tuple[int, int]:
    """The characters between a word and the one before it. One past the last word is the end."""
    timed = reading.timed
    return (
        timed[index - 1].word.end if index else 0,
        timed[index].word.start if index < len(timed) else len(reading.text),
    )


def _between(reading: Reading, index: int) -> str:
    return reading.text[slice(*_gap_before(reading, index))]
