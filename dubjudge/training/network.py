"""The thinker as the stages run it, over keys and values that several rows can share.

transformers' own cache cannot be branched under gradient checkpointing, so the layers are run
here. The instructions that open every prompt run once a batch, and a prompt once for all of its
answers.
"""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from dubjudge.models.omni.thinker import Encoded

Key = TypeVar("Key")
Value = TypeVar("Value")
# 23 hours of spectrograms, or 18 hours of the 7B model's encoded audio.
_MAX_CACHED_BYTES = 4 * 2**30
Tensor = Any
# Beyond this, attention's scores would take more memory than their speed is worth.
_MAX_PLAIN_SCORES = 2**25
# Scores take 0.6 MB a token with Qwen's vocabulary, so only this many exist at once.
_SCORES_AT_ONCE = 2**26


class EpochCache(Generic[Key, Value]):
    """Fills up and then keeps what it has: every epoch needs it all, so evicting gains nothing."""

    def __init__(self) -> None:
        self._values: dict[Key, Value] = {}
        self._size_bytes = 0

    def get(self, key: Key) -> Value | None:
        return self._values.get(key)

    def offer(self, key: Key, value: Value, size_bytes: int) -> None:
        if self._size_bytes + size_bytes <= _MAX_CACHED_BYTES:
            self._values[key] = value
            self._size_bytes += size_bytes


