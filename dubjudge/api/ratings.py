"""Rate speech that has no source clip: a call for each built-in rubric, and one for any rubric."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, cast, overload

from dubjudge.api.calls import reads_text
from dubjudge.api.job import checked_language, checked_text
from dubjudge.api.judges import resolve_judge
from dubjudge.audio.decode import AudioSource
from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.ratings import Preference, Rating, RatingResult
from dubjudge.core.verdict import RowError
from dubjudge.formats.rating_rows import (
    RatingRow,
    Side,
    Turn,
    clip_sides,
    parse_turns,
    read_rating_rows,
)
from dubjudge.judges.base import Judge
from dubjudge.judges.rubrics.item import Item, Rater, decode_sides
from dubjudge.judges.rubrics.rubric import Rubric, builtin_names, load_rubric
from dubjudge.runner.jobs import Prepared, run_rows

# A clip, or a mapping with `audio`, `text` or both, and optionally `role`.
DialogueTurn: TypeAlias = AudioSource | Mapping[str, Any]
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
_MANIFEST_SUFFIXES = (".jsonl", ".ndjson", ".json", ".txt", *TABLE_SUFFIXES)


@reads_text
def rate(
    rubric: str | os.PathLike[str],
    manifest: str | os.PathLike[str],
    *,
    judge: str | Judge = "acoustic",
    encoding: str | None = None,
) -> Iterator[RatingResult]:
    """Rate a manifest's rows in order, yielding each result as it is ready.

    A row with one clip or reply gives a `Rating`, a row with two a `Preference`, and a row that
    cannot be rated a `RowError`.

    Args:
        rubric: "naturalness", "quality", "dialogue", "roleplay", or the path of a TOML file.
        manifest: The path of a manifest. Its audio paths are relative to it.
        judge: A judge's name, or a judge object.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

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


def rate_rows(
    rows: Iterable[RatingRow | RowError], rubric: Rubric, judge: Judge
) -> Iterator[RatingResult]:
    """One result per row, in order. A judge that cannot answer raises `InputError` at once."""
    rater = _rater(rubric, judge)
    return run_rows(rows, partial(_prepare, rubric=rubric, rater=rater), rater.concurrency)


def rate_row(row: RatingRow, rubric: Rubric, judge: Judge) -> Rating | Preference:
    """Raises what `rate_rows` would give as a `RowError`."""
    return _prepare(row, rubric, _rater(rubric, judge)).finish()


def prepare_item(row: RatingRow, rubric: Rubric) -> Item:
    """Check a row, then decode it. Loads no model."""
    if lack := rubric.inputs.lack(row.texts):
        raise InputError(f"The {rubric.name} rubric needs {lack}.")
    language = checked_language(row.language, "language")
    return Item(decode_sides(row.sides), row.texts, language)


def score_range(rubric: Rubric, judge: Judge) -> tuple[int, int] | None:
    """None from a reward head, whose scores have no bounds."""
    from dubjudge.judges.omni.judge import OmniJudge

    return None if isinstance(judge, OmniJudge) and judge.reward_model() else rubric.scale


def rubric_names() -> list[str]:
    return builtin_names()


def read_command_line_rows(
    rubric_name: str, files: Sequence[Path], texts: Sequence[str], language: str | None
) -> tuple[Rubric, Sequence[RatingRow | RowError]]:
    """The rubric, and the rows of one manifest or of audio files. Each text is NAME=TEXT."""
    rubric = load_rubric(rubric_name)
    if not any(map(_is_manifest, files)):
        return rubric, _audio_rows(rubric, files, _texts(rubric, texts), language)
    if len(files) > 1:
        raise InputError("Give one manifest, or only audio files.")
    if texts or language:
        raise InputError("--text, --language and --input are for audio files; use columns.")
    return rubric, read_rating_rows(files[0], rubric.inputs)


def _rater(rubric: Rubric, judge: Judge) -> Rater:
    # Imported here, as the judges are, so that the command line starts quickly.
    from dubjudge.judges.rubrics.raters import choose_rater

    return choose_rater(rubric, judge)


def _prepare(row: RatingRow, rubric: Rubric, rater: Rater) -> Prepared[Rating | Preference]:
    from dubjudge.judges.rubrics.raters import as_result

    item = prepare_item(row, rubric)
    finish, signature = rater.prepare(item), rater.signature()
    audio_s = sum(clip.duration_s for clip in item.clips)
    return Prepared(lambda: as_result(rubric, row.id, finish(), signature), audio_s)


def _is_manifest(path: Path) -> bool:
    """Raises `InputError` if it cannot be read, so a mistyped name loads no model."""
    with open_input(path) as file:
        return path.suffix.lower() in _MANIFEST_SUFFIXES or file.read(2) == b'{"'


def _audio_rows(
    rubric: Rubric, files: Sequence[Path], texts: dict[str, str], language: str | None
) -> list[RatingRow]:
    checked_language(language, "--language")
    if rubric.inputs.subject == "dialogue":
        return [RatingRow(printable(files[-1]), (tuple(map(Turn, files)),), texts, language)]
    if rubric.together and len(files) == 2:
        name = " vs ".join(map(printable, files))
        return [RatingRow(name, clip_sides(*files), texts, language)]
    return [RatingRow(printable(file), clip_sides(file), texts, language) for file in files]


def _texts(rubric: Rubric, pairs: Sequence[str]) -> dict[str, str]:
    texts = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--input takes NAME=TEXT, not '{printable(pair)}'.")
        if name not in rubric.inputs.names:
            known = ", ".join(rubric.inputs.names) or "none"
            raise InputError(f"{rubric.name} has no input '{printable(name)}'; it has {known}.")
        if text := checked_text(value, name):
            texts[name] = text
    if lack := rubric.inputs.lack(texts):
        raise InputError(f"The {rubric.name} rubric needs {lack}: give each as --input NAME=TEXT.")
    return texts
