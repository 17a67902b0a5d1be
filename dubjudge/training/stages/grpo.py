"""GRPO with DAPO's options: answers that beat their group's mean reward become likelier."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

import torch

from dubjudge.training.corpus import Question
from dubjudge.training.network import Network, Tensor
from dubjudge.training.rewards import total_reward
from dubjudge.training.sampling import Rollout, log_probabilities
from dubjudge.training.settings import GrpoSettings
from dubjudge.training.stages.base import Figures, Group, OnPolicy, Work, means, rollouts_of


class _RewardedGroup(NamedTuple):
    group: Group
    figures: Sequence[Figures]

    @property
    def teaches(self) -> bool:
        return len({each["reward"] for each in self.figures}) > 1


@dataclass
class _MicroBatch:
    """Groups that run together, with a value for each token of their distinct answers."""

    groups: Sequence[Group]
    advantages: Tensor
    weights: Tensor
    reference: Tensor | None = None
    when_sampled: Tensor | None = None


class Grpo(OnPolicy[GrpoSettings]):
    unsuited = "no label"
    if_idle = (
        " Each row's answers all earned the same. If they were cut, train sft first or raise "
        "max_tokens; if they were alike, raise temperature."
    )

    def suits(self, example: Question) -> bool:
        return example.scores is not None

    def start(self, network: Network, examples: Sequence[Question]) -> None:
        super().start(network, examples)
        self._examples = examples
        self._reference = network.frozen_copy() if self.settings.kl_weight else None

    def prepare(self, examples: Sequence[Question], seed: int) -> Work:
        settings, draws = self.settings, random.Random(seed)
        rewarded = self._rewarded(examples, settings.rollouts, seed)
        # Of the first draw alone, since the later ones are not a fair sample.
        figures = means([each for group in rewarded for each in group.figures])
        figures["teaching_groups"] = fmean(group.teaches for group in rewarded)
        useful = [group for group in rewarded if group.teaches]
        for _ in range(settings.resamples):
            if missing := len(examples) - len(useful):
                more = draws.choices(self._examples, k=missing)
                again = self._rewarded(more, settings.rollouts, draws.getrandbits(63))
                useful += [group for group in again if group.teaches]
        # A group of equal rewards has no gradient but the KL's. Each process must run something.
        is_plain = settings.kl_weight and not settings.resamples
        kept = rewarded if is_plain else useful or rewarded[:1]
        batches = [self._micro_batch(run) for run in self.micro_batches(kept)]
        weight = sum(float(batch.weights.sum()) for batch in batches)
        return Work([partial(self._loss, batch) for batch in batches], weight, figures)

    def evaluate(self, examples: Sequence[Question], seed: int) -> list[Figures]:
        return [means(each.figures) for each in self._rewarded(examples, 1, seed)]

    def _rewarded(
        self, questions: Sequence[Question], count: int, seed: int
    ) -> list[_RewardedGroup]:
        return [
            _RewardedGroup(
                group, [self._reward(group.question, rollout) for rollout in group.rollouts]
            )
            for group in self.sample(questions, count, seed)
        ]

    def _reward(self, question: Question, rollout: Rollout) -> Figures:
        parts, length = question.rewards(self.text_of(rollout)), len(rollout.token_ids)
        penalty = length_penalty(length, self.settings.max_tokens, self.settings.overlong_tokens)
        return {
            "reward": total_reward(parts) - penalty,
            **{f"reward_{name}": reward for name, reward in parts.items()},
            "answer_tokens": length,
        }

    def _micro_batch(self, run: Sequence[_RewardedGroup]) -> _MicroBatch:
        """An answer that was drawn several times runs once, weighted by their number."""
        groups, advantages, weights = [], [], []
        for (question, rollouts), figures in run:
            # Not divided by the group's spread: see `training.rewards`.
            mean = fmean(each["reward"] for each in figures)
            keys = [tuple(rollout.token_ids) for rollout in rollouts]
            counts = Counter(keys)
            groups.append(Group(question, [rollouts[keys.index(key)] for key in counts]))
            for key, count in counts.items():
                advantages += [figures[keys.index(key)]["reward"] - mean] * len(key)
                weights += [count / (1 if self.settings.token_level_loss else len(key))] * len(key)
        device = self.network.device
        batch = _MicroBatch(
            groups, *(torch.tensor(v, device=device) for v in (advantages, weights))
        )
        if self._reference is not None:
            batch.reference = self._log_probabilities(self._reference, groups)
        return batch

    def _loss(self, batch: _MicroBatch) -> Tensor:
        settings, now = self.settings, self._log_probabilities(self.network, batch.groups)
        if batch.when_sampled is None:  # this is the first update since they were drawn
            batch.when_sampled = now.detach()
        ratios = (now - batch.when_sampled).exp()
        losses = clipped_loss(ratios, batch.advantages, settings.clip_low, settings.clip_high)
        if batch.reference is not None:
            gap = batch.reference - now
            losses = losses + settings.kl_weight * (gap.exp() - gap - 1)
        return (losses * batch.weights).sum()

    def _log_probabilities(self, network: Network, groups: Sequence[Group]) -> Tensor:
        rollouts = rollouts_of(groups)
        forbidden = [mask for rollout in rollouts for mask in rollout.forbidden]
        ids = torch.tensor([i for each in rollouts for i in each.token_ids], device=network.device)

        def measure(scores: Tensor, tokens: slice) -> Tensor:
            chances = log_probabilities(scores, forbidden[tokens], self.settings.temperature)
            return chances.gather(1, ids[tokens, None])[:, 0]

        return network.by_token(self.states_of(network, groups), measure)


def clipped_loss(ratios: Tensor, advantages: Tensor, low: float, high: float) -> Tensor:
    """PPO's loss: moving a token's probability further than these shares gains nothing."""
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - low, 1 + high) * advantages)


def length_penalty(length: int, max_tokens: int, overlong_tokens: int) -> float:
    """A penalty that rises from 0 to 1 over the last `overlong_tokens` before the limit."""
    return max(0.0, 1 - (max_tokens - length) / overlong_tokens) if overlong_tokens else 0.0
