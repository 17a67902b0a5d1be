"""How likely the model found each option of a choice: from its votes, or from its tokens."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from dubjudge.models.omni.engine import Token

Odds = Mapping[str, float]

# With less on the options than this, the token was not where the choice was made.
MIN_MASS_ON_OPTIONS = 0.8
# A judge that gives its choice this probability is confident of it.
CONFIDENT = 0.8


def token_odds(
    tokens: Sequence[Token], key: str, chosen: Sequence[str], options: Collection[str]
) -> list[Odds | None]:
    """For each value of `key` in an answer, the odds at the token that begins it.

    `chosen` holds the values as parsed. No two options may share a first letter.
    """
    text = "".join(token.text for token in tokens)
    # Inside a string the quotes are escaped, so prose cannot match.
    starts = [found.end() for found in re.finditer(rf'"{key}"\s*:\s*"', text)]
    if len(starts) != len(chosen):
        return [None] * len(chosen)
    edges = [0, *accumulate(len(token.text) for token in tokens)]
    odds: list[Odds | None] = []
    for start, choice in zip(starts, chosen, strict=True):
        index = bisect_right(edges, start, hi=len(tokens)) - 1
        masses = _masses(tokens[index], text[edges[index] : start], options)
        total = math.fsum(masses.values())
        is_usable = masses.get(choice, 0.0) > 0 and total >= MIN_MASS_ON_OPTIONS
        odds.append({k: mass / total for k, mass in masses.items()} if is_usable else None)
    return odds


def _masses(token: Token, lead_in: str, options: Collection[str]) -> dict[str, float]:
    """`lead_in` is the part of the token before the value, such as an opening quote."""
    masses = dict.fromkeys(options, 0.0)
    for text, log_probability in token.log_probabilities.items():
        begun = text.removeprefix(lead_in) if text.startswith(lead_in) else ""
        for option in options:
            if begun and f'{option}"'.startswith(begun[: len(option) + 1]):
                masses[option] += math.exp(min(log_probability, 0.0))
    return masses


def estimate(choices: Sequence[str], from_tokens: Odds | None) -> Odds | None:
    """The shares of several votes. One vote says nothing of its own odds, but its token does."""
    if len(choices) == 1:
        return from_tokens
    return {choice: count / len(choices) for choice, count in Counter(choices).items()}


def plurality(choices: Sequence[str]) -> str:
    """The commonest choice. A draw is "tie" if that is among the leaders, else "unknown"."""
    counts = Counter(choices)
    leaders = [choice for choice, count in counts.items() if count == max(counts.values())]
    if len(leaders) == 1:
        return leaders[0]
    return "tie" if "tie" in leaders else "unknown"


def share_of(agreeing: float, answers: int) -> float:
    """Laplace's rule of succession: two answers out of two are not certainty."""
    return (agreeing + 1) / (answers + 2)
