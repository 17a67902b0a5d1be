"""vLLM in this process. One thread owns it, and admits new requests between its steps."""

import atexit
import itertools
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from queue import Empty, SimpleQueue

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.models.omni._vllm_runtime import Runtime, describe_failure
from dubjudge.models.omni.adapters import adapter_digest
from dubjudge.models.omni.engine import DEFAULT_MODEL, Answer, GenerationError, Request

Answers = Future[tuple[Answer, ...]]

# vLLM queues what its memory cannot hold, so too many costs little.
CONCURRENCY = 32
# vLLM keeps its state in globals, so closing one engine would break another.
_ONLY_ENGINE = threading.Lock()


class VllmEngine:
    """`model` is a hub name or a folder, and `adapter` a LoRA's folder."""

    def __init__(self, model: str | Path = DEFAULT_MODEL, adapter: str | Path | None = None):
        self._model = str(model)
        self._adapter = None if adapter is None else Path(adapter)
        self._inbox: SimpleQueue[tuple[Request, Answers] | None] = SimpleQueue()
        self._running: dict[str, Answers] = {}
        self._request_ids = map(str, itertools.count())
        self._loaded: Future[None] = Future()
        self._compiled: set[str] = set()
        self._lock = threading.Lock()  # guards the next two, and entry to the inbox
        self._thread: threading.Thread | None = None
        self._failure: DubjudgeError | None = None

    @cached_property
    def signature(self) -> str:
        if self._adapter is None:
            return f"vllm:{self._model}"
        return f"vllm:{self._model}+{self._adapter.resolve().name}@{adapter_digest(self._adapter)}"

    @property
    def concurrency(self) -> int:
        return CONCURRENCY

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

    def submit(self, request: Request) -> Answers:
        future: Answers = Future()
        with self._lock:
            if self._failure is not None:
                future.set_exception(self._failure)
            else:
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
        """Returns the first reason that was given."""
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
            runtime = Runtime(self._model, self._adapter)
        except (Exception, SystemExit) as error:  # vLLM, torch and the hub share no error type
            failure = describe_failure(f"vLLM could not load {self._model}", error)
            self._loaded.set_exception(self._fail_everything(failure))
            return
        self._loaded.set_result(None)
        try:
            while self._admit(runtime):
                self._step(runtime)
            failure = ModelError("The vLLM engine was closed.")
        except (Exception, SystemExit) as error:  # after a failed step its state is unknown
            failure = describe_failure("vLLM's engine died", error)
        self._fail_everything(failure)
        with suppress(Exception):  # a dead engine may fail again, and the cause is reported
            runtime.shut_down()

    def _admit(self, runtime: Runtime) -> bool:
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

    def _step(self, runtime: Runtime) -> None:
        for request_id, outcome in runtime.step():
            future = self._running.pop(request_id)
            if isinstance(outcome, GenerationError):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

    def _fail_everything(self, failure: DubjudgeError) -> DubjudgeError:
        failure = self._refuse_requests(failure)
        while not self._inbox.empty():
            submitted = self._inbox.get()
            if submitted is not None and submitted[1].set_running_or_notify_cancel():
                submitted[1].set_exception(failure)
        while self._running:
            self._running.popitem()[1].set_exception(failure)
        return failure
