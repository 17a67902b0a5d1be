"""On-policy distillation: on its own answers, the model nears a teacher that was told the truth."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.models.omni.thinker import Encoded, Encoder, load_encoder
from dubjudge.training.corpus import Question
from dubjudge.training.network import Network, Tensor
from dubjudge.training.rewards import total_reward
from dubjudge.training.sampling import log_probabilities
from dubjudge.training.settings import DistillSettings, find_starting_point
from dubjudge.training.stages.base import Figures, Group, OnPolicy, Work, rollouts_of
from dubjudge.training.weights import load_frozen

# It goes first. Between the clips and the answer, it left a small teacher guessing.
_TEACHERS_NOTE = "A right answer is:\n{answer}\nNow listen, and answer in your own words.\n\n"


class Distill(OnPolicy[DistillSettings]):
    unsuited = "no `answer` with reasons for the teacher to see"

    def __init__(self, settings: DistillSettings, encoder: Encoder) -> None:
        super().__init__(settings, encoder)
        self._other = (
            None if settings.teacher is None else find_starting_point(settings.teacher, None)
        )
        if self._other is not None:
            theirs = load_encoder(self._other.model)
            if _language_of(theirs) != _language_of(encoder):
                raise InputError(
                    f"The teacher {printable(settings.teacher)} has other tokens or spectrograms "
                    "than the model."
                )

    def suits(self, example: Question) -> bool:
        return example.written not in (None, example.scores)

    def start(self, network: Network, examples: Sequence[Question]) -> None:
        super().start(network, examples)
        other = self._other
        self.teacher = load_frozen(other, self.settings) if other else network.frozen_copy()

    def encode(self, example: Question) -> Sequence[Encoded]:
        """The student's prompt, then the teacher's."""
        prompt = example.prompt()
        told = replace(prompt, parts=(_TEACHERS_NOTE.format(answer=example.written), *prompt.parts))
        return [self.encode_prompt(prompt), self.encode_prompt(told)]

    def prepare(self, examples: Sequence[Question], seed: int) -> Work:
        groups = self.sample(examples, self.settings.rollouts, seed)
        lengths = [len(rollout.token_ids) for rollout in rollouts_of(groups)]
        parts = [partial(self._loss, run) for run in self.micro_batches(groups)]
        return Work(parts, sum(lengths), {"answer_tokens": sum(lengths) / len(lengths)})

    def evaluate(self, examples: Sequence[Question], seed: int) -> list[Figures]:
        rows = []
        for run in self.micro_batches(self.sample(examples, 1, seed)):
            divergences = self._divergences(run).split([len(r.token_ids) for r in rollouts_of(run)])
            for (question, [rollout]), each in zip(run, divergences, strict=True):
                reward = total_reward(question.rewards(self.text_of(rollout)))
                rows.append({"divergence": float(each.mean()), "reward": reward})
        return rows

    def _loss(self, groups: Sequence[Group]) -> Tensor:
        return self._divergences(groups).sum()

    def _divergences(self, groups: Sequence[Group]) -> Tensor:
        """Of the model from the teacher, at each token, over what the grammar allows there."""
        forbidden = [mask for rollout in rollouts_of(groups) for mask in rollout.forbidden]
        with torch.no_grad():
            taught = self.states_of(self.teacher, groups, prompt=1)

        def measure(scores: Tensor, tokens: slice) -> Tensor:
            both = scores, self.teacher.lm_head(taught[tokens]).float()
            temperature = self.settings.temperature
            return jensen_shannon(
                *(log_probabilities(s, forbidden[tokens], temperature) for s in both)
            )

        return self.network.by_token(self.states_of(self.network, groups), measure)


def jensen_shannon(log_p: Tensor, log_q: Tensor) -> Tensor:
    """The Jensen-Shannon divergence in nats, from 0 to log 2."""
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum(-1) / 2


def _language_of(encoder: Encoder) -> tuple[object, ...]:
    return encoder.tokenizer.get_vocab(), encoder.feature_extractor.feature_size