@dataclass(frozen=True)
class KeyValues:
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
    past: KeyValues | None,
    *,
    recomputes: bool,
    only_past: bool = False,
) -> tuple[Tensor, KeyValues]:
    """Run rows that are padded on the right. Gives their last hidden states, keys and values.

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
        return finish_layer(layer, states, _attend(query, key, value, mask)), key, value

    keys, values = [], []
    for number in range(len(model.layers)):
        if recomputes and torch.is_grad_enabled():
            states, key, value = checkpoint(run, number, states, use_reentrant=False)
        else:
            states, key, value = run(number, states)
        keys.append(key)
        values.append(value)
    return states if only_past else model.norm(states), KeyValues(keys, values, is_token)


def rotation(model: Any, positions: Tensor) -> tuple[Tensor, Tensor]:
    """Rotary cosines and sines. With no pictures, all three position axes just count tokens."""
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


def finish_layer(layer: Any, states: Tensor, attended: Tensor) -> Tensor:
    """The rest of a layer, after its attention."""
    states = states + layer.self_attn.o_proj(attended.transpose(1, 2).flatten(2))
    return states + layer.mlp(layer.post_attention_layernorm(states))


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """Attention. With no mask, it is causal."""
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


class Network(torch.nn.Module):  # type: ignore[misc]
    """The thinker, on batches of prompts, with scores only where they are wanted.

    Its weights have the names that `own_name` gives a checkpoint's.
    """

    def __init__(self, thinker: Any, dtype: Any, *, recomputes: bool) -> None:
        super().__init__()
        parts = thinker.model if hasattr(thinker.model, "audio_tower") else thinker
        self.audio_tower, self.lm_head = parts.audio_tower, thinker.lm_head
        self.model = getattr(thinker.model, "language_model", thinker.model)
        self.audio_token_id = thinker.config.audio_token_id
        self.dtype, self.recomputes = dtype, recomputes
        self._heard: EpochCache[bytes, Tensor] = EpochCache()

    @property
    def device(self) -> Any:
        return self.lm_head.weight.device

    def autocast(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def frozen_copy(self) -> Self:
        """A copy that training leaves unchanged. The two share every weight that does not train."""
        shared = {id(each): each for each in self.parameters() if not each.requires_grad}
        return copy.deepcopy(self, shared | {id(self._heard): self._heard}).requires_grad_(False)

    def read(self, prompts: Sequence[Encoded]) -> KeyValues:
        """The keys and values of each prompt but its last token, which goes in with the answer."""
        rows, past = [prompt.token_ids[:-1] for prompt in prompts], None
        shared = self._shared_length(rows) if len(rows) > 1 else 0
        if shared:
            past = self._extend([rows[0][:shared]], (), None, only_past=True)[1]
            past = past.of_rows([0] * len(rows))
        clips = [clip for prompt in prompts for clip in prompt.clips]
        return self._extend([row[shared:] for row in rows], clips, past, only_past=True)[1]

    def answer_states(
        self, prompts: Sequence[Encoded], answers: Sequence[Sequence[Sequence[int]]]
    ) -> Tensor:
        """The state that predicts each token of each prompt's answers, one after another."""
        owners = [number for number, each in enumerate(answers) for _ in each]
        flat = [answer for each in answers for answer in each]
        rows = [[prompts[o].token_ids[-1], *a[:-1]] for o, a in zip(owners, flat, strict=True)]
        states, past = self._extend(rows, (), self.read(prompts).of_rows(owners))
        return states[past.is_token[:, -states.shape[1] :]]

    def mean_states(self, conversations: Sequence[Encoded]) -> Tensor:
        """Each conversation's mean hidden state, which a reward head reads."""
        clips = [clip for each in conversations for clip in each.clips]
        states, past = self._extend([each.token_ids for each in conversations], clips, None)
        kept = past.is_token[..., None]
        return states.float().masked_fill(~kept, 0).sum(1) / kept.sum(1)

    def by_token(self, states: Tensor, measure: Callable[[Tensor, slice], Tensor]) -> Tensor:
        """A value for each token. `measure` gets the logits of some tokens, and their slice."""
        size = max(1, _SCORES_AT_ONCE // self.lm_head.out_features)

        def run(states: Tensor, tokens: slice) -> Tensor:
            return measure(self.lm_head(states[tokens]).float(), tokens)

        slices = [slice(start, start + size) for start in range(0, len(states), size)]
        if self.recomputes and torch.is_grad_enabled():
            return torch.cat([checkpoint(run, states, p, use_reentrant=False) for p in slices])
        return torch.cat([run(states, tokens) for tokens in slices])

    def _shared_length(self, rows: Sequence[Sequence[int]]) -> int:
        for length, column in enumerate(zip(*(row[:-1] for row in rows), strict=False)):
            if len(set(column)) > 1 or column[0] == self.audio_token_id:
                return length
        return min(map(len, rows)) - 1

    def _extend(
        self,
        rows: Sequence[Sequence[int]],
        clips: Sequence[Tensor],
        past: KeyValues | None,
        *,
        only_past: bool = False,
    ) -> tuple[Tensor, KeyValues]:
        ids = pad_sequence(list(map(torch.tensor, rows)), True, -1).to(self.device)
        states = self.model.embed_tokens(ids.clamp(min=0)).float()
        if clips:
            states = states.index_put((ids == self.audio_token_id,), self._hear(clips).float())
        return extend(
            self.model, states, ids >= 0, past, recomputes=self.recomputes, only_past=only_past
        )

    def _hear(self, clips: Sequence[Tensor]) -> Tensor:
        keys = [hashlib.blake2b(clip.numpy().tobytes()).digest() for clip in clips]
        distinct = dict(zip(keys, clips, strict=True))
        if self.audio_tower.conv1.weight.requires_grad:
            lengths = [(clip.shape[1] + 1) // 2 // 2 for clip in distinct.values()]
            heard = dict(
                zip(distinct, self._encode([*distinct.values()]).split(lengths), strict=True)
            )
        else:
            heard = {key: self._recall(key, clip) for key, clip in distinct.items()}
        return self.audio_tower.proj(torch.cat([heard[key] for key in keys]))

    def _recall(self, key: bytes, clip: Tensor) -> Tensor:
        """A clip's cached states. It is encoded alone, so that no batch changes its rounding."""
        if (kept := self._heard.get(key)) is not None:
            return kept.to(self.device)
        with torch.no_grad():
            states = self._encode([clip]).to(self.dtype)
        self._heard.offer(key, states.cpu(), states.nbytes)
        return states

    def _encode(self, clips: Sequence[Tensor]) -> Tensor:
        """The audio encoder's states, before their projection."""
        frames = torch.tensor([clip.shape[1] for clip in clips], device=self.device)
        caught = []
        with self.audio_tower.proj.register_forward_pre_hook(lambda _, given: caught.extend(given)):
            self.audio_tower(
                torch.cat(list(clips), 1).to(self.device),
                feature_lens=frames,
                aftercnn_lens=(frames + 1) // 2,
            )
        return caught[0]
