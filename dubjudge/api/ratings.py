"""Rate speech that has no source clip: a call for each built-in rubric, and one for any rubric."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, cast, overload

from dubjudge.api.job import checked_text
from dubjudge.api.judges import resolve_judge
from dubjudge.api.rating_rows import rate_row, rate_rows
from dubjudge.audio.decode import AudioSource
from dubjudge.core.errors import InputError
from dubjudge.core.ratings import Preference, Rating, RatingResult
from dubjudge.formats.rating_rows import RatingRow, Side, clip_sides, read_rating_rows
from dubjudge.formats.turns import parse_turns
from dubjudge.judges.base import Judge
from dubjudge.judges.rubrics.rubric import load_rubric

# A clip, or a mapping with `audio`, `text` or both, and optionally `role`.
DialogueTurn: TypeAlias = AudioSource | Mapping[str, Any]


def rate(
    rubric: str | os.PathLike[str],
    manifest: str | os.PathLike[str],
    *,
    judge: str | Judge = "acoustic",
) -> Iterator[RatingResult]:
    """Rate a manifest's rows in order, yielding each result as it is ready.

    A row with one clip or reply gives a `Rating`, a row with two a `Preference`, and a row that
    cannot be rated a `RowError`.

    Args:
        rubric: "naturalness", "quality", "dialogue", "roleplay", or the path of a TOML file.
        manifest: The path of a manifest. Its audio paths are relative to it.
        judge: A judge's name, or a judge object.

    Raises:
        DubjudgeError: At once, if an argument cannot be used or the rubric needs a language model
            that the judge lacks. While iterating, if a model cannot be fetched or run.
    """
    if not isinstance(manifest, str | os.PathLike):
        raise InputError(f"manifest must be a path, not {type(manifest).__name__}.")
    chosen, rules = resolve_judge(judge), load_rubric(rubric)
    return rate_rows(read_rating_rows(manifest, rules.inputs), rules, chosen)


def rate_quality(
    audio: AudioSource,
    *,
    text: str | None = None,
    language: str | None = None,
    judge: str | Judge = "acoustic",
) -> Rating:
    """Score one clip's quality from 1 to 5, and place its faults in time.

    Args:
        audio: A path, an audio file's bytes, or `(samples, rate)`.
        text: What it should say.
        language: Its language, such as "en", "en-GB", "eng" or "English".
        judge: A judge's name, or a judge object.

    Raises:
        DubjudgeError: An argument cannot be used, or a model could not be fetched or run.
    """
    return cast(Rating, _rate("quality", clip_sides(audio), language, judge, text=text))


def rate_naturalness(
    a: AudioSource,
    b: AudioSource,
    text: str | None = None,
    *,
    language: str | None = None,
    judge: str | Judge = "acoustic",
) -> Preference:
    """Score two readings of one text from 1 to 10, and say which sounds more natural.

    The arguments and errors are those of `rate_quality`.
    """
    return cast(Preference, _rate("naturalness", clip_sides(a, b), language, judge, text=text))


@overload
def rate_dialogue(
    turns: Sequence[DialogueTurn], *, language: str | None = ..., judge: str | Judge = ...
) -> Rating: ...


@overload
def rate_dialogue(
    turns: Sequence[DialogueTurn],
    a: DialogueTurn | Sequence[DialogueTurn],
    b: DialogueTurn | Sequence[DialogueTurn],
    *,
    language: str | None = ...,
    judge: str | Judge = ...,
) -> Preference: ...


def rate_dialogue(
    turns: Sequence[DialogueTurn],
    a: DialogueTurn | Sequence[DialogueTurn] | None = None,
    b: DialogueTurn | Sequence[DialogueTurn] | None = None,
    *,
    language: str | None = None,
    judge: str | Judge = "acoustic",
) -> Rating | Preference:
    """Score the last turn of a conversation, or say which of two replies to it is better.

    Args:
        turns: Each is a clip, or a mapping with `audio`, `text` or both, and optionally `role`.
        a: A reply to `turns`, or several turns that end in one.
        b: The other reply.
        language: The conversation's language.
        judge: The omni judge, with a language model or a reward head. No other can answer.
    """
    if (a is None) != (b is None):
        raise InputError("Give both replies, a and b, or end the turns with the one to rate.")
    if a is None:
        return _rate("dialogue", (parse_turns(turns, "turns"),), language, judge)
    before = () if isinstance(turns, list | tuple) and not turns else parse_turns(turns, "turns")
    sides = ((*before, *parse_turns(a, "a")), (*before, *parse_turns(b, "b")))
    return _rate("dialogue", sides, language, judge)


def rate_roleplay(
    audio: AudioSource,
    *,
    role: str | None = None,
    profile: str | None = None,
    scene: str | None = None,
    traits: str | None = None,
    text: str | None = None,
    language: str | None = None,
    judge: str | Judge = "acoustic",
) -> Rating:
    """Gate a performance on its content, then score it from 1 to 5.

    Args:
        audio: A path, an audio file's bytes, or `(samples, rate)`.
        role: A type of character and its situation. This gives the archetype scores.
        profile: One character's background. With `scene`, this gives the realism scores.
        scene: What is happening.
        traits: How the character behaves and speaks.
        text: The line.
        language: The language that it should be in.
        judge: The omni judge. No other can answer.
    """
    texts = {"role": role, "profile": profile, "scene": scene, "traits": traits, "text": text}
    return cast(Rating, _rate("roleplay", clip_sides(audio), language, judge, **texts))


def _rate(
    rubric: str,
    sides: tuple[Side, ...],
    language: str | None,
    judge: str | Judge,
    **given: str | None,
) -> Rating | Preference:
    texts = {name: text for name, value in given.items() if (text := checked_text(value, name))}
    row = RatingRow(None, sides, texts, language)
    return rate_row(row, load_rubric(rubric), resolve_judge(judge))
