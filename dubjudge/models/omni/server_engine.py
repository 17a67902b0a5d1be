"""An OpenAI-compatible server, such as `vllm serve`. The client needs no GPU and no torch."""

import base64
import io
import json
import os
import queue
import re
import threading
from concurrent.futures import Future
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from dubjudge.core.errors import InputError, ModelError
from dubjudge.models.omni.endpoint import Endpoint, error_words
from dubjudge.models.omni.engine import (
    RATE_HZ,
    TOP_LOG_PROBABILITIES,
    Answer,
    Audio,
    FutureAnswers,
    GenerationError,
    Request,
    Token,
    Usage,
    check_clips,
    failed,
    one_line,
)

# JSON has no minus infinity, so this stands for a token that the grammar forbids.
_FORBIDDEN = -9999.0
Body = TypeVar("Body", bound=BaseModel)


# Answers and requests, as OpenAI's chat completions API spells them.
class _ServedModel(BaseModel):
    id: str
    root: str | None = None  # where vLLM loaded it from
    parent: str | None = None  # for an adapter, its base model


class _ModelList(BaseModel):
    data: list[_ServedModel]


class _Alternative(BaseModel):
    token: str
    logprob: float | None = None


class _Step(BaseModel):
    token: str
    top_logprobs: list[_Alternative] | None = None

    def as_token(self) -> Token:
        scored = ((t.token, t.logprob) for t in self.top_logprobs or () if t.logprob is not None)
        return Token.of(self.token, (each for each in scored if each[1] > _FORBIDDEN))


class _Steps(BaseModel):
    content: list[_Step] | None = None


class _Message(BaseModel):
    content: str | None


class _Choice(BaseModel):
    index: int = 0
    message: _Message
    finish_reason: str
    logprobs: _Steps | None = None

    def as_answer(self) -> Answer:
        steps = (self.logprobs and self.logprobs.content) or ()
        tokens = tuple(step.as_token() for step in steps)
        return Answer(self.message.content or "", self.finish_reason == "stop", tokens)


class _Count(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice]
    usage: _Count | None = None

    def as_usage(self) -> Usage:
        if self.usage is None:
            return Usage(requests=1, uncounted_requests=1)
        return Usage(self.usage.prompt_tokens, self.usage.completion_tokens, 1)


def _chat_body(request: Request, model: str) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": request.messages(_audio_part),
        "max_tokens": request.max_tokens,
        "n": request.distinct_samples,
        "temperature": request.temperature,
        "top_p": 1.0,  # or the checkpoint's own default would apply
        "seed": request.seed,
        "logprobs": True,
        "top_logprobs": TOP_LOG_PROBABILITIES,
    }
    if request.schema is not None:
        grammar = {"name": "answer", "schema": json.loads(request.schema), "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": grammar}
    return body


def _audio_part(part: Audio) -> dict[str, Any]:
    import soundfile

    # Resampling can overshoot full scale, and clipping it would add a fault for the model to hear.
    samples = part.samples_16k / max(1.0, float(np.abs(part.samples_16k).max()))
    wav = io.BytesIO()
    soundfile.write(wav, samples, RATE_HZ, format="WAV", subtype="PCM_16")
    data = base64.b64encode(wav.getvalue()).decode()
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}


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
        timeout_s: float = 300.0,
        attempts: int = 5,
        backoff_s: float = 1.0,
    ) -> None:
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
        self._served_name: str | None = None
        self._warm_schemas: set[str | None] = set()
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

    def warm_up(self, schema: str | None) -> None:
        with self._warming:
            if schema in self._warm_schemas:
                return
            self._connect()
            try:
                self._generate(Request("Answer in JSON.", ("Begin.",), schema, max_tokens=1))
            except GenerationError as error:
                raise ModelError(f"{error}{_compile_advice(error, schema)}") from None
            self._warm_schemas.add(schema)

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
        try:
            body = _chat_body(request, self._served_name or self._connect())
        except json.JSONDecodeError as error:
            raise GenerationError(f"The schema is not JSON: {one_line(error)}.") from error
        completion = self._call(_Completion, "chat/completions", body)
        with self._counting:
            self.usage += completion.as_usage()
        choices = completion.choices
        server = f"The server at {self._endpoint.url}"
        if len(choices) != body["n"]:
            raise GenerationError(f"{server} gave {len(choices)} answers instead of {body['n']}.")
        for choice in choices:
            if choice.finish_reason not in ("stop", "length"):
                reason = self._quote(choice.finish_reason)
                raise GenerationError(f"{server} gave up on the answer: {reason}.")
        answers = tuple(choice.as_answer() for choice in sorted(choices, key=lambda c: c.index))
        return answers * (request.samples // request.distinct_samples)

    def _call(self, shape: type[Body], path: str, body: dict[str, Any] | None = None) -> Body:
        content = self._endpoint.call(path, body)
        try:
            return shape.model_validate_json(content)
        except ValidationError:
            pass  # raising in here would chain an error that quotes the body, secrets and all
        raise GenerationError(
            f"The server at {self._endpoint.url} sent a malformed answer: "
            f"{self._quote(error_words(content) or 'an empty body')}."
        )

    def _connect(self) -> str:
        """The name by which to ask for the model, or for its adapter."""
        with self._warming:
            if self._served_name is None:
                try:
                    served = self._call(_ModelList, "models").data
                except GenerationError as error:
                    raise ModelError(str(error)) from None
                self._served_name = self._choose(served)
            return self._served_name

    def _choose(self, served: list[_ServedModel]) -> str:
        def refusal(problem: str) -> ModelError:
            names = self._quote(", ".join(card.id for card in served) or "nothing")
            return ModelError(f"The server at {self._endpoint.url} {problem}. It serves: {names}.")

        cards = {card.id: card for card in served}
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


def _compile_advice(error: GenerationError, schema: str | None) -> str:
    # vLLM answers a compilation that it abandoned with a bare 500.
    if schema is None or "failed (HTTP 500)" not in str(error):
        return ""
    return " If its log shows a grammar timing out, raise VLLM_REGEX_COMPILATION_TIMEOUT_S there."
