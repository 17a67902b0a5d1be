"""vLLM: its settings, which `dubjudge serve` shares, and an engine that runs it in this process."""

import atexit
import itertools
import json
import os
import re
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni.adapters import (
    adapter_for_vllm,
    adapter_rank,
    local_signature,
    read_adapter,
)
from dubjudge.models.omni.checkpoints import check_folder, is_path
from dubjudge.models.omni.engine import (
    DEFAULT_MODEL,
    MAX_CLIP_S,
    MAX_CLIPS,
    RATE_HZ,
    TOP_LOG_PROBABILITIES,
    Answer,
    FutureAnswers,
    GenerationError,
    Request,
    Token,
    check_clips,
    failed,
    is_out_of_memory,
    one_line,
)
from dubjudge.models.omni.machine import check_machine, has_flag, needs_flash_attention

AUDIO_TOKENS_PER_S = 25
# The only values that vLLM's `max_lora_rank` takes.
LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
# What vLLM's checks say at start-up, before anything has failed to allocate.
_TOO_LITTLE_MEMORY = re.compile(r"(free|available) (KV cache )?memory", re.IGNORECASE)
# vLLM keeps its state in globals, so closing one engine would break another.
_ONLY_ENGINE = threading.Lock()


def is_on_cpu() -> bool:
    """vLLM's own rule for choosing its CPU platform, without the seconds that its import takes."""
    try:
        version = metadata.version("vllm")
    except metadata.PackageNotFoundError:
        raise ModelError("vLLM is not installed. Run: pip install 'dubjudge[vllm]'") from None
    is_chosen = os.environ.get("VLLM_TARGET_DEVICE") == "cpu"
    return "cpu" in version or is_chosen or sys.platform == "darwin"


def check_start(model: str, adapter: Path | None, flags: Sequence[str] = ()) -> None:
    """Refuse at once, and in one line, what vLLM would refuse after a download or get wrong."""
    from huggingface_hub import hf_hub_download

    refusal = f"Could not load {printable(model)}"
    check_folder(model)
    if not is_on_cpu():
        check_machine(model, flags)
    try:
        config = Path(model, "config.json")
        if not is_path(model):
            config = Path(hf_hub_download(model, "config.json"))
        settings = json.loads(config.read_bytes())
        kind = settings.get("model_type")
    except Exception as error:  # the hub's errors share no type with a damaged file's
        raise ModelError(f"{refusal}: {one_line(error)}.") from error
    if kind != "qwen2_5_omni":
        raise ModelError(f"{refusal}: it is a {one_line(kind)} model, and vLLM needs qwen2_5_omni.")
    if adapter is not None:
        _check_fit(adapter, model, settings["thinker_config"]["text_config"])


def engine_arguments(
    model: str, adapter_folder: Path | None, flags: Sequence[str] = ()
) -> dict[str, Any]:
    """Keywords for vLLM's `EngineArgs`. The context length is left at the model's own."""
    arguments: dict[str, Any] = {
        "model": model,
        "dtype": "bfloat16",
        "structured_outputs_config": {"backend": "outlines"},
        "limit_mm_per_prompt": {"audio": MAX_CLIPS, "image": 0, "video": 0},
        "enable_prefix_caching": True,
        # This also sizes the audio tower's cache. vLLM assumes clips of 30 s, and refuses one
        # that the cache cannot hold; it can hold one of full length and the start of the next.
        "max_num_batched_tokens": (MAX_CLIP_S + 30) * AUDIO_TOKENS_PER_S,
        # A checkpoint's own top-k or repetition penalty would bend the votes.
        "generation_config": "vllm",
    }
    if adapter_folder is not None:
        arguments |= {"enable_lora": True, "max_lora_rank": _lora_rank(adapter_folder)}
    if is_on_cpu():
        # Few processors compute in bfloat16, and compiling the model there takes minutes.
        arguments |= {"dtype": "float32", "enforce_eager": True}
    elif not has_flag(flags, "--attention", "-ac") and needs_flash_attention():
        arguments["attention_backend"] = "FLASH_ATTN"
    return arguments


def as_flags(arguments: dict[str, Any]) -> list[str]:
    """The same arguments for vLLM's command line."""
    flags = []
    for name, value in arguments.items():
        flags.append("--" + name.replace("_", "-"))
        if value is not True:
            flags.append(value if isinstance(value, str) else json.dumps(value))
    return flags


