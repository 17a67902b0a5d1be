"""Recipes for a take that does not say its line: other words or numbers, or none."""

from functools import partial

import numpy as np

from dubjudge.core.spans import Span, to_samples
from dubjudge.evidence.text.numbers import numbers_in
from dubjudge.evidence.text.spoken_forms import spell
from dubjudge.faults.editing import join, room_tone
from dubjudge.faults.recipe import (
    CleanTake,
    FaultyTake,
    Recipe,
    UnsuitableTakeError,
    between,
    loud_rms,
    needed,
    span_of,
    speech_extent,
)

MIN_WORDS = 4


def _silence(is_digital: bool, take: CleanTake, _: float, rng: np.random.Generator) -> FaultyTake:
    tone = room_tone(take, len(take.samples) / take.rate_hz, rng)
    return FaultyTake(tone * np.float32(not is_digital))


def _copy_reference(take: CleanTake, _: float, __: np.random.Generator) -> FaultyTake:
    return FaultyTake(needed(take.reference).samples)


def _copy_filtered_reference(take: CleanTake, _: float, rng: np.random.Generator) -> FaultyTake:
    samples = needed(take.reference).samples
    tilted = samples + rng.uniform(-0.6, 0.6) * np.roll(samples, 1)
    return FaultyTake(join(take.rate_hz, room_tone(take, 0.3, rng), tilted))


def _other_source_line(take: CleanTake, _: float, __: np.random.Generator) -> FaultyTake:
    return FaultyTake(_foreign_line(take).samples)


def _switch_language(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """It starts as it should, and most of it is another line in the source's language."""
    foreign = _foreign_line(take)
    switch_s = _some_words(take, between(0.7, 0.9, strength), rng, at_end=True).start_s
    extent = speech_extent(foreign)
    rest = foreign.samples[to_samples(extent.start_s, take.rate_hz) :]
    rest = rest * np.float32(loud_rms(take) / loud_rms(foreign))
    samples = join(take.rate_hz, take.samples[: to_samples(switch_s, take.rate_hz)], rest)
    return FaultyTake(samples, (Span(switch_s, switch_s + extent.duration_s),))


def _foreign_line(take: CleanTake) -> CleanTake:
    line = needed(needed(take.other_line).reference)
    if not line.speech or (line.language and line.language == take.language):
        raise UnsuitableTakeError("There is no speech in another language.")
    return line


def _wrong_take(take: CleanTake, _: float, __: np.random.Generator) -> FaultyTake:
    return FaultyTake(needed(take.other_line).samples)


def _wrong_translation(take: CleanTake, _: float, __: np.random.Generator) -> FaultyTake:
    other = needed(take.other_line)
    return FaultyTake(other.samples, script=other.script)


def _drop_words(
    place: str, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    dropped = _some_words(take, between(0.2, 0.45, strength), rng, at_end=place == "ending")
    start, end = (to_samples(edge_s, take.rate_hz) for edge_s in dropped)
    if place == "ending":
        return FaultyTake(join(take.rate_hz, take.samples[:start], room_tone(take, 0.2, rng)))
    gap = room_tone(take, 0.15 if place == "breath" else 0, rng)
    return FaultyTake(join(take.rate_hz, take.samples[:start], gap, take.samples[end:]))


def _add_words(
    at_end: bool, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    other = needed(take.other_line)
    borrowed = _some_words(other, between(0.35, 0.7, strength), rng, at_end=at_end)
    start, end = (to_samples(edge_s, take.rate_hz) for edge_s in borrowed)
    at_s = speech_extent(take).end_s if at_end else _some_words(take, 0.2, rng).start_s
    at = to_samples(at_s, take.rate_hz)
    samples = join(take.rate_hz, take.samples[:at], other.samples[start:end], take.samples[at:])
    return FaultyTake(samples, (Span(at_s, at_s + borrowed.duration_s),))


def _some_words(
    take: CleanTake, share: float, rng: np.random.Generator, *, at_end: bool = False
) -> Span:
    """A run of whole words that lasts about `share` of the line, and never starts it."""
    words = take.words
    if len(words) < MIN_WORDS:
        raise UnsuitableTakeError("The take has too few words.")
    wanted_s = max(0.4, share * speech_extent(take).duration_s)
    last_ones = [len(words) - 1] if at_end else range(1, len(words) - 1)
    runs = [
        Span(words[first].start_s, words[last].end_s)
        for last in last_ones
        for first in range(1, last + 1)
    ]
    return min(runs, key=lambda run: abs(run.duration_s - wanted_s) + rng.uniform(0, 0.15))


def _change_script(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """The sound stays, and its script asks for another number."""
    script, spoken = take.script or "", dict(take.numbers)
    written = [n for n in numbers_in(script, take.language) if n.value in spoken]
    if not written:
        raise UnsuitableTakeError("The script holds no number.")
    number = written[rng.integers(len(written))]
    value = int(number.value) + 1 + round(8 * strength)
    while value in spoken:
        value += 1
    in_words = None if number.text[0].isdecimal() else spell(value, take.language)
    changed = f"{script[: number.start]}{in_words or value}{script[number.end :]}"
    return FaultyTake(take.samples, (spoken[number.value],), script=changed)


def _splice_number(take: CleanTake, _: float, rng: np.random.Generator) -> FaultyTake:
    """The script stays, and the actor says a number from elsewhere."""
    swaps = [
        (own, donor, borrowed)
        for value, own in take.numbers
        for donor in filter(None, (take, take.other_line))
        for other_value, borrowed in donor.numbers
        if other_value != value
    ]
    if not swaps:
        raise UnsuitableTakeError("There are not two different numbers to exchange.")
    own, donor, borrowed = swaps[rng.integers(len(swaps))]
    start, end, first, last = (to_samples(edge_s, take.rate_hz) for edge_s in (*own, *borrowed))
    word = donor.samples[first:last] * np.float32(loud_rms(take) / loud_rms(donor))
    samples = join(take.rate_hz, take.samples[:start], word, take.samples[end:])
    return FaultyTake(samples, (span_of(start, start + len(word), take.rate_hz),))


RECIPES: tuple[Recipe, ...] = (
    Recipe("silent", "digital_silence", partial(_silence, True)),
    Recipe("silent", "room_tone", partial(_silence, False)),
    Recipe("source_leak", "copy", _copy_reference),
    Recipe("source_leak", "filtered_copy", _copy_filtered_reference),
    Recipe("wrong_language", "other_source_line", _other_source_line, needs_words=True),
    Recipe("wrong_language", "switches_midway", _switch_language, needs_words=True),
    Recipe("meaning", "wrong_take", _wrong_take, needs_words=True),
    Recipe("meaning", "wrong_translation", _wrong_translation, needs_words=True),
    Recipe("missing_words", "spliced_out", partial(_drop_words, "splice"), needs_words=True),
    Recipe(
        "missing_words", "skipped_with_breath", partial(_drop_words, "breath"), needs_words=True
    ),
    Recipe("missing_words", "ending", partial(_drop_words, "ending"), needs_words=True),
    Recipe("added_words", "inserted", partial(_add_words, False), needs_words=True),
    Recipe("added_words", "appended", partial(_add_words, True), needs_words=True),
    Recipe("wrong_number", "script_changed", _change_script, needs_words=True, needs_number=True),
    Recipe("wrong_number", "spliced_in", _splice_number, needs_words=True, needs_number=True),
)
