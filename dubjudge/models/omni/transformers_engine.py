"""Qwen2.5-Omni in this process with plain transformers: one request at a time, on any device."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from dubjudge.core.errors import ModelError
from dubjudge.models.omni.adapters import local_signature
from dubjudge.models.omni.engine import (
    DEFAULT_MODEL,
    RATE_HZ,
    TOP_LOG_PROBABILITIES,
    Answer,
    FutureAnswers,
    GenerationError,
    Request,
    Token,
    check_clips,
    failed,
    one_line,
)
from dubjudge.models.omni.thinker import LazyModel, Result, load_thinker


class TransformersEngine:
    """`model` is a hub name or a folder, and `adapter` a LoRA's folder."""

    concurrency = 2  # one running, and the next ready

    def __init__(self, model: str | Path = DEFAULT_MODEL, adapter: str | Path | None = None):
        self._model = str(model)
        self._adapter = None if adapter is None else Path(adapter)
        self._closed = threading.Event()
        self._decoder = LazyModel(self._load)
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="dubjudge-transformers")

    @cached_property
    def signature(self) -> str:
        return local_signature("transformers", self._model, self._adapter)

    def warm_up(self, schema: str | None) -> None:
        try:
            self._use(lambda decoder: schema is None or decoder.compile(schema))
        except GenerationError as error:
            raise ModelError(str(error)) from error

    def submit(self, request: Request) -> FutureAnswers:
        try:
            return self._worker.submit(self._generate, request)
        except RuntimeError:  # the worker has been shut down
            return failed(ModelError("The engine is closed."))

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown()
        self._decoder.close("The engine is closed.")

    def _generate(self, request: Request) -> tuple[Answer, ...]:
        check_clips(request.clips)
        return self._use(lambda decoder: decoder.generate(request))

    def _use(self, job: "Callable[[_Decoder], Result]") -> Result:
        if self._closed.is_set():
            raise ModelError("The engine is closed.")
        return self._decoder.use(job, "The model failed on this request")

    def _load(self) -> "_Decoder":
        return _Decoder(*load_thinker(self._model, self._adapter), self._closed)


