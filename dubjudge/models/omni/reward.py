"""One number for a whole spoken conversation: a pooled head on the Omni thinker, as SDiaReward's.

Higher is better. A reward has no fixed zero or unit, so compare only replies to one conversation.
"""

import gc
import math
import sys
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni._thinker import cause_of
from dubjudge.models.omni.engine import GenerationError
from dubjudge.models.omni.reward_checkpoint import (
    SYSTEM_PROMPT_FILE,
    checkpoint_folder,
    head_digest,
    is_reward_checkpoint,
    is_sdiareward,
)
from dubjudge.models.omni.reward_inputs import Conversation, Encoder, batches, check_conversation
from dubjudge.models.omni.trained import read_trained

if TYPE_CHECKING:
    from dubjudge.models.omni.reward_network import RewardNetwork

__all__ = ["Conversation", "RewardModel", "is_reward_checkpoint"]


class RewardModel:
    """`checkpoint` is a hub name or a folder. It loads on first use; any thread may call."""

    def __init__(self, checkpoint: str | Path) -> None:
        self._checkpoint = str(checkpoint)
        self.trained = read_trained(checkpoint)
        self._loaded: tuple[RewardNetwork, Encoder] | None = None
        self._refusal: str | None = None
        self._in_use = threading.Lock()

    @cached_property
    def signature(self) -> str:
        digest = head_digest(Path(self._checkpoint))
        return f"reward:{self._checkpoint}" + (f"@{digest}" if digest else "")

    def rewards(self, conversations: Sequence[Conversation]) -> list[float]:
        """A reward for each, in order. With none, it only loads the model.

        Raises `GenerationError` if these cannot be scored, and `ModelError` if nothing can.
        """
        for conversation in conversations:
            check_conversation(conversation)
        with self._in_use:
            network, encoder = self._load()
            try:
                return _score(network, encoder, conversations)
            except DubjudgeError:
                raise
            except Exception as error:  # torch and transformers share no error type
                cause = cause_of(error)
        # Raised out here, it holds no traceback to the tensors that may have filled the memory.
        raise GenerationError(f"The reward model failed on this conversation: {cause}.")

    def close(self) -> None:
        """Free the model. Safe to call twice."""
        with self._in_use:
            self._refusal = "The reward model is closed."
            if self._loaded is not None:
                import torch

                self._loaded = None
                gc.collect()
                torch.cuda.empty_cache()

    def _load(self) -> "tuple[RewardNetwork, Encoder]":
        if self._refusal is not None:  # or every row would try the load again
            raise ModelError(self._refusal)
        if self._loaded is None:
            try:
                folder = checkpoint_folder(self._checkpoint)
                from dubjudge.models.omni.reward_network import load_reward_network

                self._loaded = load_reward_network(folder)
            except Exception as error:  # the hub, safetensors and torch share no error type
                self._refusal = f"Could not load {printable(self._checkpoint)}: {cause_of(error)}."
                raise ModelError(self._refusal) from error
            if is_sdiareward(self._checkpoint) and self._loaded[1].system_prompt is None:
                print(
                    "SDiaReward's own code opens a conversation with a fixed system prompt. For "
                    f"the same rewards, save it as {printable(folder / SYSTEM_PROMPT_FILE)}.",
                    file=sys.stderr,
                )
        return self._loaded


def _score(
    network: "RewardNetwork", encoder: Encoder, conversations: Sequence[Conversation]
) -> list[float]:
    import torch

    rewards: list[float] = []
    device = network.score_head.weight.device
    with torch.inference_mode():
        for batch in batches(map(encoder.encode, conversations)):
            inputs = encoder.collate(batch)
            rewards += network(**{name: each.to(device) for name, each in inputs.items()}).tolist()
    if not all(map(math.isfinite, rewards)):
        raise GenerationError("The reward model gave a reward that is not a finite number.")
    return rewards
