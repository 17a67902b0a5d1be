"""GRPO with DAPO's options: answers that beat their group's mean reward become likelier."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

import torch

from dubjudge.models.omni.thinker import Encoder
from dubjudge.training.examples import Question
from dubjudge.training.grammars import log_probabilities
from dubjudge.training.layers import Tensor
from dubjudge.training.network import Network
from dubjudge.training.rewards import total_reward
from dubjudge.training.sampling import Rollout
from dubjudge.training.settings import GrpoSettings
from dubjudge.training.stages.base import Figures, Work, in_runs, means
from dubjudge.training.stages.on_policy import Group, OnPolicy, rollouts_of


class _Marked(NamedTuple):
    group: Group
    figures: Sequence[Figures]

    @property
    def teaches(self) -> bool:
        return len({each["reward"] for each in self.figures}) > 1


@dataclass
class _Lesson:
    """Groups that run together, with a value for each token of their distinct answers."""

    groups: Sequence[Group]
    advantages: Tensor
    weights: Tensor
    reference: Tensor | None = None
    when_sampled: Tensor | None = None


class Grpo(OnPolicy):
    unsuited = "no label"
    if_idle = (
        " Each row's answers all earned the same. If they were cut, train sft first or raise "
        "max_tokens; if they were alike, raise temperature."
    )

    def __init__(self, settings: GrpoSettings, encoder: Encoder) -> None:
        super().__init__(settings, encoder)
        self._settings = settings

    def suits(self, example: Question) -> bool:
        return example.scores is not None

    def start(self, network: Network, examples: Sequence[Question]) -> None:
        super().start(network, examples)
        self._examples = examples
        self._reference = network.frozen_copy() if self._settings.kl_weight else None

    def prepare(self, examples: Sequence[Question], seed: int) -> Work:
        settings, draws = self._settings, random.Random(seed)
        marked = self._marked(examples, settings.rollouts, seed)
        # Of the first draw alone, since the later ones are not a fair sample.
        figures = means([each for group in marked for each in group.figures])
        figures["teaching_groups"] = fmean(group.teaches for group in marked)
        useful = [group for group in marked if group.teaches]
        for _ in range(settings.resamples):
            if missing := len(examples) - len(useful):
                more = draws.choices(self._examples, k=missing)
                again = self._marked(more, settings.rollouts, draws.getrandbits(63))
                useful += [group for group in again if group.teaches]
        # A group of equal rewards has no gradient but the KL's. Each process must run something.
        is_plain = settings.kl_weight and not settings.resamples
        kept = marked if is_plain else useful or marked[:1]
        lessons = [self._lesson(run) for run in in_runs(kept, self.micro_batch_size)]
        weight = sum(float(lesson.weights.sum()) for lesson in lessons)
        return Work([partial(self._loss, lesson) for lesson in lessons], weight, figures)

    def evaluate(self, examples: Sequence[Question], seed: int) -> list[Figures]:
        return [means(each.figures) for each in self._marked(examples, 1, seed)]

    def _marked(self, questions: Sequence[Question], count: int, seed: int) -> list[_Marked]:
        return [
            _Marked(group, [self._mark(group.question, rollout) for rollout in group.rollouts])
            for group in self.sample(questions, count, seed)
        ]

    def _mark(self, question: Question, rollout: Rollout) -> Figures:
        parts, length = question.rewards(self.text_of(rollout)), len(rollout.token_ids)
        penalty = length_penalty(length, self._settings.max_tokens, self._settings.overlong_tokens)
        return {
            "reward": total_reward(parts) - penalty,
            **{f"reward_{name}": reward for name, reward in parts.items()},
            "answer_tokens": length,
        }

    def _lesson(self, run: Sequence[_Marked]) -> _Lesson:
        """An answer that was drawn several times runs once, with their weight."""
        groups, advantages, weights = [], [], []
        for (question, rollouts), figures in run:
            # Not divided by the group's spread: see `training.rewards`.
            mean = fmean(each["reward"] for each in figures)
            keys = [tuple(rollout.token_ids) for rollout in rollouts]
            counts = Counter(keys)
            groups.append(Group(question, [rollouts[keys.index(key)] for key in counts]))
            for key, count in counts.items():
                advantages += [figures[keys.index(key)]["reward"] - mean] * len(key)
                weights += [count / (1 if self._settings.token_level_loss else len(key))] * len(key)
        device = self.network.device
        lesson = _Lesson(groups, *(torch.tensor(v, device=device) for v in (advantages, weights)))
        if self._reference is not None:
            lesson.reference = self._log_probabilities(self._reference, groups)
        return lesson

    def _loss(self, lesson: _Lesson) -> Tensor:
        settings, now = self._settings, self._log_probabilities(self.network, lesson.groups)
        if lesson.when_sampled is None:  # this is the first update since they were drawn
            lesson.when_sampled = now.detach()
        ratios = (now - lesson.when_sampled).exp()
        losses = clipped_loss(ratios, lesson.advantages, settings.clip_low, settings.clip_high)
        if lesson.reference is not None:
            gap = lesson.reference - now
            losses = losses + settings.kl_weight * (gap.exp() - gap - 1)
        return (losses * lesson.weights).sum()

    def _log_probabilities(self, network: Network, groups: Sequence[Group]) -> Tensor:
        rollouts = rollouts_of(groups)
        forbidden = [mask for rollout in rollouts for mask in rollout.forbidden]
        ids = torch.tensor([i for each in rollouts for i in each.token_ids], device=network.device)

        def measure(scores: Tensor, place: slice) -> Tensor:
            chances = log_probabilities(scores, forbidden[place], self._settings.temperature)
            return chances.gather(1, ids[place, None])[:, 0]

        return network.by_token(self.states_of(network, groups), measure)


def clipped_loss(ratios: Tensor, advantages: Tensor, low: float, high: float) -> Tensor:
    """Nothing is gained by moving a token's probability further than these shares."""
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - low, 1 + high) * advantages)


def length_penalty(length: int, max_tokens: int, overlong_tokens: int) -> float:
    """It rises from 0 to 1 over the last `overlong_tokens` before the limit."""
    return max(0.0, 1 - (max_tokens - length) / overlong_tokens) if overlong_tokens else 0.0
