"""A pooled Bradley-Terry head: the better of two gets the higher number."""

from collections.abc import Sequence
from functools import partial

import torch

from dubjudge.models.omni.thinker import Encoded
from dubjudge.training.corpus import Pair
from dubjudge.training.network import Tensor
from dubjudge.training.settings import RewardSettings
from dubjudge.training.stages.base import Figures, Stage, Work


class Reward(Stage[Pair, RewardSettings]):
    def encode(self, example: Pair) -> Sequence[Encoded]:
        return list(map(self.encoder.encode, example.conversations()))

    def prepare(self, examples: Sequence[Pair], seed: int) -> Work:
        parts = [partial(self._loss, run) for run in self.micro_batches(examples)]
        return Work(parts, len(examples))

    def evaluate(self, examples: Sequence[Pair], seed: int) -> list[Figures]:
        """Equal rewards, as an untrained head gives, count as half right."""
        runs = self.micro_batches(examples)
        rewards = torch.cat([self.rewards(run) for run in runs])
        is_right = ((rewards[:, 0] - rewards[:, 1]).sign() + 1) / 2
        both = zip(self._losses(rewards).tolist(), is_right.tolist(), strict=True)
        return [{"loss": loss, "accuracy": accuracy} for loss, accuracy in both]

    def rewards(self, pairs: Sequence[Pair]) -> Tensor:
        """A row for each pair: the better one's, then the other's."""
        states = self.network.mean_states([each for pair in pairs for each in self.encoded(pair)])
        with torch.autocast(states.device.type, enabled=False):  # or close rewards would tie
            return self.network.score_head(states).view(-1, 2)

    def _loss(self, pairs: Sequence[Pair]) -> Tensor:
        return self._losses(self.rewards(pairs)).sum()

    def _losses(self, rewards: Tensor) -> Tensor:
        better, worse = rewards.T
        drift = self.settings.centering_weight * (better + worse) ** 2
        return drift - torch.nn.functional.logsigmoid(better - worse)
