"""From requests to parsed answers. Engines retry a failed call; this retries a bad answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import ValidationError

from dubjudge.judges.omni.prompt import Prompt
from dubjudge.models.omni.engine import (
    Engine,
    FutureAnswers,
    GenerationError,
    Request,
    Token,
)

# About two dozen sentences and their keys.
MAX_TOKENS = 1536
# Votes are drawn from the model's own distribution, so that their shares estimate it.
SAMPLING_TEMPERATURE = 1.0
# Asked greedily again, the model would repeat its invalid answer.
RETRY_TEMPERATURE = 0.3

Written = TypeVar("Written")


@dataclass(frozen=True)
class Reply(Generic[Written]):
    written: Written
    tokens: tuple[Token, ...]


def ask(
    engine: Engine,
    prompts: Sequence[Prompt],
    schema: str | None,
    parse: Callable[[str], Written],
    votes: int,
) -> list[list[Reply[Written]]]:
    """`votes` replies to each prompt. The prompts run together. `parse` raises `ValueError`."""
    temperature = SAMPLING_TEMPERATURE if votes > 1 else 0.0
    requests = [Request(p.system, p.parts, schema, MAX_TOKENS, votes, temperature) for p in prompts]
    futures = [engine.submit(request) for request in requests]
    try:
        return [_collect(engine, *sent, parse) for sent in zip(requests, futures, strict=True)]
    finally:
        for future in futures:
            future.cancel()  # one order is of no use without the other


def _collect(
    engine: Engine,
    request: Request,
    future: FutureAnswers,
    parse: Callable[[str], Written],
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
                replies.append(Reply(parse(answer.text), answer.tokens))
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
