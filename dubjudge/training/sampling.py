"""Answers drawn in batches under their grammars, with each prompt read once for its whole group."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from outlines_core import Index, Vocabulary
from outlines_core.json_schema import build_regex_from_schema

from dubjudge.models.omni.thinker import Encoded
from dubjudge.training.network import KeyValues, Network, Tensor, finish_layer, project, rotation
from dubjudge.training.settings import SamplingSettings


class _Grammar:
    """A schema as masks on tokens. Each of Outlines' states gets its mask when first reached."""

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


def log_probabilities(scores: Tensor, forbidden: Sequence[Tensor], temperature: float) -> Tensor:
    """Forbidden tokens get a score that is finite, so that gradients stay so."""
    return (scores / temperature).masked_fill(torch.stack(list(forbidden)), -1e9).log_softmax(-1)


@dataclass
class Rollout:
    """`forbidden` is the grammar's mask at each token. A whole answer ends in the end token."""

    token_ids: list[int] = field(default_factory=list)
    forbidden: list[Tensor] = field(default_factory=list)
    is_whole: bool = False


class Sampler:
    """Draws only what the judge's grammar allows, so that training sees what judging would."""

    def __init__(self, network: Network, tokenizer: Any, settings: SamplingSettings) -> None:
        self.network, self.end_id = network, tokenizer.eos_token_id
        self.temperature, self.max_tokens = settings.temperature, settings.max_tokens
        controls = {i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        ids_by_text: dict[str, list[int]] = {}
        for token, token_id in tokenizer.get_vocab().items():
            if token_id not in controls and token_id != self.end_id:
                text = tokenizer.convert_tokens_to_string([token])
                ids_by_text.setdefault(text, []).append(token_id)
        vocabulary, size = Vocabulary(self.end_id, ids_by_text), network.lm_head.out_features
        self._grammar = cache(lambda schema: _Grammar(schema, vocabulary, size, network.device))

    def draw(
        self, prompts: Sequence[Encoded], schemas: Sequence[str], count: int, draws: Tensor
    ) -> list[list[Rollout]]:
        """`count` answers to each prompt. `draws` is a generator on the CPU."""
        network, size = self.network, len(prompts) * count
        decoder = _GroupDecoder(network, network.read(prompts), count, self.max_tokens)
        rules = [self._grammar(schema) for schema in schemas for _ in range(count)]
        grammar_states = [grammar.start for grammar in rules]
        ids = [prompt.token_ids[-1] for prompt in prompts for _ in range(count)]
        rollouts = [Rollout() for _ in range(size)]
        # Drawn ahead, so that how long one batch runs does not change the next one's draws.
        for uniform in torch.rand(self.max_tokens, size, 1, generator=draws).to(network.device):
            forbidden = [*map(_Grammar.forbidden, rules, grammar_states)]
            chances = log_probabilities(decoder.step(ids), forbidden, self.temperature).exp()
            ids = _pick(chances, uniform).tolist()
            for row, rollout in enumerate(rollouts):
                if not rollout.is_whole:
                    rollout.token_ids.append(ids[row])
                    rollout.forbidden.append(forbidden[row])
                    rollout.is_whole = ids[row] == self.end_id
                    grammar_states[row] = rules[row].after(grammar_states[row], ids[row])
            if all(rollout.is_whole for rollout in rollouts):
                break
        return [rollouts[start : start + count] for start in range(0, size, count)]


def _pick(chances: Tensor, uniform: Tensor) -> Tensor:
    totals = chances.cumsum(-1)
    ids = torch.searchsorted(totals, uniform * totals[:, -1:], right=True)
    ids = ids.clamp(max=chances.shape[1] - 1)
    # Rounding can land on a token that has no chance.
    return ids.where(chances.gather(1, ids) > 0, chances.argmax(-1, keepdim=True))[:, 0]


class _GroupDecoder:
    """One token at a time. A group's rows attend to one copy of their prompt, and to their own."""

    def __init__(self, network: Network, past: KeyValues, count: int, max_tokens: int) -> None:
        self._network, self._written = network, 0
        self._prompts = [
            (k.float(), v.float()) for k, v in zip(past.keys, past.values, strict=True)
        ]
        self._is_padding = ~past.is_token[:, None, None]
        self._positions = past.is_token.sum(1, keepdim=True).repeat_interleave(count, 0)
        prompts, heads, _, width = past.keys[0].shape
        shape = (len(past.keys), 2, prompts * count, heads, max_tokens, width)
        self._own = torch.empty(shape, device=network.device)

    def step(self, ids: Sequence[int]) -> Tensor:
        """The scores of the token after each of these."""
        network, model = self._network, self._network.model
        states = model.embed_tokens(torch.tensor(ids, device=network.device))[:, None].float()
        turn = rotation(model, self._positions + self._written)
        self._written += 1
        for number, layer in enumerate(model.layers):
            query, key, value = project(layer, states, turn)
            own = self._own[number, :, :, :, : self._written]
            own[0, :, :, -1:], own[1, :, :, -1:] = key, value
            with torch.autocast(network.device.type, enabled=False):
                attended = self._attend(query.float(), *self._prompts[number], *own)
            states = finish_layer(layer, states, attended)
        return network.lm_head(model.norm(states))[:, 0].float()

    def _attend(
        self, query: Tensor, keys: Tensor, values: Tensor, own_keys: Tensor, own_values: Tensor
    ) -> Tensor:
        prompts, heads, length, width = keys.shape

        def by_prompt(rows: Tensor) -> Tensor:
            return rows.unflatten(0, (prompts, -1)).transpose(1, 2).flatten(2, 3)

        def by_row(groups: Tensor) -> Tensor:
            return groups.unflatten(2, (len(query) // prompts, -1)).transpose(1, 2).flatten(0, 1)

        # The queries that share a head of keys stand where a sequence's tokens would.
        queries = query.reshape(len(query), heads, -1, width) * width**-0.5
        on_prompt = (by_prompt(queries) @ keys.mT).masked_fill_(self._is_padding, -torch.inf)
        shares = torch.cat([by_row(on_prompt), queries @ own_keys.mT], -1).softmax(-1)
        heard = by_row(by_prompt(shares[..., :length]) @ values)
        return (heard + shares[..., length:] @ own_values).reshape(query.shape)