def environment() -> dict[str, str]:
    """The variables to add to this process's. The user's own win, except over privacy."""
    defaults = {
        # vLLM gives up on a grammar after 5 s, about what ours takes with Qwen's vocabulary.
        "VLLM_REGEX_COMPILATION_TIMEOUT_S": "300",
        "VLLM_LOGGING_STREAM": "ext://sys.stderr",
        "VLLM_HOST_IP": "127.0.0.1",
        # Its warm-up compiles a kernel with nvcc, for top-k and top-p, which no request here uses.
        "VLLM_USE_FLASHINFER_SAMPLER": "0",
    }
    if sys.platform == "linux":
        defaults["GLOO_SOCKET_IFNAME"] = "lo"
    if is_on_cpu():
        defaults |= {
            # In GiB, enough for one full context. Left unset, vLLM takes nearly all the memory.
            "VLLM_CPU_KVCACHE_SPACE": "4",
            # The acoustic models share these cores. Unbound, the model needs no process of its own.
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        }
    privacy = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return {name: value for name, value in defaults.items() if name not in os.environ} | privacy


def _check_fit(adapter: Path, model: str, text_config: dict[str, Any]) -> None:
    """vLLM pads matrices that are too small, and skips layers that the model lacks."""
    for module, (a, b) in read_adapter(adapter).matrices.items():
        hidden_size = b.shape[0] if module.endswith(("o_proj", "down_proj")) else a.shape[1]
        layer = int(module.split(".")[1])
        if hidden_size != text_config["hidden_size"] or layer >= text_config["num_hidden_layers"]:
            raise ModelError(
                f"The adapter {printable(adapter)} is not for {printable(model)}: "
                f"it has no {module} of that size."
            )


def _lora_rank(adapter_folder: Path) -> int:
    rank = adapter_rank(adapter_folder)
    if rank > LORA_RANKS[-1]:
        raise ModelError(f"The adapter's rank is {rank}, and vLLM takes {LORA_RANKS[-1]} at most.")
    return min(allowed for allowed in LORA_RANKS if allowed >= rank)


class _Runtime:
    """The calls into vLLM itself. Not thread-safe: `VllmEngine` makes them all from one thread."""

    def __init__(self, model: str, adapter: Path | None) -> None:
        adapter_folder = None if adapter is None else adapter_for_vllm(adapter)
        arguments = engine_arguments(model, adapter_folder)
        check_start(model, adapter)
        os.environ.update(environment())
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

        check_clips(request.clips)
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

    def step(self) -> list[tuple[str, tuple[Answer, ...] | GenerationError]]:
        """Advance the whole batch by one step, and return the requests that this finished."""
        return [
            (
                output.request_id,
                _answers_or_error(output, self._samples_wanted.pop(output.request_id)),
            )
            for output in self._engine.step()
            if output.finished
        ]

    def shut_down(self) -> None:
        self._engine.renderer.shutdown()
        self._engine.engine_core.shutdown()

    def _render(self, request: Request) -> Any:
        messages = request.messages(lambda _: {"type": "audio"})
        prompt = {
            "prompt": self._tokenizer.apply_chat_template(
                messages, chat_template=self._template, add_generation_prompt=True, tokenize=False
            )
        }
        if clips := [(clip.samples_16k, RATE_HZ) for clip in request.clips]:
            prompt["multi_modal_data"] = {"audio": clips}
            # Left alone, the processor pads every clip to 300 s, while the whole batch waits.
            padded_s = max(len(samples) for samples, _ in clips) // RATE_HZ + 2
            prompt["mm_processor_kwargs"] = {"audio_kwargs": {"max_length": padded_s * RATE_HZ}}
        return self._engine.renderer.render_cmpl([prompt])[0]


def _describe_failure(what_happened: str, error: BaseException) -> DubjudgeError:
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
        n=request.distinct_samples,
        temperature=request.temperature,
        seed=request.seed,
        max_tokens=request.max_tokens,
        logprobs=TOP_LOG_PROBABILITIES,
        structured_outputs=grammar,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )


def _answers_or_error(output: Any, samples: int) -> tuple[Answer, ...] | GenerationError:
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
        # The sampled token is listed whatever its rank.
        listed = (
            (other.decoded_token, other.logprob)
            for other in likeliest.values()
            if other.logprob > -np.inf and other.rank <= TOP_LOG_PROBABILITIES
        )
        tokens.append(Token.of(likeliest[token_id].decoded_token, listed))
    return Answer(completion.text, is_complete, tuple(tokens))


