"""Recipes for a take whose number is not its script's."""

import numpy as np

from dubjudge.core.spans import to_samples
from dubjudge.evidence.text.numbers import numbers_in
from dubjudge.evidence.text.numerals import spell
from dubjudge.faults.editing import join
from dubjudge.faults.local_places import loud_rms, span_of
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe, UnsuitableTakeError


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
    Recipe("wrong_number", "script_changed", _change_script),
    Recipe("wrong_number", "spliced_in", _splice_number),
)
