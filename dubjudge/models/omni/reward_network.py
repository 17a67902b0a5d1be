"""The reward network, and its strict loader. Importing this imports torch."""

import re
from pathlib import Path
from typing import Any

import torch

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni._thinker import MODEL_TYPES, require_modules, without_warnings
from dubjudge.models.omni.reward_checkpoint import (
    HEAD,
    checkpoint_folder,
    read_header,
    read_json,
    read_system_prompt,
    weight_files,
)
from dubjudge.models.omni.reward_inputs import Encoder

# SDiaReward's authors take the configuration and tokenizer from the base model, so a checkpoint
# may come without them. The width of its head tells which base it has.
_BASES = {2048: "Qwen/Qwen2.5-Omni-3B", 3584: "Qwen/Qwen2.5-Omni-7B"}
# These are saved with the thinker, and no reward for speech or text passes through them.
_IDLE_WEIGHTS = ("visual.", "lm_head.")
# The start of a name depends on the class that was saved, and on the version of transformers.
_OUTER_PREFIX = re.compile(r"^(thinker\.)?(model\.(?=audio_tower\.|visual\.))?")


class RewardNetwork(torch.nn.Module):  # type: ignore[misc]
    """The mean of the last hidden states, through a linear head with no bias.

    It takes a thinker's audio tower and language model, and starts with a head of zeros. Its
    `state_dict()` has SDiaReward's names, so that, saved as safetensors, it is a checkpoint.
    """

    def __init__(self, audio_tower: Any, language_model: Any, audio_token_id: int) -> None:
        super().__init__()
        self.audio_tower, self.model = audio_tower, language_model
        self.audio_token_id = audio_token_id
        self.score_head = torch.nn.Linear(language_model.config.hidden_size, 1, bias=False)
        torch.nn.init.zeros_(self.score_head.weight)

    def forward(
        self,
        input_ids: Any,
        attention_mask: Any,
        input_features: Any = None,
        clip_frames: Any = None,
    ) -> Any:
        """A reward for each row of what `Encoder.collate` gives."""
        embeddings = self.model.embed_tokens(input_ids)
        if input_features is not None:
            heard = self.audio_tower(
                input_features.to(self.audio_tower.dtype),
                feature_lens=clip_frames,
                aftercnn_lens=(clip_frames + 1) // 2,
            ).last_hidden_state
            is_audio = (input_ids == self.audio_token_id) & attention_mask.bool()
            embeddings = embeddings.index_put((is_audio,), heard.to(embeddings.dtype))
        # With no pictures, all three axes of the thinker's rotary positions just count tokens.
        positions = (attention_mask.cumsum(-1) - 1).clamp(min=0).expand(3, -1, -1)
        states = self.model(
            inputs_embeds=embeddings,
            attention_mask=attention_mask,
            position_ids=positions,
            use_cache=False,
        ).last_hidden_state
        # In 16 bits, two close rewards would round to a tie.
        kept = attention_mask.bool().unsqueeze(-1)
        mean = states.float().masked_fill(~kept, 0).sum(dim=1) / kept.sum(dim=1)
        return self.score_head(mean.to(self.score_head.weight.dtype)).squeeze(-1)


def load_reward_network(folder: Path) -> tuple[RewardNetwork, Encoder]:
    """On the GPU if there is one. Each weight comes from the files, or it raises `ModelError`."""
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
    _fill(network, files)
    return network.eval(), encoder


def own_name(saved_name: str) -> str:
    """A saved tensor's name from `audio_tower`, `model` or a head on."""
    return _OUTER_PREFIX.sub("", saved_name).replace("model.language_model.", "model.")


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


def _empty_network(config: Any) -> RewardNetwork:
    from accelerate import init_empty_weights
    from transformers.models.qwen2_5_omni import modeling_qwen2_5_omni as omni

    # Buffers are computed and not saved, so they must be real, and in full precision.
    settings = {"attn_implementation": "sdpa", "dtype": torch.float32}
    with init_empty_weights(include_buffers=False):
        return RewardNetwork(
            omni.Qwen2_5OmniAudioEncoder._from_config(config.audio_config, **settings),
            omni.Qwen2_5OmniThinkerTextModel._from_config(config.text_config, **settings),
            config.audio_token_id,
        )


def _check_fit(shapes: dict[str, tuple[int, ...]], network: RewardNetwork) -> None:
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


def _fill(network: RewardNetwork, files: list[Path]) -> None:
    from safetensors import safe_open

    has_gpu = torch.cuda.is_available()
    device, dtype = ("cuda", torch.bfloat16) if has_gpu else ("cpu", torch.float32)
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
