"""Any rubric, answered by the omni judge's language model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from dubjudge.core.errors import InputError
from dubjudge.core.ratings import Decision, Marks
from dubjudge.judges.omni.asking import ask
from dubjudge.judges.omni.claims import checked_findings
from dubjudge.judges.omni.grammar import grammar_of
from dubjudge.judges.omni.judge import OmniJudge, check_length
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.profiles import Profile
from dubjudge.judges.rubrics import by_answer, by_tokens
from dubjudge.judges.rubrics.by_measurement import (
    is_silent,
    known_words,
    measure,
)
from dubjudge.judges.rubrics.forms import answer_form, questions_for, read_tuned_answer
from dubjudge.judges.rubrics.item import Item, Outcome
from dubjudge.judges.rubrics.prompts import Prompter
from dubjudge.judges.rubrics.rubric import Rubric, Tuned
from dubjudge.judges.rubrics.scoring import NO_SPEECH, ONLY_WRITTEN, unassessed

# It keeps every fault at the severity that it was given.
_NO_PROFILE = Profile("none")
# Any rubric's findings are checked against those of this acoustic model.
_FAULT_FINDER = "quality"
_SAME_RECORDING = "The two clips are the same recording."


class OmniRater:
    def __init__(self, rubric: Rubric, judge: OmniJudge) -> None:
        self._rubric, self._judge = rubric, judge
        self._prompter = Prompter(rubric)

    @property
    def concurrency(self) -> int:
        return self._judge.concurrency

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

    def prepare(self, item: Item) -> Callable[[], Outcome]:
        for clip in item.clips:
            check_length(clip)
        tuned = self._tuned()
        silent = [is_silent(self._judge.measurer, side) for side in item.sides]
        if len(item.sides) == 2 and not any(silent) and (tuned or self._rubric.together):
            return self._together(item, tuned)
        if tuned and len(item.sides) == 1:
            raise InputError(f"{tuned.model} compares two clips, and this row has one.")

        def alone(index: int) -> Callable[[], Marks]:
            one = replace(item, sides=(item.sides[index],))
            if silent[index] or tuned:
                reason = NO_SPEECH if silent[index] else "There is no speech to compare it with."
            elif not questions_for(self._rubric, one)[1]:
                is_written = one.sides[0][-1].clip is None
                reason = ONLY_WRITTEN if is_written else "No dimension applies to this row."
            else:
                return (self._written if self._rubric.answer == "written" else self._asked)(one)
            return lambda: unassessed(self._rubric, item.texts, reason)

        pending = [alone(index) for index in range(len(item.sides))]
        return lambda: Outcome([finish() for finish in pending])

    def _asked(self, item: Item) -> Callable[[], Marks]:
        prompts = self._prompter.questions(item, self._hints(item))
        for schema in by_tokens.schemas_for(self._rubric):
            engine = self._judge.ready_engine(schema)
        votes = self._judge.votes
        return partial(by_tokens.rate_by_tokens, engine, self._rubric, item.texts, prompts, votes)

    def _written(self, item: Item) -> Callable[[], Marks]:
        rubric, judge, [side] = self._rubric, self._judge, item.sides
        form = answer_form(rubric, item)
        engine = judge.ready_engine(schema := grammar_of(form))
        prompt = self._prompter.written(item, self._hints(item))
        editor = Editor(known_words(judge.measurer, item))
        measured = measure(judge.measurer, _FAULT_FINDER, item, side) if rubric.findings else None
        duration_s = sum(clip.duration_s for clip in item.clips)

        def finish() -> Marks:
            [replies] = ask(engine, [prompt], schema, form.model_validate_json, judge.votes)
            votes = [by_answer.read_votes(rubric, r.written, editor, sides=1)[0] for r in replies]
            marks = by_answer.pool(rubric, item.texts, votes)
            if measured is None:
                return marks
            claims = [vote.faults for vote in votes]
            findings = checked_findings(_NO_PROFILE, measured.findings, duration_s, claims)
            return marks.model_copy(update={"findings": tuple(findings)})

        return finish

    def _together(self, item: Item, tuned: Tuned | None) -> Callable[[], Outcome]:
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

        def tie() -> Outcome:
            marks = finish().marks[0]
            return Outcome(
                (marks, marks), Decision(winner="tie", p_a=0.5, rationale=_SAME_RECORDING)
            )

        return tie

    def _written_pair(
        self, orders: Sequence[Item], swaps: Sequence[bool], editor: Editor
    ) -> Callable[[], Outcome]:
        rubric, texts = self._rubric, orders[0].texts
        form = answer_form(rubric, orders[0])
        engine = self._judge.ready_engine(schema := grammar_of(form))
        hints = self._hints(orders[0])
        prompts = [*map(self._prompter.written, orders, (hints, hints[::-1]))]

        def overall(vote: by_answer.Vote) -> float:
            return by_answer.overall_of(rubric, texts, vote) or 0.0

        def finish() -> Outcome:
            replies = ask(engine, prompts, schema, form.model_validate_json, self._judge.votes)
            read = partial(by_answer.read_votes, rubric, editor=editor, sides=2)
            votes = [
                [read(reply.written, is_swapped=swap) for reply in order]
                for order, swap in zip(replies, swaps, strict=True)
            ]
            by_side = zip(*votes[0], *votes[1], strict=True)
            scores = [[(overall(a), overall(b)) for a, b in order] for order in votes]
            marks = [by_answer.pool(rubric, texts, side) for side in by_side]
            return Outcome(marks, by_answer.decide_by_votes(rubric, scores))

        return finish

    def _tuned_pair(
        self, tuned: Tuned, orders: Sequence[Item], swaps: Sequence[bool], editor: Editor
    ) -> Callable[[], Outcome]:
        rubric, engine = self._rubric, self._judge.ready_engine(None)
        prompts = [self._prompter.tuned(tuned, order) for order in orders]

        def parse(text: str) -> tuple[tuple[float, float], str]:
            return read_tuned_answer(tuned, rubric.scale, text), text.replace("*", "")

        def finish() -> Outcome:
            replies = ask(engine, prompts, None, parse, self._judge.votes)
            scores = [
                [(b, a) if swap else (a, b) for (a, b), _ in (reply.written for reply in order)]
                for order, swap in zip(replies, swaps, strict=True)
            ]
            analysis = editor.clean(replies[0][0].written[1], is_swapped=swaps[0])
            by_side = zip(*scores[0], *scores[1], strict=True)
            marks = [by_answer.tuned_marks(rubric, orders[0].texts, s, analysis) for s in by_side]
            return Outcome(marks, by_answer.decide_by_votes(rubric, scores))

        return finish

    def _hints(self, item: Item) -> list[Marks]:
        if not self._judge.hints or (name := self._rubric.acoustic) is None:
            return []
        return [measure(self._judge.measurer, name, item, side) for side in item.sides]

    def _tuned(self) -> Tuned | None:
        """Loads the model, since only then has a server named it."""
        name, tuned = self._judge.ready_engine(None).signature, self._rubric.tuned
        return tuned if tuned and tuned.model.casefold() in name.casefold() else None
