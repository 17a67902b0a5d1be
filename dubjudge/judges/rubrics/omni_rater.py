"""Any rubric, answered by the omni judge's language model."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from dubjudge.core.errors import InputError
from dubjudge.core.ratings import Decision, Marks
from dubjudge.judges.omni.claims import checked_findings
from dubjudge.judges.omni.grammar import grammar_of
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.omni.prompt import Prompt, check_lengths
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.omni.voting import MIN_MASS_ON_OPTIONS, SAME_RECORDING, ask, submitted
from dubjudge.judges.profiles import Profile
from dubjudge.judges.rubrics.acoustic_rater import is_silent, known_words, measure
from dubjudge.judges.rubrics.item import Item, MarkedItem
from dubjudge.judges.rubrics.prompts import (
    Prompter,
    answer_form,
    choice_schema,
    options_for,
    questions_for,
    read_tuned_answer,
)
from dubjudge.judges.rubrics.rubric import Rubric, Tuned
from dubjudge.judges.rubrics.scoring import (
    NO_SPEECH,
    ONLY_WRITTEN,
    SideAnswer,
    apply_rules,
    decide_by_votes,
    floored,
    overall_of,
    pool,
    read_votes,
    tuned_marks,
    unassessed,
)
from dubjudge.models.omni.engine import Answer, Engine, GenerationError, Request, Token

# It keeps every fault at the severity that it was given.
_NO_PROFILE = Profile("none")
# Any rubric's findings are checked against those of this acoustic model.
_FAULT_FINDER = "quality"
# "false" at a letter for each token, and the end.
MAX_CHOICE_TOKENS = 8


class OmniRater:
    def __init__(self, rubric: Rubric, judge: OmniJudge) -> None:
        self._rubric, self._judge = rubric, judge
        self._prompter = Prompter(rubric)
        self.concurrency = judge.concurrency

    def signature(self) -> str:
        judge, is_tuned = self._judge, self._tuned() is not None
        has_hints = judge.hints and self._rubric.acoustic is not None and not is_tuned
        answer = "tuned" if is_tuned else self._rubric.answer
        return (
            f"judge:omni|engine:{judge.ready_engine(None).signature}"
            f"|rubric:{self._prompter.version}|answer:{answer}"
            f"|votes:{judge.votes}|hints:{str(has_hints).lower()}"
            f"|{judge.measurer.versions}"
        )

    def prepare(self, item: Item) -> Callable[[], MarkedItem]:
        check_lengths(item.clips)
        tuned = self._tuned()
        silent = [is_silent(self._judge.measurer, side) for side in item.sides]
        if len(item.sides) == 2 and not any(silent) and (tuned or self._rubric.together):
            return self._together(item, tuned)
        if tuned and len(item.sides) == 1:
            raise InputError(f"{tuned.model} compares two clips, and this row has one.")

        def alone(one: Item, has_no_speech: bool) -> Callable[[], Marks]:
            if has_no_speech or tuned:
                reason = NO_SPEECH if has_no_speech else "There is no speech to compare it with."
            elif not questions_for(self._rubric, one)[1]:
                is_written = one.sides[0][-1].clip is None
                reason = ONLY_WRITTEN if is_written else "No dimension applies to this row."
            else:
                return (self._written if self._rubric.answer == "written" else self._asked)(one)
            return lambda: unassessed(self._rubric, item.texts, reason)

        pending = [*map(alone, item.each_side(), silent)]
        return lambda: MarkedItem([finish() for finish in pending])

    def _asked(self, item: Item) -> Callable[[], Marks]:
        prompts = self._prompter.questions(item, self._hints(item))
        for is_gate in (True, False) if self._rubric.gates else (False,):
            options = options_for(self._rubric, is_gate=is_gate)
            engine = self._judge.ready_engine(choice_schema(options))
        return partial(_rate_by_tokens, engine, self._rubric, item, prompts, self._judge.votes)

    def _written(self, item: Item) -> Callable[[], Marks]:
        rubric, judge = self._rubric, self._judge
        form = answer_form(rubric, item)
        engine = judge.ready_engine(schema := grammar_of(form))
        prompt = self._prompter.written(item, self._hints(item))
        editor = Editor(known_words(judge.measurer, item))
        measured = measure(judge.measurer, _FAULT_FINDER, item)[0] if rubric.findings else None
        duration_s = sum(clip.duration_s for clip in item.clips)

        def finish() -> Marks:
            [replies] = ask(engine, [prompt], schema, form.model_validate_json, judge.votes)
            votes = [read_votes(rubric, r.written, editor, sides=1)[0] for r in replies]
            marks = pool(rubric, item.texts, votes)
            if measured is None:
                return marks
            claims = [vote.faults for vote in votes]
            findings = checked_findings(_NO_PROFILE, measured.findings, duration_s, claims)
            return marks.model_copy(update={"findings": tuple(findings)})

        return finish

    def _together(self, item: Item, tuned: Tuned | None) -> Callable[[], MarkedItem]:
        a, b = item.clips
        # The sound decides which order leads, so that swapping the clips picks the same prose.
        swaps = (b.digest < a.digest, b.digest >= a.digest)
        orders = [replace(item, sides=item.sides[::-1]) if swap else item for swap in swaps]
        editor = Editor(known_words(self._judge.measurer, item))
        if tuned:
            finish = self._tuned_pair(tuned, orders, swaps, editor)
        else:
            finish = self._written_pair(orders, swaps, editor)
        if a.digest != b.digest:
            return finish

        def tie() -> MarkedItem:
            marks = finish().marks[0]
            decision = Decision(winner="tie", p_a=0.5, rationale=SAME_RECORDING)
            return MarkedItem((marks, marks), decision)

        return tie

    def _written_pair(
        self, orders: Sequence[Item], swaps: Sequence[bool], editor: Editor
    ) -> Callable[[], MarkedItem]:
        rubric, texts = self._rubric, orders[0].texts
        form = answer_form(rubric, orders[0])
        engine = self._judge.ready_engine(schema := grammar_of(form))
        hints = self._hints(orders[0])
        prompts = [*map(self._prompter.written, orders, (hints, hints[::-1]))]

        def overall(vote: SideAnswer) -> float:
            return overall_of(rubric, texts, vote) or 0.0

        def finish() -> MarkedItem:
            replies = ask(engine, prompts, schema, form.model_validate_json, self._judge.votes)
            read = partial(read_votes, rubric, editor=editor, sides=2)
            votes = [
                [read(reply.written, is_swapped=swap) for reply in order]
                for order, swap in zip(replies, swaps, strict=True)
            ]
            by_side = zip(*votes[0], *votes[1], strict=True)
            scores = [[(overall(a), overall(b)) for a, b in order] for order in votes]
            marks = [pool(rubric, texts, side) for side in by_side]
            return MarkedItem(marks, decide_by_votes(rubric, scores))

        return finish

    def _tuned_pair(
        self, tuned: Tuned, orders: Sequence[Item], swaps: Sequence[bool], editor: Editor
    ) -> Callable[[], MarkedItem]:
        rubric, engine = self._rubric, self._judge.ready_engine(None)
        prompts = [self._prompter.tuned(tuned, order) for order in orders]

        def parse(text: str) -> tuple[tuple[float, float], str]:
            return read_tuned_answer(tuned, rubric.scale, text), text.replace("*", "")

        def finish() -> MarkedItem:
            replies = ask(engine, prompts, None, parse, self._judge.votes)
            scores = [
                [(b, a) if swap else (a, b) for (a, b), _ in (reply.written for reply in order)]
                for order, swap in zip(replies, swaps, strict=True)
            ]
            analysis = editor.clean(replies[0][0].written[1], is_swapped=swaps[0])
            by_side = zip(*scores[0], *scores[1], strict=True)
            marks = [tuned_marks(rubric, orders[0].texts, s, analysis) for s in by_side]
            return MarkedItem(marks, decide_by_votes(rubric, scores))

        return finish

    def _hints(self, item: Item) -> list[Marks]:
        if not self._judge.hints or (name := self._rubric.acoustic) is None:
            return []
        return measure(self._judge.measurer, name, item)

    def _tuned(self) -> Tuned | None:
        """The rubric's `tuned` table, if it is for this model. A server is asked for the name."""
        name, tuned = self._judge.ready_engine(None).signature, self._rubric.tuned
        return tuned if tuned and tuned.model.casefold() in name.casefold() else None


