"""The calls into vLLM itself. Not thread-safe: `VllmEngine` makes them all from one thread."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.models.omni import vllm_settings
from dubjudge.models.omni._common import (
    check_clips,
    distinct_samples,
    is_out_of_memory,
    one_line,
    plain_text,
)
from dubjudge.models.omni.adapters import adapter_for_vllm
from dubjudge.models.omni.engine import (
    RATE_HZ,
    TOP_LOG_PROBABILITIES,
    Answer,
    Audio,
    GenerationError,
    Request,
    Token,
)

Outcome = tuple[Answer, ...] | GenerationError

# What vLLM's checks say at start-up, before anything has failed to allocate.
_TOO_LITTLE_MEMORY = re.compile(r"(free|available) (KV cache )?memory", re.IGNORECASE)


class Runtime:
    def __init__(self, model: str, adapter: Path | None) -> None:
        adapter_folder = None if adapter is None else adapter_for_vllm(adapter)
        arguments = vllm_settings.engine_arguments(model, adapter_folder)
        vllm_settings.check_model(model, adapter)
        os.environ.update(vllm_settings.environment())
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
        # A core in another process hides why it failed, and runs the caller's script again.
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"

        from vllm import EngineArgs, LLMEngine
        from vllm.lora.request import LoRARequest
        from vllm.renderers.hf import resolve_chat_template

        self._engine = LLMEngine.from_engine_args(
            EngineArgs(**arguments, disable_log_stats=True, use_tqdm_on_load=False)
        )
        self._samples_wanted: dict[str, int] = {}
        self._lora = None
        try:
            self._tokenizer = self._engine.get_tokenizer()
            self._template = resolve_chat_template(
                self._tokenizer, None, None, model_config=self._engine.model_config
            )
            if adapter_folder is not None:
                self._lora = LoRARequest("adapter", 1, str(adapter_folder))
                self._engine.add_lora(self._lora)  # or one that does not fit would fail mid-step
        except Exception:
            self.shut_down()
            raise

    def add(self, request_id: str, request: Request) -> None:
        """Raises `GenerationError` if this request is at fault. Any other error is the engine's."""
        from vllm.exceptions import VLLMClientError

        check_clips(request)
        try:
            parameters = _sampling_parameters(request)
            prompt = self._render(request)
        except Exception as error:  # the engine's core has not been touched yet
            raise _refusal(error) from error
        prompt_tokens = len(prompt["prompt_token_ids"])
        context_tokens = self._engine.model_config.max_model_len
        try:
            if prompt_tokens + request.max_tokens > context_tokens:
                raise ValueError(
                    f"the prompt is too long: its {prompt_tokens} tokens and {request.max_tokens} "
                    f"for the answer exceed the model's context of {context_tokens}"
                )
            self._engine.add_request(request_id, prompt, parameters, lora_request=self._lora)
        except (VLLMClientError, ValueError) as error:
            # vLLM now believes that its core has these clips, and would not send them again.
            for clip_hash in prompt.get("mm_hashes", {}).get("audio", ()):
                self._engine.renderer.mm_processor_cache.invalidate(clip_hash)
            raise _refusal(error) from error
        self._samples_wanted[request_id] = request.samples

    def step(self) -> list[tuple[str, Outcome]]:
        """Advance the whole batch by one step, and return the requests that this finished."""
        return [
            (output.request_id, _outcome(output, self._samples_wanted.pop(output.request_id)))
            for output in self._engine.step()
            if output.finished
        ]

    def shut_down(self) -> None:
        self._engine.renderer.shutdown()
        self._engine.engine_core.shutdown()

    def _render(self, request: Request) -> Any:
        content = [
            {"type": "text", "text": plain_text(p)} if isinstance(p, str) else {"type": "audio"}
            for p in request.parts
        ]
        messages = [
            {"role": "system", "content": plain_text(request.system)},
            {"role": "user", "content": content},
        ]
        prompt = {
            "prompt": self._tokenizer.apply_chat_template(
                messages, chat_template=self._template, add_generation_prompt=True, tokenize=False
            )
        }
        if clips := [(p.samples_16k, RATE_HZ) for p in request.parts if isinstance(p, Audio)]:
            prompt["multi_modal_data"] = {"audio": clips}
            # Left alone, the processor pads every clip to 300 s, while the whole batch waits.
            padded_s = max(len(samples) for samples, _ in clips) // RATE_HZ + 2
            prompt["mm_processor_kwargs"] = {"audio_kwargs": {"max_length": padded_s * RATE_HZ}}
        return self._engine.renderer.render_cmpl([prompt])[0]


def describe_failure(what_happened: str, error: BaseException) -> DubjudgeError:
    if isinstance(error, DubjudgeError):
        return error
    cause = one_line(error)
    if is_out_of_memory(f"{type(error).__name__} {error}") or _TOO_LITTLE_MEMORY.search(cause):
        return ModelError(
            f"{what_happened} for lack of memory: {cause}. The 7B model needs a GPU with 24 GB "
            "free; `dubjudge serve` takes vLLM's flags for using less."
        )
    if "Failed to infer device type" in cause:
        return ModelError(
            f"{what_happened}: it found no GPU. Use a server that has one, or the transformers "
            "engine."
        )
    return ModelError(f"{what_happened}: {cause}.")


def _refusal(error: Exception) -> GenerationError:
    return GenerationError(f"vLLM refused the request: {one_line(error)}.")


def _sampling_parameters(request: Request) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    grammar = None if request.schema is None else StructuredOutputsParams(json=request.schema)
    return SamplingParams(
        n=distinct_samples(request),
        temperature=request.temperature,
        seed=request.seed,
        max_tokens=request.max_tokens,
        logprobs=TOP_LOG_PROBABILITIES,
        structured_outputs=grammar,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )


def _outcome(output: Any, samples: int) -> Outcome:
    for completion in output.outputs:
        if completion.finish_reason not in ("stop", "length"):
            return GenerationError(
                f"vLLM gave up on the answer ({completion.finish_reason}), as it does when a "
                "schema does not compile in time; its log above has the cause."
            )
    answers = tuple(_answer(completion) for completion in output.outputs)
    return answers * (samples // len(answers))


def _answer(completion: Any) -> Answer:
    is_complete = completion.finish_reason == "stop"
    tokens = []
    for token_id, likeliest in zip(completion.token_ids, completion.logprobs, strict=True):
        by_text: dict[str, float] = {}
        for other in likeliest.values():
            # The sampled token is listed whatever its rank.
            if other.logprob > -np.inf and other.rank <= TOP_LOG_PROBABILITIES:
                so_far = by_text.get(other.decoded_token, -np.inf)  # two tokens can share one text
                by_text[other.decoded_token] = float(np.logaddexp(so_far, other.logprob))
        tokens.append(Token(likeliest[token_id].decoded_token, by_text))
    return Answer(completion.text, is_complete, tuple(tokens))
