"""Any OpenAI-compatible server that takes audio. The client needs no GPU and no torch."""

import atexit
import logging
import os
import queue
import re
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, PositiveInt, ValidationError

from dubjudge.core.errors import InputError, ModelError
from dubjudge.models.omni.chat import (
    REASONING_TOKENS,
    Choice,
    Completion,
    Support,
    chat_body,
    schema_of,
)
from dubjudge.models.omni.constraints import Constraint, bare_answer
from dubjudge.models.omni.endpoint import Endpoint, RefusalError, error_words
from dubjudge.models.omni.engine import (
    Answer,
    FutureAnswers,
    GenerationError,
    Request,
    Usage,
    check_clips,
    failed,
    one_line,
)
from dubjudge.models.omni.probing import constraint_for, learn_support

_TIMEOUT_S = 300.0
# llama.cpp is often on a CPU, where reading the prompt alone can take minutes.
_LLAMA_CPP_TIMEOUT_S = 1800.0
# OpenAI gives an error in place of a tool call that the limit cut.
_WAS_CUT = re.compile(r"Could not finish the .* because max_tokens")
_LOG = logging.getLogger("dubjudge")
Body = TypeVar("Body", bound=BaseModel)


class _ServedModel(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None  # where vLLM loaded it from
    parent: str | None = None  # for an adapter, its base model


class _ModelList(BaseModel):
    data: list[_ServedModel]


class _LlamaCppProperties(BaseModel):
    total_slots: PositiveInt


class ServerEngine:
    """`adapter` is the name that the server gives a LoRA, or a folder with that name."""

    def __init__(
        self,
        url: str,
        model: str | None = None,
        adapter: str | Path | None = None,
        api_key: str | None = None,
        *,
        concurrency: int = 16,
        timeout_s: float | None = None,
        attempts: int = 5,
        backoff_s: float = 1.0,
    ) -> None:
        self._has_own_timeout = timeout_s is not None
        timeout_s = _TIMEOUT_S if timeout_s is None else timeout_s
        if min(concurrency, timeout_s, attempts) <= 0:
            raise InputError("The concurrency, timeout and attempts must each be above zero.")
        self._endpoint = Endpoint(
            url,
            api_key or os.environ.get("DUBJUDGE_API_KEY"),
            connections=concurrency + 1,
            timeout_s=timeout_s,
            attempts=attempts,
            backoff_s=backoff_s,
        )
        self.concurrency = concurrency
        self.usage = Usage()
        self._counting = threading.Lock()
        self._model = model
        self._adapter = None if adapter is None else Path(adapter).resolve().name
        self._adapter_version = ""
        self._served_name = ""
        self._support: Support | None = None
        self._constraints: dict[str, Constraint] = {}  # by schema, once it is warm
        self._max_samples: int | None = None  # in one request, once the server has refused more
        self._reasoning_tokens = 0
        self._slots = threading.Semaphore(concurrency)
        self._has_given_notice = False
        self._warming = threading.RLock()
        self._queueing = threading.Lock()
        self._jobs: queue.SimpleQueue[tuple[Request, FutureAnswers] | None] = queue.SimpleQueue()
        self._workers = 0
        self._is_closed = False

    @property
    def signature(self) -> str:
        """Complete after `warm_up`, which learns from the server what it runs."""
        adapter = f"+{self._adapter}{self._adapter_version}" if self._adapter else ""
        return self._endpoint.redact(f"server:{self._model or self._endpoint.url}{adapter}")

    @property
    def support(self) -> Support:
        """What the server takes. The first use asks it."""
        # Not under the lock once known, or requests would wait while another grammar compiles.
        if self._support is not None:
            return self._support
        with self._warming:
            if self._support is None:
                self._give_notice()
                try:
                    self._find_model()
                    self._support = learn_support(self._ask)
                except GenerationError as error:
                    raise ModelError(str(error)) from None
                level = logging.INFO if self._support.constraint.is_strict else logging.WARNING
                _LOG.log(level, f"The server at {self._endpoint.url} {self._support}.")
            return self._support

    def warm_up(self, schema: str | None) -> None:
        support = self.support
        with self._warming:
            if schema is None or schema in self._constraints:
                return
            try:
                constraint = constraint_for(schema, support, self._send)
            except GenerationError as error:
                raise ModelError(f"{error}{_compile_advice(error)}") from None
            if constraint not in (support.constraint, *self._constraints.values()):
                _LOG.log(
                    logging.INFO if constraint.is_strict else logging.WARNING,
                    f"The server at {self._endpoint.url} refused this answer's schema, "
                    f"so it is held by {constraint.name}.",
                )
            self._constraints[schema] = constraint

    def submit(self, request: Request) -> FutureAnswers:
        future: FutureAnswers = Future()
        with self._queueing:
            if self._is_closed:
                return failed(ModelError("The engine is closed."))
            self._jobs.put((request, future))
            if self._workers < self.concurrency:
                # An executor's threads would keep an interrupted program waiting for the server.
                threading.Thread(target=self._work, name="dubjudge-server", daemon=True).start()
                self._workers += 1
        return future

    def close(self) -> None:
        with self._queueing:
            if not self._is_closed:
                atexit.unregister(self._report_usage)
                self._report_usage()
            self._is_closed = True
            self._endpoint.close()
            for _ in range(self._workers):
                self._jobs.put(None)
            self._workers = 0

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            request, future = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._generate(request))
                except Exception as error:  # whoever waits on the future gets it
                    future.set_exception(error)

    def _generate(self, request: Request) -> tuple[Answer, ...]:
        check_clips(request.clips)
        schema, support = schema_of(request), self.support
        if request.schema in self._constraints:
            support = replace(support, constraint=self._constraints[request.schema])
        answers: list[Answer] = []
        while (missing := request.distinct_samples - len(answers)) > 0:
            rest = replace(request, samples=missing, seed=request.seed + len(answers))
            choices = sorted(self._sample(rest, support).choices, key=lambda c: c.index)
            server = f"The server at {self._endpoint.url}"
            if not 0 < len(choices) <= missing:
                raise GenerationError(f"{server} gave {len(choices)} answers instead of {missing}.")
            for choice in choices:
                if reason := choice.why_abandoned:
                    raise GenerationError(f"{server} gave up on the answer: {self._quote(reason)}.")
                answers.append(bare_answer(choice.as_answer(), schema))
        return tuple(answers) * (request.samples // request.distinct_samples)

    def _sample(self, request: Request, support: Support) -> Completion:
        """As many of the samples as the server gives at once."""
        most = (self._max_samples or request.samples) if "n" in support.options else 1
        if (samples := min(request.samples, most)) == 1:
            return self._ask(replace(request, samples=1), support)
        with suppress(RefusalError):
            return self._ask(replace(request, samples=samples), support)
        # If one sample is taken, their number was the cause.
        completion = self._ask(replace(request, samples=1), support)
        self._max_samples = samples // 2
        return completion

    def _ask(self, request: Request, support: Support) -> Completion:
        """Makes room for reasoning once it has cut an answer. A model may reason only at times."""
        room = self._reasoning_tokens
        completion = self._send(replace(request, max_tokens=request.max_tokens + room), support)
        if room or not completion.was_cut_by_reasoning:
            return completion
        self._reasoning_tokens = REASONING_TOKENS
        return self._ask(request, support)

    def _send(self, request: Request, support: Support) -> Completion:
        body = chat_body(request, self._served_name, support)
        try:
            with self._slots:
                completion = self._parse(Completion, self._endpoint.call("chat/completions", body))
        except RefusalError as refusal:
            if not _WAS_CUT.search(str(refusal)):
                raise
            completion = Completion(choices=[Choice(finish_reason="length")] * body.get("n", 1))
        with self._counting:
            self.usage += completion.as_usage()
        return completion

    def _parse(self, shape: type[Body], content: bytes) -> Body:
        # Raising in a handler would chain an error that quotes the body, secrets and all.
        with suppress(ValidationError):
            return shape.model_validate_json(content)
        raise GenerationError(
            f"The server at {self._endpoint.url} sent a malformed answer: "
            f"{self._quote(error_words(content) or 'an empty body')}."
        )

    def _give_notice(self) -> None:
        if self._endpoint.is_remote and not self._has_given_notice:
            self._has_given_notice = True
            atexit.register(self._report_usage)  # a program need not close its judge
            url = self._endpoint.url
            _LOG.warning(
                f"Audio and scripts are about to leave this machine, for {url}"
                + (", unencrypted." if url.startswith("http:") else ".")
            )

    def _report_usage(self) -> None:
        if self.usage.requests:
            level = logging.WARNING if self._endpoint.is_remote else logging.INFO
            _LOG.log(level, f"Used at {self._endpoint.url}: {self.usage}.")

    def _find_model(self) -> None:
        """Sets the name by which to ask for the model, or for its adapter."""
        if not (listing := self._endpoint.call("models")):
            if not (name := self._adapter or self._model):
                raise ModelError(
                    f"The server at {self._endpoint.url} does not list its models. "
                    "Check the URL and DUBJUDGE_API_KEY, or name a model with --model."
                )
            self._served_name = name
            return
        served = self._parse(_ModelList, listing).data
        self._served_name = self._choose(served)
        if any(card.owned_by == "llamacpp" for card in served):
            self._fit_llama_cpp()

    def _fit_llama_cpp(self) -> None:
        """A request beyond its slots would spend its timeout in a queue."""
        if not self._has_own_timeout:
            self._endpoint.timeout_s = _LLAMA_CPP_TIMEOUT_S
        with suppress(GenerationError):
            slots = self._parse(_LlamaCppProperties, self._endpoint.call("../props")).total_slots
            self._max_samples = slots
            self.concurrency = min(self.concurrency, slots)
            self._slots = threading.Semaphore(self.concurrency)

    def _choose(self, served: list[_ServedModel]) -> str:
        def refusal(problem: str) -> ModelError:
            names = self._quote(", ".join(card.id for card in served) or "nothing")
            return ModelError(f"The server at {self._endpoint.url} {problem}. It serves: {names}.")

        cards = {card.id: card for card in served}
        # Gemini lists its models under a prefix that requests need not have.
        if self._model and f"models/{self._model}" in cards:
            cards[self._model] = cards[f"models/{self._model}"]
        if self._model is not None and self._model not in cards:
            raise refusal(f"has no model named {self._quote(self._model)}")
        if self._adapter is None:
            bases = [self._model] if self._model else [c.id for c in served if not c.parent]
            if len(bases) != 1:
                raise refusal("does not have exactly one model, so name one with --model")
            self._model = bases[0]
            return self._model

        card = cards.get(self._adapter)
        # Not every server names parents. Where one does, or has one model, a base is plain to see.
        is_base = len(cards) == 1 or self._adapter == self._model or any(c.parent for c in served)
        if card is None or (is_base and not card.parent):
            raise refusal(f"has no adapter named {self._quote(self._adapter)}")
        if self._model and card.parent not in (None, self._model):
            raise refusal(f"has that adapter on another model than {self._quote(self._model)}")
        self._model = self._model or card.parent
        # `adapter_for_vllm` names its copy by content, which tells two trainings apart.
        if re.fullmatch(r"[0-9a-f]{12}", digest := PurePosixPath(card.root or "").name):
            self._adapter_version = f"@{digest}"
        return card.id

    def _quote(self, words: str) -> str:
        return one_line(self._endpoint.redact(words))


def _compile_advice(error: GenerationError) -> str:
    # vLLM answers a compilation that it abandoned with a bare 500.
    if "failed (HTTP 500)" not in str(error):
        return ""
    return " If its log shows a grammar timing out, raise VLLM_REGEX_COMPILATION_TIMEOUT_S there."