class _Decoder:
    """Generates under a grammar, on one thread at a time. Setting `closed` stops it mid-answer."""

    def __init__(self, thinker: Any, processor: Any, closed: threading.Event) -> None:
        import transformers

        self._thinker = thinker
        self._processor = processor
        self._closed = closed
        self._grammars: dict[str, Any] = {}
        tokenizer = processor.tokenizer
        self._end_id = tokenizer.eos_token_id
        self._token_text = cache(lambda token_id: tokenizer.decode([token_id]))
        # Outlines takes these for ordinary text, and would allow them inside a string.
        self._control_ids = [
            token_id
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special and token_id != self._end_id
        ]
        # The checkpoint's own settings name no end token, and could add penalties.
        thinker.generation_config = transformers.GenerationConfig(
            eos_token_id=self._end_id, pad_token_id=self._end_id
        )
        # The thinker scores every token of the prompt, at 0.3 MB each. Only the last is needed.
        thinker.lm_head.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, -1:],))

    def compile(self, schema: str) -> Any:
        if schema not in self._grammars:
            import outlines
            from outlines.backends import get_json_schema_logits_processor

            model = outlines.from_transformers(self._thinker, self._processor.tokenizer)
            try:
                grammar = get_json_schema_logits_processor("outlines_core", model, schema)
            except (TypeError, ValueError) as error:
                raise GenerationError(f"Outlines refused the schema: {one_line(error)}.") from error
            self._grammars[schema] = grammar
        return self._grammars[schema]

    def generate(self, request: Request) -> tuple[Answer, ...]:
        import torch
        import transformers

        grammar = None if request.schema is None else self.compile(request.schema)
        inputs = encode(self._processor, request)
        prompt_length = inputs["input_ids"].shape[1]
        limit = self._thinker.config.text_config.max_position_embeddings
        if prompt_length + request.max_tokens > limit:
            raise GenerationError(
                f"A prompt of {prompt_length} tokens and an answer of {request.max_tokens} "
                f"do not fit the model's limit of {limit}."
            )
        rows = request.distinct_samples
        # `num_return_sequences` would repeat each clip in place, and so put it in another's slot.
        batch = {name: torch.cat([value] * rows) for name, value in inputs.items()}
        batch = transformers.BatchFeature(batch).to(self._thinker.device, self._thinker.dtype)
        sampler = _LogitsProcessor(
            request, grammar, self._control_ids, self._thinker.device, self._closed
        )
        # Outlines' mask would otherwise be compiled, which needs a C++ compiler.
        with torch.inference_mode(), torch.compiler.set_stance("force_eager"):
            sequences = self._thinker.generate(
                **batch,
                max_new_tokens=request.max_tokens,
                logits_processor=transformers.LogitsProcessorList([sampler]),
            )
        written = sequences[:, prompt_length:].tolist()
        answers = tuple(
            self._answer(ids, sampler.likeliest(row)) for row, ids in enumerate(written)
        )
        return answers * (request.samples // rows)

    def _answer(self, ids: list[int], likeliest: list[dict[int, float]]) -> Answer:
        is_complete = self._end_id in ids
        if is_complete:
            ids = ids[: ids.index(self._end_id) + 1]
        text_of = self._token_text
        tokens = (
            Token.of(text_of(token_id), ((text_of(i), value) for i, value in others.items()))
            for token_id, others in zip(ids, likeliest, strict=False)
        )
        text = self._processor.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return Answer(text, is_complete, tuple(tokens))


class _LogitsProcessor:
    """Masks by the grammar, notes the likeliest tokens, and leaves only the one drawn.

    transformers would draw from torch's global generator, which other threads also use.
    """

    def __init__(
        self,
        request: Request,
        grammar: Any,
        control_ids: list[int],
        device: Any,
        closed: threading.Event,
    ) -> None:
        import torch

        self._temperature = request.temperature
        # Apple's GPU shares the CPU's memory, and lacks some of its operations.
        self._device = "cpu" if device.type == "mps" else device
        self._generator = torch.Generator(self._device).manual_seed(request.seed)
        self._grammar = grammar
        self._control_ids = control_ids
        self._closed = closed
        self._steps: list[tuple[list[list[int]], list[list[float]]]] = []
        if grammar is not None:
            grammar.reset()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        import torch

        if self._closed.is_set():
            raise ModelError("The engine is closed.")
        models_device, scores = scores.device, scores.to(self._device)
        if self._grammar is not None:
            scores = self._grammar(input_ids.to(self._device), scores)
            scores[:, self._control_ids] = -math.inf
        log_probabilities = scores.float().log_softmax(-1)
        values, ids = log_probabilities.topk(TOP_LOG_PROBABILITIES)
        if values.isnan().any():
            raise GenerationError("The model's scores are not numbers.")
        self._steps.append((ids.tolist(), values.tolist()))
        if self._temperature > 0:
            chances = (log_probabilities / self._temperature).softmax(-1)
            drawn = torch.multinomial(chances, 1, generator=self._generator)
        else:
            drawn = ids[:, :1]
        return torch.full_like(scores, -math.inf).scatter_(1, drawn, 0.0).to(models_device)

    def likeliest(self, row: int) -> list[dict[int, float]]:
        return [
            {i: value for i, value in zip(ids[row], values[row], strict=True) if value > -math.inf}
            for ids, values in self._steps
        ]


def encode(processor: Any, request: Request) -> dict[str, Any]:
    """The thinker's inputs for one request, with every clip whole."""
    from qwen_omni_utils import process_audio_info

    conversation = request.messages(lambda clip: {"type": "audio", "audio": clip.samples_16k})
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
