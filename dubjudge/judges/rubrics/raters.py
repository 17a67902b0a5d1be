"""Who answers a rubric, and the result that their answer becomes."""

import math
from collections.abc import Callable

from dubjudge.core.errors import InputError
from dubjudge.core.ratings import OVERALL, Marks, Preference, Rating
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.base import Judge
from dubjudge.judges.omni.claims import numbered
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.omni.prompt import as_data, check_lengths, model_audio
from dubjudge.judges.rubrics.acoustic_rater import AcousticRater, is_silent
from dubjudge.judges.rubrics.item import Item, MarkedItem, Rater, Turns
from dubjudge.judges.rubrics.omni_rater import OmniRater
from dubjudge.judges.rubrics.prompts import questions_for
from dubjudge.judges.rubrics.rubric import Rubric, rubric_version
from dubjudge.judges.rubrics.scoring import NO_SPEECH, decide_by_overall, lead_on_scale, unassessed
from dubjudge.models.omni.engine import DEFAULT_MODEL, Audio
from dubjudge.models.omni.reward import RewardModel
from dubjudge.models.omni.thinker import Conversation

# Finer than this, a reward is the rounding of its arithmetic.
REWARD_PLACES = 4


def choose_rater(rubric: Rubric, judge: Judge) -> Rater:
    """Loads no model. Raises `InputError` if this judge cannot answer the rubric."""
    if isinstance(judge, AcousticJudge):
        if rubric.acoustic is None:
            raise InputError(_needs_a_model(rubric))
        return AcousticRater(rubric, rubric.acoustic, judge.measurer)
    if not isinstance(judge, OmniJudge):
        raise InputError(f"A rubric needs the acoustic or omni judge, not {type(judge).__name__}.")
    if (model := judge.reward_model()) is None:
        return OmniRater(rubric, judge)
    is_dialogue = bool(rubric.reward) and rubric.inputs.subject == "dialogue"
    subject = model.trained.rubric if model.trained else "dialogue"
    if subject != rubric.name and not (subject == "dialogue" and is_dialogue):
        raise InputError(
            f"The model is a reward head, which rates {subject} and not {rubric.name}."
        )
    return RewardRater(rubric, model, judge.measurer)


def as_result(
    rubric: Rubric, row_id: str | None, marked: MarkedItem, signature: str
) -> Rating | Preference:
    marks = [
        each.model_copy(update={"findings": numbered(row_id, each.findings)})
        for each in marked.marks
    ]
    if len(marks) == 1:
        return Rating(id=row_id, rubric=rubric.name, signature=signature, **dict(marks[0]))
    a, b = marks
    decision = marked.decision or decide_by_overall(a, b, lead_on_scale(rubric))
    return Preference(
        id=row_id, rubric=rubric.name, a=a, b=b, signature=signature, **dict(decision)
    )


def _needs_a_model(rubric: Rubric) -> str:
    reward = " For a reward head, add --model MYJOKERML/SDiaReward-7B." if rubric.reward else ""
    return (
        f"The {rubric.name} rubric needs an audio language model, and none is set. Use "
        "--judge omni (in Python, judge=dubjudge.OmniJudge()) with the --url of a server, such as "
        "`dubjudge serve` on a GPU, or with pip install 'dubjudge[transformers]' to download "
        f"{DEFAULT_MODEL} and run it here.{reward}"
    )


class RewardRater:
    """Answers by a reward head. Its scores have no bounds, and only their gaps mean much."""

    concurrency = 0

    def __init__(self, rubric: Rubric, model: RewardModel, measurer: Measurer) -> None:
        self._rubric, self._model, self._measurer = rubric, model, measurer
        self._version = rubric_version(rubric)

    def signature(self) -> str:
        return (
            f"judge:omni|engine:{self._model.signature}|rubric:{self._version}|answer:reward"
            f"|{self._measurer.versions}"
        )

    def prepare(self, item: Item) -> Callable[[], MarkedItem]:
        check_lengths(item.clips)
        # Each side has a batch of its own, so that not even rounding depends on their order.
        marks = [*map(self._rate, item.each_side())]
        decision = decide_by_overall(marks[0], marks[1], _bradley_terry) if marks[1:] else None
        return lambda: MarkedItem(marks, decision)

    def _rate(self, item: Item) -> Marks:
        if is_silent(self._measurer, item.sides[0]):
            return unassessed(self._rubric, item.texts, NO_SPEECH)
        conversations = reward_conversations(self._rubric, item)
        if self._model.trained is not None:  # such a head has never seen an instruction
            conversations = {OVERALL: conversations[OVERALL]}
        rewards = self._model.rewards(list(conversations.values()))
        scores: dict[str, float | None] = dict.fromkeys(self._rubric.dimensions_for(item.texts))
        scores |= {k: round(r, REWARD_PLACES) for k, r in zip(conversations, rewards, strict=True)}
        return Marks(scores=scores)


def reward_conversations(rubric: Rubric, item: Item) -> dict[str, Conversation]:
    """For one side. `overall` is the conversation as given; a dimension adds its instruction."""
    plain = _conversation(item.sides[0])
    if item.texts and rubric.inputs.subject == "clip":  # the clip is the reply to its texts
        texts = (f"{name}: {as_data(text)}" for name, text in sorted(item.texts.items()))
        plain = [("user", ["\n".join(texts)]), *plain]
    _, dimensions = questions_for(rubric, item)
    instructed: dict[str, Conversation] = {
        name: [("system", [instruction]), *plain]
        for name, instruction in rubric.reward.items()
        if name in dimensions
    }
    return instructed | {OVERALL: plain}


def _conversation(turns: Turns) -> Conversation:
    conversation = []
    for turn in turns:
        parts: list[str | Audio] = [turn.text] if turn.text else []
        conversation.append((turn.role, [*parts, model_audio(turn.clip)] if turn.clip else parts))
    return conversation


def _bradley_terry(gap: float) -> float:
    """The logistic function less a half, which is how such a head was trained to be read."""
    return math.tanh(gap / 2) / 2