def _rate_by_tokens(
    engine: Engine, rubric: Rubric, item: Item, prompts: Mapping[str, Prompt], votes: int
) -> Marks:
    """One question at a time, each score the expected value over the tokens that could begin it.

    The gates come first, so that nothing is asked whose score they settle.
    """
    answers = SideAnswer()
    gates = {name: prompt for name, prompt in prompts.items() if name in rubric.gates}
    yes_or_no = options_for(rubric, is_gate=True)
    for name, (odds, source) in _ask(engine, gates, yes_or_no, votes).items():
        answers.gates[name] = odds["true"] >= 0.5
        answers.reasons[name] = f"{source}: yes {odds['true']:.0%}."
    settled = {*gates, *floored(rubric, answers.gates)}
    rest = {name: prompt for name, prompt in prompts.items() if name not in settled}
    points = options_for(rubric, is_gate=False)
    for name, (odds, source) in _ask(engine, rest, points, votes).items():
        answers.scores[name] = math.fsum(int(point) * share for point, share in odds.items())
        shares = ", ".join(f"{k} at {share:.0%}" for k, share in odds.items() if share >= 0.005)
        answers.reasons[name] = f"{source}: {shares}."
    return apply_rules(rubric, item.texts, answers)


def _ask(
    engine: Engine, prompts: Mapping[str, Prompt], options: Sequence[str], votes: int
) -> dict[str, tuple[dict[str, float], str]]:
    """The odds of each option, and words for where they came from."""
    schema = choice_schema(options)
    with submitted(engine, prompts.values(), schema, MAX_CHOICE_TOKENS, votes) as sent:
        odds = [_odds(engine, request, future.result(), options) for request, future in sent]
    return dict(zip(prompts, odds, strict=True))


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
