"""The thinker for training: its encoder before its weights, and its files with new weights."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni._thinker import (
    cause_of,
    check_folder,
    load_processor,
    load_thinker,
    without_warnings,
)
from dubjudge.models.omni.reward_checkpoint import checkpoint_folder, read_json, weight_files
from dubjudge.models.omni.reward_inputs import Encoder

__all__ = ["cause_of", "load_encoder", "load_thinker", "write_checkpoint"]

# These make speech, which no judge does.
_SPEAKING_WEIGHTS = ("talker.", "token2wav.")
_INDEX = "model.safetensors.index.json"
_COPIED = (
    "added_tokens.json",
    "chat_template.*",
    "generation_config.json",
    "merges.txt",
    "*processor_config.json",
    "special_tokens_map.json",
    "tokenizer*.json",
    "vocab.json",
)


def load_encoder(model: str) -> Encoder:
    """It makes the tokens and spectrograms that the engines make. It loads no weights."""
    check_folder(model)
    from transformers import AutoConfig

    try:
        with without_warnings():
            processor, config = load_processor(model), AutoConfig.from_pretrained(model)
    except DubjudgeError:
        raise
    except Exception as error:  # the hub and transformers share no error type
        raise ModelError(f"Could not load {printable(model)}: {cause_of(error)}.") from error
    config = getattr(config, "thinker_config", config)
    processor.tokenizer.chat_template = processor.chat_template
    return Encoder(
        processor.tokenizer,
        processor.feature_extractor,
        config.audio_token_id,
        config.text_config.max_position_embeddings,
    )


def write_checkpoint(
    base: str, folder: Path, update: Callable[[str, Any], Any], added: Mapping[str, Any]
) -> None:
    """The base's files, a shard at a time, so that whatever loads the base loads these.

    `update` gets each tensor with its `own_name`, and gives the tensor to store.
    """
    from safetensors.torch import load_file, save_file

    from dubjudge.models.omni.reward_network import own_name

    source = checkpoint_folder(base)
    shards, size_bytes = weight_files(source), 0
    places: dict[str, str] = {}
    for shard in shards:
        tensors = {
            name: update(own_name(name), tensor).to(tensor.dtype).contiguous()
            for name, tensor in load_file(shard).items()
            if not name.startswith(_SPEAKING_WEIGHTS)
        }
        tensors |= added if shard == shards[0] else {}
        if tensors:
            save_file(tensors, folder / shard.name, metadata={"format": "pt"})
        places |= dict.fromkeys(tensors, shard.name)
        size_bytes += sum(tensor.nbytes for tensor in tensors.values())
    if shards[0].name != "model.safetensors":
        index = {"metadata": {"total_size": size_bytes}, "weight_map": places}
        (folder / _INDEX).write_text(json.dumps(index, indent=2))
    for file in (file for pattern in _COPIED for file in source.glob(pattern)):
        shutil.copyfile(file, folder / file.name)
    config = read_json(source / "config.json")
    if "thinker_config" in config:
        config["enable_audio_output"] = False
    (folder / "config.json").write_text(json.dumps(config, indent=2))
