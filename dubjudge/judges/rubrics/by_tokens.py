"""One question at a time, each score the expected value over the tokens that could begin it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dubjudge.core.ratings import Marks
from dubjudge.judges.omni.asking import SAMPLING_TEMPERATURE
from dubjudge.judges.omni.odds import MIN_MASS_ON_OPTIONS
from dubjudge.judges.omni.prompt import Prompt
from dubjudge.judges.rubrics.forms import GATE_OPTIONS, choice_schema
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.scoring import Answers, apply_rules, floored
from dubjudge.models.omni.engine import Answer, Engine, GenerationError, Request, Token

# "false" at a letter for each token, and the end.
MAX_TOKENS = 8


def schemas_for(rubric: Rubric) -> list[str]:
    gate = [choice_schema(GATE_OPTIONS)] if rubric.gates else []
    return [*gate, choice_schema([*map(str, rubric.points)])]


def rate_by_tokens(
    engine: Engine,
    rubric: Rubric,
    texts: Mapping[str, str],
    prompts: Mapping[str, Prompt],
    votes: int,
) -> Marks:
    """The gates first, so that nothing is asked whose score they settle."""
    answers = Answers()
    gates = {name: prompt for name, prompt in prompts.items() if name in rubric.gates}
    for name, (odds, source) in _ask(engine, gates, GATE_OPTIONS, votes).items():
        answers.gates[name] = odds["true"] >= 0.5
        answers.reasons[name] = f"{source}: yes {odds['true']:.0%}."
    settled = {*gates, *floored(rubric, answers.gates)}
    rest = {name: prompt for name, prompt in prompts.items() if name not in settled}
    for name, (odds, source) in _ask(engine, rest, [*map(str, rubric.points)], votes).items():
        answers.scores[name] = math.fsum(int(point) * share for point, share in odds.items())
        shares = ", ".join(f"{k} at {share:.0%}" for k, share in odds.items() if share >= 0.005)
        answers.reasons[name] = f"{source}: {shares}."
    return apply_rules(rubric, texts, answers)


def _ask(
    engine: Engine, prompts: Mapping[str, Prompt], options: Sequence[str], votes: int
) -> dict[str, tuple[dict[str, float], str]]:
    """The odds of each option, and words for where they came from."""
    schema, temperature = choice_schema(options), SAMPLING_TEMPERATURE if votes > 1 else 0.0
    requests = {
        name: Request(prompt.system, prompt.parts, schema, MAX_TOKENS, votes, temperature)
        for name, prompt in prompts.items()
    }
    futures = {name: engine.submit(request) for name, request in requests.items()}
    try:
        return {k: _odds(engine, requests[k], f.result(), options) for k, f in futures.items()}
    finally:
        for future in futures.values():
            future.cancel()


def _odds(
    engine: Engine, request: Request, answers: Sequence[Answer], options: Sequence[str]
) -> tuple[dict[str, float], str]:
    written = Counter(answer.text.strip() for answer in answers)
    if not written or any(text not in options for text in written):
        raise GenerationError(f"The model's answer was not one of {', '.join(options)}.")
    if (odds := _token_odds(engine, request, answers[0].tokens, options)) is not None:
        return odds, "The model's probabilities"
    shares = {option: written[option] / len(answers) for option in options}
    return shares, "The engine gave no probabilities, so these are shares of its answers"


def _token_odds(
    engine: Engine, request: Request, tokens: Sequence[Token], options: Sequence[str]
) -> dict[str, float] | None:
    masses = dict.fromkeys(options, 0.0)
    likeliest = tokens[0].log_probabilities if tokens else {}
    for text, log_probability in likeliest.items():
        if begun := [option for option in options if text and option.startswith(text)]:
            masses[begun[0]] += math.exp(min(log_probability, 0.0))
    if (total := math.fsum(masses.values())) < MIN_MASS_ON_OPTIONS:
        return None
    # Where digits are tokens, as Qwen's are, a 1 begins both 1 and 10: the next token divides it.
    if {"1", "10"} <= masses.keys() and "1" in likeliest and "10" not in likeliest:
        if tokens[0].text != "1":
            narrowed = choice_schema(("1", "10"))
            again = replace(request, schema=narrowed, samples=1, temperature=0.0)
            tokens = engine.submit(again).result()[0].tokens
        goes_on = tokens[1].log_probabilities.get("0") if tokens[1:] else None
        if tokens and tokens[0].text == "1" and goes_on is not None:
            masses["10"] = masses["1"] * math.exp(min(goes_on, 0.0))
            masses["1"] -= masses["10"]
    return {option: mass / total for option, mass in masses.items()}
