"""A judge's grammar as a mask on tokens, so that training samples what judging would allow."""

from collections.abc import Sequence
from typing import Any

import torch
from outlines_core import Index, Vocabulary
from outlines_core.json_schema import build_regex_from_schema

from dubjudge.training.layers import Tensor


class Grammar:
    """States are Outlines' own. Each one's mask is made when it is first reached."""

    def __init__(self, schema: str, vocabulary: Any, size: int, device: Any) -> None:
        self._index = Index(build_regex_from_schema(schema), vocabulary)
        self._size, self._device = size, device
        self._masks: dict[int, Tensor] = {}
        self.start: int = self._index.get_initial_state()

    def after(self, state: int, token_id: int) -> int:
        following = self._index.get_next_state(state, token_id)
        return state if following is None else following  # the end token leads nowhere

    def forbidden(self, state: int) -> Tensor:
        if state not in self._masks:
            mask = torch.ones(self._size, dtype=torch.bool)
            mask[torch.tensor(self._index.get_allowed_tokens(state))] = False
            self._masks[state] = mask.to(self._device)
        return self._masks[state]


class Grammars:
    def __init__(self, tokenizer: Any, size: int, device: Any) -> None:
        controls = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        ids_by_text: dict[str, list[int]] = {}
        for token, token_id in tokenizer.get_vocab().items():
            if token_id not in controls and token_id != tokenizer.eos_token_id:
                text = tokenizer.convert_tokens_to_string([token])
                ids_by_text.setdefault(text, []).append(token_id)
        self._vocabulary = Vocabulary(tokenizer.eos_token_id, ids_by_text)
        self._size, self._device = size, device
        self._compiled: dict[str, Grammar] = {}

    def of(self, schema: str) -> Grammar:
        if schema not in self._compiled:
            self._compiled[schema] = Grammar(schema, self._vocabulary, self._size, self._device)
        return self._compiled[schema]


def log_probabilities(scores: Tensor, forbidden: Sequence[Tensor], temperature: float) -> Tensor:
    """Forbidden tokens get a score that is finite, so that gradients stay so."""
    return (scores / temperature).masked_fill(torch.stack(list(forbidden)), -1e9).log_softmax(-1)
