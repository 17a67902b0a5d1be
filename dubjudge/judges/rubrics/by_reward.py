"""A rubric answered by a reward head. Its scores have no bounds, and only their gaps mean much."""

import math
from collections.abc import Callable
from dataclasses import replace

from dubjudge.core.ratings import OVERALL, Marks
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.omni.judge import check_length
from dubjudge.judges.omni.prompt import as_data, model_audio
from dubjudge.judges.rubrics.by_measurement import is_silent
from dubjudge.judges.rubrics.forms import questions_for
from dubjudge.judges.rubrics.item import Item, Outcome, Turns
from dubjudge.judges.rubrics.loading import rubric_version
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.scoring import NO_SPEECH, decide_by_overall, unassessed
from dubjudge.models.omni.engine import Audio
from dubjudge.models.omni.reward import Conversation, RewardModel

# Finer than this, a reward is the rounding of its arithmetic.
PLACES = 4


class RewardRater:
    concurrency = 0

    def __init__(self, rubric: Rubric, model: RewardModel, measurer: Measurer) -> None:
        self._rubric, self._model, self._measurer = rubric, model, measurer
        self._version = rubric_version(rubric)

    def signature(self) -> str:
        return (
            f"judge:omni|engine:{self._model.signature}|rubric:{self._version}|answer:reward"
            f"|{self._measurer.versions}"
        )

    def prepare(self, item: Item) -> Callable[[], Outcome]:
        for clip in item.clips:
            check_length(clip)
        # Each side has a batch of its own, so that not even rounding depends on their order.
        marks = [self._rate(replace(item, sides=(side,))) for side in item.sides]
        decision = decide_by_overall(marks[0], marks[1], _bradley_terry) if marks[1:] else None
        return lambda: Outcome(marks, decision)

    def _rate(self, item: Item) -> Marks:
        if is_silent(self._measurer, item.sides[0]):
            return unassessed(self._rubric, item.texts, NO_SPEECH)
        conversations = reward_conversations(self._rubric, item)
        if self._model.trained is not None:  # such a head has never seen an instruction
            conversations = {OVERALL: conversations[OVERALL]}
        rewards = self._model.rewards(list(conversations.values()))
        scores: dict[str, float | None] = dict.fromkeys(self._rubric.dimensions_for(item.texts))
        scores |= {k: round(r, PLACES) for k, r in zip(conversations, rewards, strict=True)}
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
