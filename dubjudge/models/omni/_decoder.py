"""Decoding with the thinker, held to a grammar by Outlines."""

import math
import threading
from functools import cache
from typing import Any

import torch
import transformers

from dubjudge.core.errors import ModelError
from dubjudge.models.omni._common import distinct_samples, one_line
from dubjudge.models.omni._thinker import encode
from dubjudge.models.omni.engine import (
    TOP_LOG_PROBABILITIES,
    Answer,
    GenerationError,
    Request,
    Token,
)


class Decoder:
    """For one thread at a time. Setting `closed` ends a generation at its next token."""

    def __init__(self, thinker: Any, processor: Any, closed: threading.Event) -> None:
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
        grammar = None if request.schema is None else self.compile(request.schema)
        inputs = encode(self._processor, request)
        prompt_length = inputs["input_ids"].shape[1]
        limit = self._thinker.config.text_config.max_position_embeddings
        if prompt_length + request.max_tokens > limit:
            raise GenerationError(
                f"A prompt of {prompt_length} tokens and an answer of {request.max_tokens} "
                f"do not fit the model's limit of {limit}."
            )
        rows = distinct_samples(request)
        # `num_return_sequences` would repeat each clip in place, and so put it in another's slot.
        batch = {name: torch.cat([value] * rows) for name, value in inputs.items()}
        batch = transformers.BatchFeature(batch).to(self._thinker.device, self._thinker.dtype)
        sampler = _Sampler(request, grammar, self._control_ids, self._thinker.device, self._closed)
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
        tokens = []
        for token_id, alternatives in zip(ids, likeliest, strict=False):
            by_text: dict[str, float] = {}
            for other_id, value in alternatives.items():
                text = self._token_text(other_id)
                if text in by_text:  # parts of characters all read as U+FFFD; the likelier is first
                    value = by_text[text] + math.log1p(math.exp(value - by_text[text]))
                by_text[text] = value
            tokens.append(Token(self._token_text(token_id), by_text))
        text = self._processor.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return Answer(text, is_complete, tuple(tokens))


class _Sampler:
    """A logits processor that masks, notes the likeliest tokens, and leaves only the one drawn.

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
        self._temperature = request.temperature
        self._generator = torch.Generator(device).manual_seed(request.seed)
        self._grammar = grammar
        self._control_ids = control_ids
        self._closed = closed
        self._steps: list[tuple[list[list[int]], list[list[float]]]] = []
        if grammar is not None:
            grammar.reset()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self._closed.is_set():
            raise ModelError("The engine is closed.")
        if self._grammar is not None:
            scores = self._grammar(input_ids, scores)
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
        return torch.full_like(scores, -math.inf).scatter_(1, drawn, 0.0)

    def likeliest(self, row: int) -> list[dict[int, float]]:
        return [
            {i: value for i, value in zip(ids[row], values[row], strict=True) if value > -math.inf}
            for ids, values in self._steps
        ]