class VllmEngine:
    """One thread owns vLLM, and admits new requests between its steps.

    `model` is a hub name or a folder, and `adapter` a LoRA's folder.
    """

    concurrency = 32  # vLLM queues what its memory cannot hold, so too many costs little

    def __init__(self, model: str | Path = DEFAULT_MODEL, adapter: str | Path | None = None):
        self._model = str(model)
        self._adapter = None if adapter is None else Path(adapter)
        self._inbox: SimpleQueue[tuple[Request, FutureAnswers] | None] = SimpleQueue()
        self._running: dict[str, FutureAnswers] = {}
        self._request_ids = map(str, itertools.count())
        self._loaded: Future[None] = Future()
        self._compiled: set[str] = set()
        self._lock = threading.Lock()  # guards the next two, and entry to the inbox
        self._thread: threading.Thread | None = None
        self._failure: DubjudgeError | None = None

    @cached_property
    def signature(self) -> str:
        return local_signature("vllm", self._model, self._adapter)

    def warm_up(self, schema: str | None) -> None:
        with self._lock:
            if self._failure is not None:
                raise self._failure
            self._start()
        self._loaded.result()
        if schema is None or schema in self._compiled:
            return
        try:
            self.submit(Request("Answer.", ("Hello.",), schema, max_tokens=1)).result()
        except GenerationError as error:
            raise ModelError(str(error)) from error
        self._compiled.add(schema)

    def submit(self, request: Request) -> FutureAnswers:
        future: FutureAnswers = Future()
        with self._lock:
            if self._failure is not None:
                return failed(self._failure)
            self._start()
            self._inbox.put((request, future))
        return future

    def close(self) -> None:
        self._refuse_requests(ModelError("The vLLM engine was closed."))
        self._inbox.put(None)
        atexit.unregister(self.close)
        # Loading cannot be interrupted, and Ctrl-C should not wait minutes for it.
        if self._thread and self._loaded.done() and self._thread is not threading.current_thread():
            self._thread.join()

    def _start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="vllm", daemon=True)
            self._thread.start()
            atexit.register(self.close)

    def _refuse_requests(self, failure: DubjudgeError) -> DubjudgeError:
        """Refuse all later requests. Returns the first reason that was given for that."""
        with self._lock:
            self._failure = self._failure or failure
            return self._failure

    def _run(self) -> None:
        # The wait is for an engine that has died and is still freeing its memory.
        if not _ONLY_ENGINE.acquire(timeout=5):
            failure = ModelError("Another vLLM engine is open in this process. Close it first.")
            self._loaded.set_exception(self._fail_everything(failure))
            return
        try:
            self._load_and_serve()
        finally:
            _ONLY_ENGINE.release()

    def _load_and_serve(self) -> None:
        try:
            runtime = _Runtime(self._model, self._adapter)
        except (Exception, SystemExit) as error:  # vLLM, torch and the hub share no error type
            failure = _describe_failure(f"vLLM could not load {self._model}", error)
            self._loaded.set_exception(self._fail_everything(failure))
            return
        self._loaded.set_result(None)
        try:
            while self._admit(runtime):
                self._step(runtime)
            failure = ModelError("The vLLM engine was closed.")
        except (Exception, SystemExit) as error:  # after a failed step its state is unknown
            failure = _describe_failure("vLLM's engine died", error)
        self._fail_everything(failure)
        with suppress(Exception):  # a dead engine may fail again, and the cause is reported
            runtime.shut_down()

    def _admit(self, runtime: _Runtime) -> bool:
        """Add what has been submitted, waiting for it only when idle. False once closed."""
        while self._failure is None:
            try:
                submitted = self._inbox.get(block=not self._running)
            except Empty:
                return True
            if submitted is None:
                break
            request, future = submitted
            if not future.set_running_or_notify_cancel():
                continue
            request_id = next(self._request_ids)
            self._running[request_id] = future
            try:
                runtime.add(request_id, request)
            except GenerationError as error:
                self._running.pop(request_id).set_exception(error)
        return False

    def _step(self, runtime: _Runtime) -> None:
        for request_id, result in runtime.step():
            future = self._running.pop(request_id)
            if isinstance(result, GenerationError):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _fail_everything(self, failure: DubjudgeError) -> DubjudgeError:
        failure = self._refuse_requests(failure)
        while not self._inbox.empty():
            submitted = self._inbox.get()
            if submitted is not None and submitted[1].set_running_or_notify_cancel():
                submitted[1].set_exception(failure)
        while self._running:
            self._running.popitem()[1].set_exception(failure)
        return failure
