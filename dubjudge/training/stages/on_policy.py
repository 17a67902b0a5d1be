"""What the stages that learn from the model's own answers share."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from dubjudge.models.omni.thinker import Encoded, Encoder
from dubjudge.training.examples import Question, conversation_of
from dubjudge.training.grammars import Grammars
from dubjudge.training.layers import Tensor
from dubjudge.training.network import Network
from dubjudge.training.sampling import Rollout, Sampler
from dubjudge.training.settings import SamplingSettings
from dubjudge.training.stages.base import Stage, in_runs


class Group(NamedTuple):
    question: Question
    rollouts: Sequence[Rollout]


class OnPolicy(Stage[Question]):
    def __init__(self, settings: SamplingSettings, encoder: Encoder) -> None:
        super().__init__(settings, encoder)
        self.sampling = settings

    def start(self, network: Network, examples: Sequence[Question]) -> None:
        super().start(network, examples)
        tokenizer, settings = self.encoder.tokenizer, self.sampling
        self._grammars = Grammars(tokenizer, network.lm_head.out_features, network.device)
        self._sampler = Sampler(
            network, tokenizer.eos_token_id, settings.temperature, settings.max_tokens
        )

    def encode(self, example: Question) -> Sequence[Encoded]:
        return [self.encoder.encode(conversation_of(example.prompt()), opens_answer=True)]

    def answer_length(self, example: Question) -> int:
        return self.sampling.max_tokens

    def sample(self, questions: Sequence[Question], count: int, seed: int) -> list[Group]:
        groups: list[Group] = []
        draws = torch.Generator().manual_seed(seed)
        for run in in_runs(questions, max(1, self.sampling.rollout_batch_size // count)):
            prompts = [self.encoded(question)[0] for question in run]
            grammars = [self._grammars.of(question.schema) for question in run]
            groups += map(Group, run, self._sampler.draw(prompts, grammars, count, draws))
        return groups

    def text_of(self, rollout: Rollout) -> str:
        return self.encoder.tokenizer.decode(
            rollout.token_ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def states_of(self, network: Network, groups: Sequence[Group], prompt: int = 0) -> Tensor:
        """`prompt` is which of each question's encoded prompts the network reads."""
        prompts = [self.encoded(group.question)[prompt] for group in groups]
        return network.answer_states(prompts, [[r.token_ids for r in g.rollouts] for g in groups])


def rollouts_of(groups: Sequence[Group]) -> list[Rollout]:
    return [rollout for group in groups for rollout in group.rollouts]
