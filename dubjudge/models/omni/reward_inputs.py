"""Conversations as a network's inputs: for a reward head, and for every stage of training."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni._common import check_clips, plain_text
from dubjudge.models.omni.engine import RATE_HZ, Audio, GenerationError, Request

Conversation = Sequence[tuple[str, Sequence[str | Audio]]]

ROLES = ("system", "user", "assistant")
# Padding included. A longer conversation runs alone.
_TOKENS_PER_BATCH = 8192


@dataclass(frozen=True, eq=False)
class Encoded:
    token_ids: list[int]
    clips: list[Any]  # a log-mel spectrogram each: bands by frames


@dataclass(frozen=True, eq=False)
class Encoder:
    tokenizer: Any  # with the chat template
    feature_extractor: Any
    audio_token_id: int
    max_tokens: int
    system_prompt: str | None = None

    def encode(self, conversation: Conversation, *, opens_answer: bool = False) -> Encoded:
        """Every turn is kept, and every clip whole. A prompt also opens the assistant's turn."""
        check_conversation(conversation)
        if self.system_prompt is not None and conversation[0][0] != "system":
            conversation = [("system", [self.system_prompt]), *conversation]
        messages = [{"role": role, "content": _content(parts)} for role, parts in conversation]
        text = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=opens_answer, tokenize=False
        )
        written = self.tokenizer(text, verbose=False)["input_ids"]
        clips = [self._log_mel(clip) for clip in _clips(conversation)]
        if written.count(self.audio_token_id) != len(clips):
            raise ModelError("The checkpoint's chat template does not mark a place for each clip.")
        # The audio tower halves the frames twice: first rounding up, and then down.
        lengths = iter([(clip.shape[1] + 1) // 2 // 2 for clip in clips])
        token_ids = []
        for token in written:
            token_ids += [token] * (next(lengths) if token == self.audio_token_id else 1)
        if len(token_ids) > self.max_tokens:
            raise GenerationError(
                f"The conversation takes {len(token_ids)} tokens, at 25 for a second of audio, "
                f"and the model reads at most {self.max_tokens}."
            )
        return Encoded(token_ids, clips)

    def collate(self, batch: Sequence[Encoded]) -> dict[str, Any]:
        """The arguments of `RewardNetwork`. Tokens are padded on the right; clips, never."""
        import torch

        shape = len(batch), max(len(each.token_ids) for each in batch)
        token_ids, mask = torch.zeros(shape, dtype=torch.long), torch.zeros(shape, dtype=torch.long)
        for row, each in enumerate(batch):
            token_ids[row, : len(each.token_ids)] = torch.tensor(each.token_ids)
            mask[row, : len(each.token_ids)] = 1
        inputs = {"input_ids": token_ids, "attention_mask": mask}
        if clips := [clip for each in batch for clip in each.clips]:
            inputs["input_features"] = torch.cat(clips, dim=1)
            inputs["clip_frames"] = torch.tensor([clip.shape[1] for clip in clips])
        return inputs

    def _log_mel(self, clip: Audio) -> Any:
        # The last frames reach past the clip, where the model has always heard silence.
        features = self.feature_extractor(
            clip.samples_16k,
            sampling_rate=RATE_HZ,
            padding="max_length",
            max_length=(len(clip.samples_16k) // RATE_HZ + 2) * RATE_HZ,
            return_attention_mask=True,
            return_tensors="pt",
        )
        return features["input_features"][0, :, : int(features["attention_mask"].sum())]


def check_conversation(conversation: Conversation) -> None:
    if not any(parts for _, parts in conversation):
        raise GenerationError("A conversation needs a turn with speech or text in it.")
    for role, _ in conversation:
        if role not in ROLES:
            raise GenerationError(
                f"A turn's role is one of {', '.join(ROLES)}, not {printable(role)}."
            )
    for clip in _clips(conversation):  # singly, as only a request has a limit on their number
        check_clips(Request(system="", parts=(clip,), schema=None, max_tokens=0))


def batches(conversations: Iterable[Encoded]) -> Iterator[list[Encoded]]:
    batch: list[Encoded] = []
    for each in conversations:
        longest = max(len(other.token_ids) for other in [*batch, each])
        if batch and longest * (len(batch) + 1) > _TOKENS_PER_BATCH:
            yield batch
            batch = []
        batch.append(each)
    if batch:
        yield batch


def _clips(conversation: Conversation) -> list[Audio]:
    return [part for _, parts in conversation for part in parts if isinstance(part, Audio)]


def _content(parts: Sequence[str | Audio]) -> list[dict[str, str]]:
    content = []
    for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
        if is_text:  # joined first, or two halves of a control token would meet in the template
            content.append({"type": "text", "text": plain_text("".join(map(str, run)))})
        else:
            content += [{"type": "audio"} for _ in run]
    return content
