"""One number for a whole spoken conversation: a pooled head on the Omni thinker, as SDiaReward's.

Higher is better. A reward has no fixed zero or unit, so compare only replies to one conversation.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni.checkpoints import (
    HEAD,
    SYSTEM_PROMPT_FILE,
    checkpoint_folder,
    head_digest,
    is_sdiareward,
    own_name,
    read_header,
    read_json,
    read_system_prompt,
    read_training_record,
    weight_files,
)
from dubjudge.models.omni.engine import GenerationError, cause_of
from dubjudge.models.omni.placement import Placement, choose_placement
from dubjudge.models.omni.thinker import (
    MODEL_TYPES,
    Conversation,
    Encoded,
    Encoder,
    LazyModel,
    check_conversation,
    require_modules,
    without_warnings,
)

# Padding included. A longer conversation runs alone.
_TOKENS_PER_BATCH = 8192
# SDiaReward's authors take the configuration and tokenizer from the base model, so a checkpoint
# may come without them. The width of its head tells which base it has.
_BASES = {2048: "Qwen/Qwen2.5-Omni-3B", 3584: "Qwen/Qwen2.5-Omni-7B"}
# These are saved with the thinker, and no reward for speech or text passes through them.
_IDLE_WEIGHTS = ("visual.", "lm_head.")


class RewardModel:
    """`checkpoint` is a hub name or a folder. It loads on first use; any thread may call."""

    def __init__(self, checkpoint: str | Path) -> None:
        self._checkpoint = str(checkpoint)
        self.trained = read_training_record(checkpoint)
        self._model = LazyModel(self._load)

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
        failure = "The reward model failed on this conversation"
        return self._model.use(lambda loaded: _score(*loaded, conversations), failure)

    def close(self) -> None:
        """Free the model. Safe to call twice."""
        self._model.close("The reward model is closed.")

    def _load(self) -> tuple[Any, Encoder]:
        name = self._checkpoint
        try:
            folder = checkpoint_folder(name)
            network, encoder = load_reward_network(folder)
        except Exception as error:  # the hub, safetensors and torch share no error type
            raise ModelError(f"Could not load {printable(name)}: {cause_of(error)}.") from error
        if is_sdiareward(name) and encoder.system_prompt is None:
            print(
                "SDiaReward's own code opens a conversation with a fixed system prompt. For "
                f"the same rewards, save it as {printable(folder / SYSTEM_PROMPT_FILE)}.",
                file=sys.stderr,
            )
        return network, encoder


def _score(network: Any, encoder: Encoder, conversations: Sequence[Conversation]) -> list[float]:
    import torch

    rewards: list[float] = []
    with torch.inference_mode():
        for batch in _batches(map(encoder.encode, conversations)):
            rewards += reward_tensor(network, batch, encoder.audio_token_id).tolist()
    if not all(map(math.isfinite, rewards)):
        raise GenerationError("The reward model gave a reward that is not a finite number.")
    return rewards


def _batches(conversations: Iterable[Encoded]) -> Iterator[list[Encoded]]:
    batch: list[Encoded] = []
    for each in conversations:
        longest = max(len(other.token_ids) for other in [*batch, each])
        if batch and longest * (len(batch) + 1) > _TOKENS_PER_BATCH:
            yield batch
            batch = []
        batch.append(each)
    if batch:
        yield batch


def reward_tensor(network: Any, batch: Sequence[Encoded], audio_token_id: int) -> Any:
    """For each conversation, the mean of its last hidden states through the linear head."""
    import torch
    from torch.nn.utils.rnn import pad_sequence

    device = network.score_head.weight.device
    padded = pad_sequence([torch.tensor(each.token_ids) for each in batch], True, -1).to(device)
    is_token = padded >= 0
    embeddings = network.model.embed_tokens(padded.clamp(min=0))
    if clips := [clip for each in batch for clip in each.clips]:
        frames = torch.tensor([clip.shape[1] for clip in clips], device=device)
        heard = network.audio_tower(
            torch.cat(clips, dim=1).to(device, network.audio_tower.dtype),
            feature_lens=frames,
            aftercnn_lens=(frames + 1) // 2,
        ).last_hidden_state
        embeddings = embeddings.index_put((padded == audio_token_id,), heard.to(embeddings.dtype))
    # With no pictures, all three axes of the thinker's rotary positions just count tokens.
    positions = (is_token.cumsum(-1) - 1).clamp(min=0).expand(3, -1, -1)
    states = network.model(
        inputs_embeds=embeddings,
        attention_mask=is_token.long(),
        position_ids=positions,
        use_cache=False,
    ).last_hidden_state
    # In 16 bits, two close rewards would round to a tie.
    kept = is_token.unsqueeze(-1)
    mean = states.float().masked_fill(~kept, 0).sum(dim=1) / kept.sum(dim=1)
    return network.score_head(mean.to(network.score_head.weight.dtype)).squeeze(-1)


def load_reward_network(folder: Path) -> tuple[Any, Encoder]:
    """On the best device. Each weight comes from the files, or it raises `ModelError`."""
    files = weight_files(folder)
    shapes = _shapes(files)
    if HEAD not in shapes:
        raise ModelError(f"it has no {HEAD}, so it is not a reward model")
    require_modules("accelerate")
    with without_warnings():
        config = _config(_folder_with("config.json", folder, shapes))
        network = _empty_network(config)
        _check_fit(shapes, network)
        encoder = _encoder(folder, config, shapes)
    _fill(network, files, choose_placement(config.text_config))
    return network.eval(), encoder


def _shapes(files: list[Path]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for file in files:
        for saved_name, entry in read_header(file).items():
            if (name := own_name(saved_name)) in shapes:
                raise ModelError(f"it holds {printable(name)} twice")
            if not name.startswith(_IDLE_WEIGHTS):
                shapes[name] = tuple(entry["shape"])
    return shapes


def _folder_with(file_name: str, folder: Path, shapes: dict[str, tuple[int, ...]]) -> Path:
    if (folder / file_name).is_file():
        return folder
    if (base := _BASES.get(shapes[HEAD][-1])) is None:
        raise ModelError(f"it has no {file_name}, and is not the size of a Qwen2.5-Omni model")
    return checkpoint_folder(base, weights=False)


def _config(folder: Path) -> Any:
    from transformers import Qwen2_5OmniThinkerConfig

    written = read_json(folder / "config.json")
    if (kind := written.get("model_type")) not in MODEL_TYPES:
        raise ModelError(f"it is a {printable(kind)} model, not Qwen2.5-Omni")
    return Qwen2_5OmniThinkerConfig.from_dict(written.get("thinker_config", written))


def _empty_network(config: Any) -> Any:
    """The thinker's audio tower and language model, and a head, under SDiaReward's names."""
    import torch
    from accelerate import init_empty_weights
    from transformers.models.qwen2_5_omni import modeling_qwen2_5_omni as omni

    # Buffers are computed and not saved, so they must be real, and in full precision.
    settings = {"attn_implementation": "sdpa", "dtype": torch.float32}
    with init_empty_weights(include_buffers=False):
        tower = omni.Qwen2_5OmniAudioEncoder._from_config(config.audio_config, **settings)
        model = omni.Qwen2_5OmniThinkerTextModel._from_config(config.text_config, **settings)
        head = torch.nn.Linear(model.config.hidden_size, 1, bias=False)
    return torch.nn.ModuleDict({"audio_tower": tower, "model": model, "score_head": head})


def _check_fit(shapes: dict[str, tuple[int, ...]], network: Any) -> None:
    wanted = {name: tuple(weight.shape) for name, weight in network.state_dict().items()}
    if missing := sorted(wanted.keys() - shapes.keys()):
        raise ModelError(f"it lacks {len(missing)} of the network's weights, such as {missing[0]}")
    if extra := sorted(shapes.keys() - wanted.keys()):
        raise ModelError(
            f"{printable(extra[0])} would be ignored; only mean pooling under a linear head with "
            "no bias is supported, and a LoRA must be merged first"
        )
    for name, shape in wanted.items():
        if shapes[name] != shape:
            raise ModelError(f"{name} has the shape {printable(shapes[name])}, not {shape}")


def _encoder(folder: Path, config: Any, shapes: dict[str, tuple[int, ...]]) -> Encoder:
    from transformers import Qwen2Tokenizer, WhisperFeatureExtractor

    # The classes are named here, because the files name the authors' own.
    source = _folder_with("tokenizer_config.json", folder, shapes)
    tokenizer = Qwen2Tokenizer.from_pretrained(source)
    if (source / "chat_template.json").is_file():
        tokenizer.chat_template = read_json(source / "chat_template.json")["chat_template"]
    if not tokenizer.chat_template:
        raise ModelError("it has no chat template")
    if tokenizer.convert_tokens_to_ids("<|AUDIO|>") != config.audio_token_id:
        raise ModelError("its tokenizer and config.json disagree on the audio token")
    return Encoder(
        tokenizer,
        WhisperFeatureExtractor(feature_size=config.audio_config.num_mel_bins),
        config.audio_token_id,
        config.text_config.max_position_embeddings,
        read_system_prompt(folder),
    )


def _fill(network: Any, files: list[Path], placement: Placement) -> None:
    import torch
    from safetensors import safe_open

    device, dtype = placement.device, getattr(torch, placement.dtype)
    weights = {}
    for file in files:
        with safe_open(file, framework="pt") as opened:
            for saved_name in opened.keys():  # noqa: SIM118 (it is no dict)
                if not (name := own_name(saved_name)).startswith(_IDLE_WEIGHTS):
                    precision = torch.float32 if name == HEAD else dtype
                    weights[name] = opened.get_tensor(saved_name).to(device, precision)
    if not weights[HEAD].any():
        raise ModelError(f"{HEAD} is all zeros, so every reward would be the same")
    network.load_state_dict(weights, assign=True)
    network.to(device)
