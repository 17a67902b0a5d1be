"""One edit for each sort of fault, and two edits that leave a translation right."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from benchmarks.dialogue.vocabulary import NAMES, NEGATED, NEGATIVES, OPPOSITES, RENDERINGS

MIN_CLAUSE_WORDS = 3
MAX_JOINED_WORDS = 10
_CLAUSE_BREAK = re.compile(r"(?<=[.!?])\s+(?=\S)|(?<=,)\s+")


class Pair(NamedTuple):
    source: str
    target: str
    source_language: str
    target_language: str


class Edit(NamedTuple):
    """The new texts, and the characters at fault in each where they are known."""

    source: str
    target: str
    in_source: tuple[int, int] | None = None
    in_target: tuple[int, int] | None = None


Planter = Callable[[Pair, Pair, random.Random], Edit | None]


def _occurrences(word: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?<![\w'-]){re.escape(word)}(?![\w'-])", text, re.IGNORECASE)


def _replace(pair: Pair, swaps: Sequence[Sequence[str]], rng: random.Random) -> Edit | None:
    places = [(found, new) for old, new in swaps for found in _occurrences(old, pair.target)]
    if not places:
        return None
    found, new = rng.choice(places)
    before, after = pair.target[: found.start()], pair.target[found.end() :]
    if not new:
        before, after = (before, after[1:]) if after[:1] == " " else (before.rstrip(), after)
    rest = new + after
    if found[0][0].isupper() and not (before and pair.target_language == "de"):
        rest = rest[:1].upper() + rest[1:]
    place = (len(before), len(before) + len(new)) if new else None
    return Edit(pair.source, before + rest, None, place)


def _negatives(text: str, language: str) -> list[re.Match[str]]:
    return [found for word, _ in NEGATIVES[language] for found in _occurrences(word, text)]


def _negation(pair: Pair, _: Pair, rng: random.Random) -> Edit | None:
    """Not in a question, where "can't you" means "can you", nor in an answer such as "No, ..."."""
    language = pair.target_language
    if "?" in pair.source + pair.target or re.search(r"(?i)\b(no|nie)[,.!]", pair.target):
        return None
    wanted, given = _negatives(pair.source, pair.source_language), _negatives(pair.target, language)
    if len(wanted) == len(given) == 1:
        if language == "fr":
            pair = pair._replace(target=re.sub(r"(?i)\bne |\bn'", "", pair.target))
        edit = _replace(pair, NEGATIVES[language], rng)
        return edit and edit._replace(in_source=wanted[0].span())
    # Most lines are positive, and would crowd out the negative ones.
    if wanted or given or rng.random() < 0.6:
        return None
    form, verbs = NEGATED[language]
    return _replace(pair, [(verb, form.format(verb)) for verb in verbs.split()], rng)


def _opposite(pair: Pair, _: Pair, rng: random.Random) -> Edit | None:
    pairs = OPPOSITES[pair.target_language]
    return _replace(pair, [*pairs, *(each[::-1] for each in pairs)], rng)


def _addressed(text: str, language: str, name: Sequence[str], is_first: bool) -> tuple:
    written = name[language == "ru"]
    if is_first:
        return f"{written}, {text[0].lower()}{text[1:]}", (0, len(written))
    body = text.rstrip(" .!?")
    return f"{body}, {written}{text[len(body) :]}", (len(body) + 2, len(body) + 2 + len(written))


def _with_names(pair: Pair, wanted: Sequence[str], given: Sequence[str], is_first: bool) -> Edit:
    source, in_source = _addressed(pair.source, pair.source_language, wanted, is_first)
    target, in_target = _addressed(pair.target, pair.target_language, given, is_first)
    return Edit(source, target, in_source, in_target)


def _name(pair: Pair, _: Pair, rng: random.Random) -> Edit:
    return _with_names(pair, *rng.sample(NAMES, 2), rng.random() < 0.3)


def _same_name(pair: Pair, _: Pair, rng: random.Random) -> Edit:
    name = rng.choice(NAMES)
    return Edit(*_with_names(pair, name, name, rng.random() < 0.3)[:2])


def _joined(pair: Pair, other: Pair, _: random.Random) -> Edit | None:
    if not MIN_CLAUSE_WORDS <= len(other.source.split()) <= MAX_JOINED_WORDS:
        return None
    return Edit(f"{pair.source} {other.source}", f"{pair.target} {other.target}")


def _dropped(pair: Pair, other: Pair, rng: random.Random) -> Edit | None:
    """The line's own last clause where both texts have two, or else a whole sentence."""
    wanted, given = (_CLAUSE_BREAK.split(text) for text in pair[:2])
    if len(wanted) == len(given) == 2:
        if min(len(clause.split()) for clause in (wanted[1], given[1])) < MIN_CLAUSE_WORDS:
            return None
        place = (len(pair.source) - len(wanted[1]), len(pair.source))
        return Edit(pair.source, re.sub(",$", ".", given[0]), place)
    if rng.random() < 0.75 or not _joined(pair, other, rng):
        return None
    if rng.random() < 0.5:
        return Edit(f"{other.source} {pair.source}", pair.target, (0, len(other.source)))
    source = f"{pair.source} {other.source}"
    return Edit(source, pair.target, (len(pair.source) + 1, len(source)))


def _invented(pair: Pair, other: Pair, rng: random.Random) -> Edit | None:
    edit = _dropped(_reversed(pair), _reversed(other), rng)
    return edit and Edit(edit.target, edit.source, None, edit.in_source)


def _untranslated(pair: Pair, _: Pair, rng: random.Random) -> Edit | None:
    renderings = RENDERINGS.get(pair.target_language, [])
    return _replace(pair, [r for r in renderings if any(_occurrences(r[1], pair.source))], rng)


def _reversed(pair: Pair) -> Pair:
    return Pair(pair.target, pair.source, pair.target_language, pair.source_language)


FAULTS: dict[str, Planter] = {
    "negation": _negation,
    "opposite": _opposite,
    "name": _name,
    "dropped": _dropped,
    "invented": _invented,
    "untranslated": _untranslated,
}
CONTROLS: dict[str, Planter] = {"same_name": _same_name, "joined": _joined}


def plant_faults(rows: Sequence[dict], each: int, seed: int) -> Iterator[dict]:
    """Up to `each` rows of each sort. Each is of another row, and about a third are in English."""
    rng = random.Random(seed)
    for sort, planter in (FAULTS | CONTROLS).items():
        counts: Counter[bool] = Counter()
        for row in rng.sample(rows, len(rows)):
            fellows = [r for r in rows if r["target_language"] == row["target_language"]]
            other = rng.choice([r for r in fellows if r["source_text"] != row["source_text"]])
            pair, other = _pair_of(row), _pair_of(other)
            if is_english := counts[True] < counts[False] / 2 and sort != "untranslated":
                pair, other = _reversed(pair), _reversed(other)
            if counts.total() < each and (edit := planter(pair, other, rng)):
                counts[is_english] += 1
                yield {
                    "id": f"{row['id']}/{sort}",
                    "corpus": "dialogue",
                    "split": row["split"],
                    "error": sort if sort in FAULTS else None,
                    "source_text": edit.source,
                    "target_text": edit.target,
                    "source_language": pair.source_language,
                    "target_language": pair.target_language,
                    "in_source": edit.in_source,
                    "in_target": edit.in_target,
                }


def _pair_of(row: dict) -> Pair:
    texts = (row[side].replace("’", "'") for side in ("source_text", "target_text"))
    return Pair(*texts, row["source_language"], row["target_language"])
