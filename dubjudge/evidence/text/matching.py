"""Compare the words that were heard with the words of the script."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from rapidfuzz.distance import Indel, Levenshtein

from dubjudge.evidence.text.alignment import align_letters
from dubjudge.evidence.text.words import Word

# A word has no counterpart when less than this share of its letters faces anything.
MIN_FACED_SHARE = 0.34
# Misheard spellings of one word keep more than half of their letters; other words seldom do.
MAX_REPLACED_SIMILARITY = 0.5
MIN_REPEAT_SIMILARITY = 0.75
# How many neighbouring words a repeat may copy.
MAX_REPEAT_WORDS = 60
# How many words on each side of a number are looked at to choose how it was read.
NUMBER_CONTEXT_WORDS = 4
MAX_LETTERS_PER_DIGIT = 10


@dataclass(frozen=True)
class TextMatch:
    error_rate: float  # letter edits over the script's length; above 1 when much is added
    matched: tuple[float, ...]  # per script word, the share of its letters that were heard
    heard_index: tuple[int | None, ...]  # per script word, the heard word that it mostly faces
    missing: tuple[range, ...]  # script words with nothing heard in their place
    added: tuple[range, ...]  # heard words with no counterpart, other than repeats
    repeated: tuple[range, ...]  # heard words with no counterpart that copy their neighbours
    replaced: tuple[tuple[range, range], ...]  # script words, and the different words heard


def match_words(script: Sequence[Word], heard: Sequence[Word]) -> TextMatch:
    """Align by letters, since a recogniser joins and splits words freely."""
    wanted = _closest_readings(script, [word.spoken for word in heard])
    said = _closest_readings(heard, wanted)
    wanted_text, said_text = "".join(wanted), "".join(said)
    wanted_owner, said_owner = _word_of_each_letter(wanted), _word_of_each_letter(said)

    faces: list[Counter[int]] = [Counter() for _ in wanted]
    equal_letters = [0] * len(wanted)
    faced_letters = [0] * len(said)
    for i, j in align_letters(wanted, said):
        faces[wanted_owner[i]][said_owner[j]] += 1
        faced_letters[said_owner[j]] += 1
        equal_letters[wanted_owner[i]] += wanted_text[i] == said_text[j]

    matched = tuple(equal / len(word) for equal, word in zip(equal_letters, wanted, strict=True))
    heard_index = tuple(
        face.most_common(1)[0][0] if face.total() >= MIN_FACED_SHARE * len(word) else None
        for face, word in zip(faces, wanted, strict=True)
    )
    extra = _runs(
        faced < MIN_FACED_SHARE * len(word) for faced, word in zip(faced_letters, said, strict=True)
    )
    repeated = tuple(run for run in extra if _copies_neighbours(run, said))

    replaced = []
    for run in _runs(
        index is not None and share <= MAX_REPLACED_SIMILARITY
        for index, share in zip(heard_index, matched, strict=True)
    ):
        facing = [index for position in run if (index := heard_index[position]) is not None]
        heard_run = range(facing[0], facing[-1] + 1)
        similarity = Indel.normalized_similarity(_join(wanted, run), _join(said, heard_run))
        if similarity <= MAX_REPLACED_SIMILARITY:
            replaced.append((run, heard_run))

    return TextMatch(
        error_rate=Levenshtein.distance(wanted_text, said_text) / max(len(wanted_text), 1),
        matched=matched,
        heard_index=heard_index,
        missing=_runs(index is None for index in heard_index),
        added=tuple(run for run in extra if run not in repeated),
        repeated=repeated,
        replaced=tuple(replaced),
    )


def _closest_readings(words: Sequence[Word], other: Sequence[str]) -> list[str]:
    """Each word's spoken form, with numbers read in the way that best fits the other side."""
    forms = [word.spoken for word in words]
    open_to_choice = [i for i, word in enumerate(words) if word.also_spoken or _is_unspelled(word)]
    if not open_to_choice:
        return forms
    other_text = "".join(other)
    offsets = [0, *accumulate(map(len, forms))]
    facing = dict(align_letters(forms, other))
    for index in open_to_choice:
        word = words[index]
        if _is_unspelled(word):
            # With no speller for the language, any short run of letters may be this number.
            start = facing.get(offsets[index] - 1, len(other_text)) + 1 if index else 0
            end = facing.get(offsets[index + 1], 0) if index + 1 < len(words) else len(other_text)
            in_its_place = other_text[start:end]
            is_short = 0 < len(in_its_place) <= MAX_LETTERS_PER_DIGIT * len(word.spoken)
            if is_short and not any(map(str.isdecimal, in_its_place)):
                forms[index] = in_its_place
            continue
        first = max(index - NUMBER_CONTEXT_WORDS, 0)
        last = min(index + 1 + NUMBER_CONTEXT_WORDS, len(words))
        places = [facing[i] for i in range(offsets[first], offsets[last]) if i in facing]
        if not places:
            continue
        start = places[0] if first else 0
        end = places[-1] + 1 if last < len(words) else len(other_text)
        nearby = other_text[start:end]
        before, after = "".join(forms[first:index]), "".join(forms[index + 1 : last])
        forms[index] = min(
            (word.spoken, *word.also_spoken),
            key=lambda form: Indel.distance(before + form + after, nearby),
        )
    return forms


def _is_unspelled(word: Word) -> bool:
    return word.spoken.isdecimal()


def _copies_neighbours(run: range, words: Sequence[str]) -> bool:
    """Whether the run is one or more copies of the words that close up when it is taken out."""
    text = _join(words, run)
    reach = min(len(run) + 2, MAX_REPEAT_WORDS)
    for after in range(reach + 1):
        for before in range(reach + 1 - after):
            # "a [b c a] b c": the run can start in the middle of the phrase that is said twice.
            unit = _join(words, range(run.stop, run.stop + after))
            unit += _join(words, range(max(run.start - before, 0), run.start))
            if not unit:
                continue
            copies = unit * max(round(len(text) / len(unit)), 1)
            if Levenshtein.normalized_similarity(text, copies, score_cutoff=MIN_REPEAT_SIMILARITY):
                return True
    return False


def _word_of_each_letter(words: Sequence[str]) -> list[int]:
    return [index for index, word in enumerate(words) for _ in word]


def _join(words: Sequence[str], run: range) -> str:
    return "".join(words[run.start : run.stop])


def _runs(flags: Iterable[bool]) -> tuple[range, ...]:
    runs = []
    start = 0
    for flag, group in groupby(flags):
        end = start + len(list(group))
        if flag:
            runs.append(range(start, end))
        start = end
    return tuple(runs)
