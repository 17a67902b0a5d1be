"""The language model's layers, run over keys and values that several rows can share.

transformers' own cache cannot be branched under gradient checkpointing. Here the instructions
that open every prompt run once a batch, and a prompt once for all of its answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch.utils.checkpoint import checkpoint

Tensor = Any

# Beyond this, attention's scores would take more memory than their speed is worth.
_MAX_PLAIN_SCORES = 2**25


@dataclass(frozen=True)
class Past:
    """Keys and values by layer: rows, heads, tokens, width. `is_token` is false on padding."""

    keys: Sequence[Tensor]
    values: Sequence[Tensor]
    is_token: Tensor

    def of_rows(self, rows: Sequence[int]) -> Self:
        index = torch.tensor(rows, device=self.is_token.device)
        keys, values = ([t.index_select(0, index) for t in ts] for ts in (self.keys, self.values))
        return type(self)(keys, values, self.is_token[index])


def extend(
    model: Any,
    states: Tensor,
    is_token: Tensor,
    past: Past | None,
    *,
    recomputes: bool,
    only_past: bool = False,
) -> tuple[Tensor, Past]:
    """The last hidden states of rows that are padded on the right, and all that is then past.

    With `only_past`, the last layer stops at its keys and values, and the states mean nothing.
    """
    length, mask = states.shape[1], None
    positions = torch.arange(length, device=states.device)[None]
    if past is not None:
        is_earlier = (positions <= positions.T).expand(len(states), -1, -1)
        mask = torch.cat([past.is_token[:, None].expand(-1, length, -1), is_earlier], -1)[:, None]
        positions = positions + past.is_token.sum(1, keepdim=True)
        is_token = torch.cat([past.is_token, is_token], 1)
    turn = rotation(model, positions)

    def run(number: int, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        layer = model.layers[number]
        query, key, value = project(layer, states, turn)
        if past is not None:
            key = torch.cat([past.keys[number], key], 2)
            value = torch.cat([past.values[number], value], 2)
        if only_past and number == len(model.layers) - 1:
            return states, key, value
        return finish(layer, states, _attend(query, key, value, mask)), key, value

    keys, values = [], []
    for number in range(len(model.layers)):
        if recomputes and torch.is_grad_enabled():
            states, key, value = checkpoint(run, number, states, use_reentrant=False)
        else:
            states, key, value = run(number, states)
        keys.append(key)
        values.append(value)
    return states if only_past else model.norm(states), Past(keys, values, is_token)


def rotation(model: Any, positions: Tensor) -> tuple[Tensor, Tensor]:
    """With no pictures, all three axes of the rotary positions just count tokens."""
    angles = positions[:, None, :, None].float() * model.rotary_emb.inv_freq.float()
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)


def project(layer: Any, states: Tensor, turn: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """A layer's queries, keys and values."""
    attention, normed = layer.self_attn, layer.input_layernorm(states)
    query, key, value = (
        linear(normed).unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
        for linear in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    cos, sin = (each.to(query.dtype) for each in turn)
    half = attention.head_dim // 2
    return *(each * cos + each.roll(half, -1) * sin for each in (query, key)), value


def finish(layer: Any, states: Tensor, attended: Tensor) -> Tensor:
    """The rest of a layer, after its attention."""
    states = states + layer.self_attn.o_proj(attended.transpose(1, 2).flatten(2))
    return states + layer.mlp(layer.post_attention_layernorm(states))


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """With no mask, it is causal."""
    key, value = (t.repeat_interleave(query.shape[1] // t.shape[1], 1) for t in (key, value))
    is_small = query[..., 0].numel() * key.shape[2] <= _MAX_PLAIN_SCORES
    if query.is_cpu and query.dtype == torch.bfloat16 and is_small:
        # Here torch's fused kernel takes three times as long.
        if mask is None:
            mask = torch.ones(key.shape[2], key.shape[2], dtype=torch.bool).tril()
        bias = query.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)
        return (query * query.shape[-1] ** -0.5 @ key.mT + bias).softmax(-1) @ value
    return torch.nn.functional.scaled_dot_product_attention(
        query, key, value, attn_mask=mask, is_causal=mask is None
    )
