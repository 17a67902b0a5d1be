"""Qwen2.5-Omni in this process with plain transformers: one request at a time, on any device."""

import gc
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.models.omni._common import check_clips
from dubjudge.models.omni._thinker import cause_of, load_thinker
from dubjudge.models.omni.adapters import adapter_digest
from dubjudge.models.omni.engine import DEFAULT_MODEL, Answer, GenerationError, Request

if TYPE_CHECKING:
    from dubjudge.models.omni._decoder import Decoder

Result = TypeVar("Result")


class TransformersEngine:
    """`model` is a hub name or a folder, and `adapter` a LoRA's folder."""

    def __init__(self, model: str | Path = DEFAULT_MODEL, adapter: str | Path | None = None):
        self._model = str(model)
        self._adapter = None if adapter is None else Path(adapter)
        self._decoder: Decoder | None = None
        self._load_failure: str | None = None
        self._closed = threading.Event()
        self._in_use = threading.Lock()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="dubjudge-transformers")

    @cached_property
    def signature(self) -> str:
        if self._adapter is None:
            return f"transformers:{self._model}"
        name = self._adapter.resolve().name
        return f"transformers:{self._model}+{name}@{adapter_digest(self._adapter)}"

    @property
    def concurrency(self) -> int:
        return 2  # one running, and the next ready

    def warm_up(self, schema: str | None) -> None:
        try:
            self._use(lambda decoder: schema is None or decoder.compile(schema))
        except GenerationError as error:
            raise ModelError(str(error)) from error

    def submit(self, request: Request) -> "Future[tuple[Answer, ...]]":
        try:
            return self._worker.submit(self._generate, request)
        except RuntimeError:  # the worker has been shut down
            future: Future[tuple[Answer, ...]] = Future()
            future.set_exception(ModelError("The engine is closed."))
            return future

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown()
        if self._decoder is not None:
            import torch

            self._decoder = None
            gc.collect()
            torch.cuda.empty_cache()

    def _generate(self, request: Request) -> tuple[Answer, ...]:
        check_clips(request)
        return self._use(lambda decoder: decoder.generate(request))

    def _use(self, job: "Callable[[Decoder], Result]") -> Result:
        with self._in_use:
            decoder = self._load()
            try:
                return job(decoder)
            except DubjudgeError:
                raise
            except Exception as error:  # torch, transformers and Outlines share no error type
                cause = cause_of(error)
        # Raised out here, it holds no traceback to the tensors that may have filled the memory.
        raise GenerationError(f"The model failed on this request: {cause}.")

    def _load(self) -> "Decoder":
        if self._closed.is_set():
            raise ModelError("The engine is closed.")
        if self._load_failure is not None:  # or every waiting request would try the load again
            raise ModelError(self._load_failure)
        if self._decoder is None:
            try:
                thinker, processor = load_thinker(self._model, self._adapter)
            except ModelError as error:
                self._load_failure = str(error)
                raise
            from dubjudge.models.omni._decoder import Decoder

            self._decoder = Decoder(thinker, processor, self._closed)
        return self._decoder
