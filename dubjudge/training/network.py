"""The thinker as the stages run it: on batches of prompts, with scores only where wanted."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from dubjudge.models.omni.thinker import Encoded
from dubjudge.training.kept import Kept
from dubjudge.training.layers import Past, Tensor, extend

# Scores take 0.6 MB a token with Qwen's vocabulary, so only this many exist at once.
_SCORES_AT_ONCE = 2**26


class Network(torch.nn.Module):  # type: ignore[misc]
    """Its weights have the names that `own_name` gives a checkpoint's."""

    def __init__(self, thinker: Any, dtype: Any, *, recomputes: bool) -> None:
        super().__init__()
        parts = thinker.model if hasattr(thinker.model, "audio_tower") else thinker
        self.audio_tower, self.lm_head = parts.audio_tower, thinker.lm_head
        self.model = getattr(thinker.model, "language_model", thinker.model)
        self.audio_token_id = thinker.config.audio_token_id
        self.dtype, self.recomputes = dtype, recomputes
        self._heard: Kept[bytes, Tensor] = Kept()

    @property
    def device(self) -> Any:
        return self.lm_head.weight.device

    def autocast(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def frozen_copy(self) -> Self:
        """As it is now, for ever. The two share every weight that does not train."""
        shared = {id(each): each for each in self.parameters() if not each.requires_grad}
        return copy.deepcopy(self, shared | {id(self._heard): self._heard}).requires_grad_(False)

    def read(self, prompts: Sequence[Encoded]) -> Past:
        """All but the last token of each, which is fed in with its answer."""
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
        """What a reward head reads."""
        clips = [clip for each in conversations for clip in each.clips]
        states, past = self._extend([each.token_ids for each in conversations], clips, None)
        kept = past.is_token[..., None]
        return states.float().masked_fill(~kept, 0).sum(1) / kept.sum(1)

    def by_token(self, states: Tensor, measure: Callable[[Tensor, slice], Tensor]) -> Tensor:
        """`measure` gets the scores of a run of tokens, and which they are, and gives one each."""
        size = max(1, _SCORES_AT_ONCE // self.lm_head.out_features)

        def run(states: Tensor, place: slice) -> Tensor:
            return measure(self.lm_head(states[place]).float(), place)

        places = [slice(start, start + size) for start in range(0, len(states), size)]
        if self.recomputes and torch.is_grad_enabled():
            return torch.cat([checkpoint(run, states, p, use_reentrant=False) for p in places])
        return torch.cat([run(states, place) for place in places])

    def _shared_length(self, rows: Sequence[Sequence[int]]) -> int:
        for length, column in enumerate(zip(*(row[:-1] for row in rows), strict=False)):
            if len(set(column)) > 1 or column[0] == self.audio_token_id:
                return length
        return min(map(len, rows)) - 1

    def _extend(
        self,
        rows: Sequence[Sequence[int]],
        clips: Sequence[Tensor],
        past: Past | None,
        *,
        only_past: bool = False,
    ) -> tuple[Tensor, Past]:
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
        """A clip is encoded alone, so that not even rounding depends on when it was first met."""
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
