"""Qwen2.5-Omni's thinker, the half that hears and writes, loaded with transformers."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni._common import is_out_of_memory, one_line, plain_text
from dubjudge.models.omni.adapters import Lora, read_adapter
from dubjudge.models.omni.engine import RATE_HZ, Audio, GenerationError, Request

_EXTRA_MODULES = ("accelerate", "outlines", "torchvision", "qwen_omni_utils")
MODEL_TYPES = ("qwen2_5_omni", "qwen2_5_omni_thinker")


def load_thinker(model: str, adapter: Path | None) -> tuple[Any, Any]:
    """The thinker, on the GPU if there is one, and its processor."""
    check_folder(model)
    lora = None if adapter is None else read_adapter(adapter)  # before the long wait for weights
    require_modules(*_EXTRA_MODULES, *(["peft"] if lora else []))
    try:
        with without_warnings():
            thinker, processor = _from_pretrained(model)
        if lora is not None:
            _apply(lora, thinker, f"The adapter {printable(adapter)} is not for {printable(model)}")
    except DubjudgeError:
        raise
    except Exception as error:  # the hub, safetensors and torch share no error type
        raise ModelError(f"Could not load {printable(model)}: {cause_of(error)}.") from error
    return thinker.eval(), processor


def check_folder(model: str) -> None:
    is_path = Path(model).is_absolute() or model.startswith(".") or Path(model).exists()
    if is_path and not (Path(model) / "config.json").is_file():
        raise ModelError(f"Could not load {printable(model)}: it is not a folder with config.json.")


def load_processor(model: str) -> Any:
    import transformers

    kind = transformers.PretrainedConfig.get_config_dict(model)[0].get("model_type")
    if kind not in MODEL_TYPES:
        raise ModelError(f"{printable(model)} is a {printable(kind)} model, not Qwen2.5-Omni.")
    return transformers.Qwen2_5OmniProcessor.from_pretrained(model)


def encode(processor: Any, request: Request) -> dict[str, Any]:
    """The thinker's inputs for one request, with every clip whole."""
    from qwen_omni_utils import process_audio_info

    content = [
        {"type": "audio", "audio": part.samples_16k}
        if isinstance(part, Audio)
        else {"type": "text", "text": plain_text(part)}
        for part in request.parts
    ]
    conversation = [
        {"role": "system", "content": [{"type": "text", "text": plain_text(request.system)}]},
        {"role": "user", "content": content},
    ]
    # The processor's own method warns that any system prompt but Qwen's spoils speech output.
    text = processor.tokenizer.apply_chat_template(
        conversation,
        chat_template=processor.chat_template,
        add_generation_prompt=True,
        tokenize=False,
    )
    clips = process_audio_info(conversation, use_audio_in_video=False)
    if not clips:
        return dict(processor.tokenizer([text], return_tensors="pt"))
    # Left alone, the processor pads or cuts each clip to the checkpoint's `chunk_length`.
    padded_length = (math.ceil(max(map(len, clips)) / RATE_HZ) + 1) * RATE_HZ
    inputs = processor(
        text=[text], audio=clips, audio_kwargs={"max_length": padded_length}, return_tensors="pt"
    )
    frames = inputs["feature_attention_mask"].sum(-1).tolist()
    hop = processor.feature_extractor.hop_length
    if any(count < len(clip) // hop for count, clip in zip(frames, clips, strict=True)):
        raise GenerationError("This version of transformers cut a clip short.")
    names = ("input_ids", "attention_mask", "input_features", "feature_attention_mask")
    return {name: inputs[name] for name in names}


def cause_of(error: Exception) -> str:
    if isinstance(error, MemoryError) or is_out_of_memory(str(error)):
        return f"too little memory ({one_line(error)})"
    return one_line(error)


def require_modules(*modules: str) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:  # a torchvision built for another torch raises RuntimeError
            raise ModelError(
                f"The transformers engine cannot import {module} ({one_line(error)}). "
                "Run: pip install 'dubjudge[transformers]'"
            ) from error


@contextmanager
def without_warnings() -> Iterator[None]:
    """transformers would list each of the talker's weights, which are left out on purpose."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def _from_pretrained(model: str) -> tuple[Any, Any]:
    import torch
    import transformers

    processor = load_processor(model)
    has_gpu = torch.cuda.is_available()
    thinker, report = transformers.Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(
        model,
        dtype=torch.bfloat16 if has_gpu else torch.float32,
        device_map="cuda" if has_gpu else "cpu",
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):  # transformers fills these with random numbers
        raise ModelError(
            f"{printable(model)} lacks {len(missing)} of the thinker's weights, "
            f"such as {missing[0]}."
        )
    return thinker, processor


def _apply(lora: Lora, thinker: Any, misfit: str) -> None:
    import peft

    modules = dict(thinker.named_modules())
    prefix = "model.language_model." if "model.language_model" in modules else "model."
    weights = {}
    for name, (a, b) in lora.matrices.items():
        module = modules.get(prefix + name)
        if module is None or module.weight.shape != (b.shape[0], a.shape[1]):
            raise ModelError(f"{misfit}: it has no {name} of that size.")
        weights[f"{prefix}{name}.lora_A.default.weight"] = a
        weights[f"{prefix}{name}.lora_B.default.weight"] = b
    targets = [prefix + name for name in lora.matrices]
    peft.inject_adapter_in_model(peft.LoraConfig(**lora.settings, target_modules=targets), thinker)
    if unused := thinker.load_state_dict(weights, strict=False).unexpected_keys:
        raise ModelError(f"{misfit}: peft did not load {unused[0]}.")
