"""Supervised fine-tuning: imitate each row's answer, with no loss on its prompt."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch

from dubjudge.models.omni.thinker import Encoded, Encoder
from dubjudge.training.corpus import Question
from dubjudge.training.network import Tensor
from dubjudge.training.settings import SftSettings
from dubjudge.training.stages.base import Figures, Stage, Work, means

# Inside a string the quotes are escaped, so prose cannot match. A bare answer is all choice.
_CHOICE = re.compile(r'(?:"(?:winner|rating|score|passes)":"?|^)(\w+)')


class Target(NamedTuple):
    """An answer's tokens, each with its weight in the loss, and each choice's positions."""

    token_ids: list[int]
    weights: list[float]
    choices: list[list[int]]


class Sft(Stage[Question, SftSettings]):
    def __init__(self, settings: SftSettings, encoder: Encoder) -> None:
        super().__init__(settings, encoder)
        self._is_written = settings.answers == "written"
        self.unsuited = "no `answer`" if self._is_written else "no label"
        self.advice = " To learn from labels alone, add --config scores." * self._is_written

    def suits(self, example: Question) -> bool:
        return self._text(example) is not None

    def encode(self, example: Question) -> Sequence[Encoded]:
        return [self.encode_prompt(example.prompt())]

    def answer_length(self, example: Question) -> int:
        return len(self.target(example).token_ids)

    def target(self, example: Question) -> Target:
        text, tokenizer = self._text(example) or "", self.encoder.tokenizer
        # Prose that quotes a control token must not be read as one.
        tokens = tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        token_ids = [*tokens["input_ids"], tokenizer.eos_token_id]
        spans = [*tokens["offset_mapping"], (len(text), len(text) + 1)]
        # The short answer's form is never asked for, so only its choices are learnt.
        weights = [float(self._is_written or text == example.written)] * len(token_ids)
        choices = []
        for found in _CHOICE.finditer(text):
            start, end = found.start(1), found.end(1) + (found[1] == "1")  # 1 also begins 10
            choices.append([n for n, span in enumerate(spans) if span[0] < end and span[1] > start])
            for at in choices[-1]:
                weights[at] = self.settings.choice_weight
        return Target(token_ids, weights, choices)

    def prepare(self, examples: Sequence[Question], seed: int) -> Work:
        parts = [partial(self._loss, run) for run in self.micro_batches(examples)]
        return Work(parts, sum(sum(self.target(example).weights) for example in examples))

    def evaluate(self, examples: Sequence[Question], seed: int) -> list[Figures]:
        rows = []
        for run in self.micro_batches(examples):
            targets = list(map(self.target, run))
            measured = self._measure(run, targets).cpu().split([len(t.weights) for t in targets])
            for target, each in zip(targets, measured, strict=True):
                (losses, is_right), weights = each.T, torch.tensor(target.weights)
                choices = [
                    {
                        "choice_loss": float(losses[positions].sum()),
                        "choice_accuracy": float(is_right[positions].all()),
                    }
                    for positions in target.choices
                ]
                rows.append(
                    {"loss": float(losses @ weights / weights.sum())}
                    | means(choices)
                    | {"last_choice_accuracy": choices[-1]["choice_accuracy"]}
                )
        return rows

    def _text(self, example: Question) -> str | None:
        return example.written if self._is_written else example.scores

    def _loss(self, examples: Sequence[Question]) -> Tensor:
        targets = list(map(self.target, examples))
        losses = self._measure(examples, targets)[:, 0]
        return (losses * losses.new_tensor([w for each in targets for w in each.weights])).sum()

    def _measure(self, examples: Sequence[Question], targets: Sequence[Target]) -> Tensor:
        """For each token that has a weight, its loss and whether it was the likeliest."""
        prompts = [self.encoded(example)[0] for example in examples]
        states = self.network.answer_states(prompts, [[each.token_ids] for each in targets])
        counts = states.new_tensor([w for each in targets for w in each.weights]) > 0
        ids = torch.tensor([i for each in targets for i in each.token_ids], device=states.device)
        ids = ids[counts]

        def measure(scores: Tensor, at: slice) -> Tensor:
            losses = torch.nn.functional.cross_entropy(scores, ids[at], reduction="none")
            return torch.stack([losses, (scores.argmax(-1) == ids[at]).float()], -1)

        measured = self.network.by_token(states[counts], measure)
        return measured.new_zeros(len(states), 2).index_put((counts,), measured)
