"""Ask the model for votes, and read its odds from their shares or from its tokens.

Engines retry a failed call; this retries a bad answer.
"""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Generic, TypeVar, cast

from pydantic import ValidationError

from dubjudge.core.verdict import Winner
from dubjudge.judges.omni.prompt import Prompt
from dubjudge.models.omni.engine import Engine, FutureAnswers, GenerationError, Request, Token

# About two dozen sentences and their keys.
MAX_TOKENS = 1536
# Votes are drawn from the model's own distribution, so that their shares estimate it.
SAMPLING_TEMPERATURE = 1.0
# Asked greedily again, the model would repeat its invalid answer.
RETRY_TEMPERATURE = 0.3
Written = TypeVar("Written")
Odds = Mapping[str, float]
# With less on the options than this, the token was not where the choice was made.
MIN_MASS_ON_OPTIONS = 0.8
# A judge that gives its choice this probability is confident of it.
CONFIDENT = 0.8
ORDERS_DISAGREE = "The two orders disagree"
EVENLY_SPLIT = "The model's votes were evenly split."
NO_REASON = "The model gave no reason."
SAME_RECORDING = "The two clips are the same recording."


@dataclass(frozen=True)
class Reply(Generic[Written]):
    written: Written
    tokens: tuple[Token, ...]
    is_retry: bool = False  # it replaces an answer that was cut or invalid


def ask(
    engine: Engine,
    prompts: Sequence[Prompt],
    schema: str | None,
    parse: Callable[[str], Written],
    votes: int,
) -> list[list[Reply[Written]]]:
    """`votes` replies to each prompt. The prompts run together. `parse` raises `ValueError`."""
    with submitted(engine, prompts, schema, MAX_TOKENS, votes) as sent:
        return [_collect(engine, request, future, parse) for request, future in sent]


@contextmanager
def submitted(
    engine: Engine, prompts: Iterable[Prompt], schema: str | None, max_tokens: int, votes: int
) -> Iterator[list[tuple[Request, FutureAnswers]]]:
    """Submits them together, and cancels what is left: one is of no use without the others."""
    temperature = SAMPLING_TEMPERATURE if votes > 1 else 0.0
    requests = (Request(p.system, p.parts, schema, max_tokens, votes, temperature) for p in prompts)
    sent = [(request, engine.submit(request)) for request in requests]
    try:
        yield sent
    finally:
        for _, future in sent:
            future.cancel()


def _collect(
    engine: Engine, request: Request, future: FutureAnswers, parse: Callable[[str], Written]
) -> list[Reply[Written]]:
    """Keeps the good answers, and asks again for the rest: once if cut, once if invalid."""
    wanted = request.samples
    replies: list[Reply[Written]] = []
    was_cut = was_invalid = False
    while True:
        is_cut, flaw = False, None
        for answer in future.result():
            if request.schema is None and not answer.is_complete:
                is_cut = True  # free text can parse all the same, with its 10 cut to a 1
                continue
            try:
                replies.append(Reply(parse(answer.text), answer.tokens, was_cut or was_invalid))
            except ValueError as error:
                if answer.is_complete:
                    flaw = _first_flaw(error)
                else:
                    is_cut = True
        if len(replies) >= wanted:
            return replies[:wanted]
        if is_cut and was_cut:
            raise GenerationError(
                f"The model's answer was cut at the limit of {request.max_tokens} tokens, "
                f"after a first try with {MAX_TOKENS}."
            )
        if is_cut:
            was_cut, request = True, replace(request, max_tokens=2 * request.max_tokens)
        if flaw or not is_cut:
            if was_invalid:
                raise GenerationError(
                    f"The model's answer did not fit the schema, twice: {flaw or 'it is missing'}."
                )
            was_invalid = True
            request = replace(request, temperature=max(request.temperature, RETRY_TEMPERATURE))
        request = replace(request, samples=wanted - len(replies), seed=request.seed + wanted)
        future = engine.submit(request)


def _first_flaw(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))[:80]
    return f"{place}: {first['msg']}" if place else first["msg"]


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
    """Each option's odds: its share of several votes, or for one vote its token's probability."""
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


def winner_in_both(orders: Iterable[Sequence[str]], side: str = "dub") -> tuple[Winner, str | None]:
    """A side wins only if it wins in both orders. Also says how they differed, if they did."""
    choices, opening = set(map(plurality, orders)), f"{ORDERS_DISAGREE}: the model"
    if len(choices) == 1:
        return cast(Winner, choices.pop()), None
    if choices == {"A", "B"}:
        return "unknown", f"{opening}'s choice followed the position, not the {side}."
    if "unknown" in choices:
        return "unknown", f"{opening} could not tell in one of them."
    [chosen] = choices - {"tie"}
    return "tie", f"{opening} chose {chosen} in one and a tie in the other."


def share_of(agreeing: float, answers: int) -> float:
    """Laplace's rule of succession: two answers out of two are not certainty."""
    return (agreeing + 1) / (answers + 2)
