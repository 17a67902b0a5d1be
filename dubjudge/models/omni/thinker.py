"""Qwen2.5-Omni's thinker, the half that hears and writes: loading it, and encoding its inputs."""

import gc
import importlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Generic, TypeVar

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni.adapters import Lora, read_adapter
from dubjudge.models.omni.checkpoints import check_folder
from dubjudge.models.omni.engine import (
    RATE_HZ,
    Audio,
    GenerationError,
    cause_of,
    check_clips,
    one_line,
    plain_text,
)
from dubjudge.models.omni.placement import Placement, choose_placement

Conversation = Sequence[tuple[str, Sequence[str | Audio]]]
ROLES = ("system", "user", "assistant")
_EXTRA_MODULES = ("accelerate", "outlines", "torchvision", "qwen_omni_utils")
MODEL_TYPES = ("qwen2_5_omni", "qwen2_5_omni_thinker")

Model = TypeVar("Model")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Encoded:
    token_ids: list[int]
    clips: list[Any]  # a log-mel spectrogram each: bands by frames


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns conversations into tokens and spectrograms, for a reward head and for training."""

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


class LazyModel(Generic[Model]):
    """Loads on first use, and lets one thread at a time use it. `load` raises `ModelError`."""

    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load
        self._model: Model | None = None
        self._refusal: str | None = None
        self._in_use = threading.Lock()

    def use(self, job: Callable[[Model], Result], failure: str) -> Result:
        """A library's error becomes a `GenerationError`, whose message opens with `failure`."""
        with self._in_use:
            if self._refusal is not None:  # or every waiting request would try the load again
                raise ModelError(self._refusal)
            if self._model is None:
                try:
                    self._model = self._load()
                except ModelError as error:
                    self._refusal = str(error)
                    raise
            try:
                return job(self._model)
            except DubjudgeError:
                raise
            except Exception as error:  # torch, transformers and Outlines share no error type
                cause = cause_of(error)
        # Raised out here, it holds no traceback to the tensors that may have filled the memory.
        raise GenerationError(f"{failure}: {cause}.")

    def close(self, refusal: str) -> None:
        """Free the model, and refuse later uses in these words."""
        with self._in_use:
            self._refusal = refusal
            if self._model is not None:
                self._model = None
                free_memory()


def check_conversation(conversation: Conversation) -> None:
    if not any(parts for _, parts in conversation):
        raise GenerationError("A conversation needs a turn with speech or text in it.")
    for role, _ in conversation:
        if role not in ROLES:
            raise GenerationError(
                f"A turn's role is one of {', '.join(ROLES)}, not {printable(role)}."
            )
    for clip in _clips(conversation):  # singly, as only a request has a limit on their number
        check_clips([clip])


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


def load_encoder(model: str) -> Encoder:
    """An encoder that gives the same tokens and spectrograms as the engines. Loads no weights."""
    check_folder(model)
    from transformers import AutoConfig

    with _loading(model):
        processor, config = _load_processor(model), AutoConfig.from_pretrained(model)
    config = getattr(config, "thinker_config", config)
    processor.tokenizer.chat_template = processor.chat_template
    return Encoder(
        processor.tokenizer,
        processor.feature_extractor,
        config.audio_token_id,
        config.text_config.max_position_embeddings,
    )


def load_thinker(
    model: str, adapter: Path | None, placement: Placement | None = None
) -> tuple[Any, Any]:
    """The thinker, by default on the best device that works, and its processor."""
    check_folder(model)
    lora = None if adapter is None else read_adapter(adapter)  # before the long wait for weights
    require_modules(*_EXTRA_MODULES, *(["peft"] if lora else []))
    with _loading(model):
        thinker, processor = _from_pretrained(model, placement)
        if lora is not None:
            _apply(lora, thinker, f"The adapter {printable(adapter)} is not for {printable(model)}")
    return thinker.eval(), processor


def _load_processor(model: str) -> Any:
    import transformers

    kind = transformers.PretrainedConfig.get_config_dict(model)[0].get("model_type")
    if kind not in MODEL_TYPES:
        raise ModelError(f"{printable(model)} is a {printable(kind)} model, not Qwen2.5-Omni.")
    return transformers.Qwen2_5OmniProcessor.from_pretrained(model)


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
    """Quiets transformers, which would list the talker's weights as left out."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


@contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        with without_warnings():
            yield
    except DubjudgeError:
        raise
    except Exception as error:  # the hub, safetensors and torch share no error type
        raise ModelError(f"Could not load {printable(model)}: {cause_of(error)}.") from error


def free_memory() -> None:
    """Give back what a model held, once nothing refers to it."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def _from_pretrained(model: str, placement: Placement | None) -> tuple[Any, Any]:
    import torch
    import transformers

    processor = _load_processor(model)
    if placement is None:
        config = transformers.AutoConfig.from_pretrained(model)
        placement = choose_placement(getattr(config, "thinker_config", config).text_config)
    thinker, report = transformers.Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(
        model,
        dtype=getattr(torch, placement.dtype),
        device_map=placement.device,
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
