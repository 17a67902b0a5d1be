"""Requests and answers as OpenAI's chat completions API spells them, within what a server takes."""

import base64
import io
import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from dubjudge.audio.interrupts import uninterrupted
from dubjudge.models.omni.constraints import CONSTRAINTS, Constraint, Schema, has_thoughts
from dubjudge.models.omni.engine import (
    RATE_HZ,
    TOP_LOG_PROBABILITIES,
    Answer,
    Audio,
    GenerationError,
    Request,
    Token,
    Usage,
    one_line,
)

# Fields that a server may refuse, and that the judge can do without.
OPTIONS = ("temperature", "top_p", "seed", "logprobs", "n")
# A model's reasoning counts against its limit, and would use up that of a one-word answer.
REASONING_TOKENS = 8192
# JSON has no minus infinity, so this stands for a token that the grammar forbids.
_FORBIDDEN = -9999.0


@dataclass(frozen=True)
class Support:
    """What a server takes. The defaults are everything, as with vLLM."""

    constraint: Constraint = CONSTRAINTS[0]
    options: frozenset[str] = frozenset(OPTIONS)
    limit_field: str = "max_tokens"
    has_system_role: bool = True
    gives_log_probabilities: bool = True

    def __str__(self) -> str:
        has = {
            "log-probabilities": self.gives_log_probabilities,
            "several samples in a request": "n" in self.options,
            "a seed": "seed" in self.options,
            "a temperature": "temperature" in self.options,
        }
        lacks = ", ".join(name for name, is_there in has.items() if not is_there)
        return f"holds answers by {self.constraint.name}" + (lacks and f", and lacks {lacks}")


def schema_of(request: Request) -> Schema | None:
    try:
        return None if request.schema is None else json.loads(request.schema)
    except json.JSONDecodeError as error:
        raise GenerationError(f"The schema is not JSON: {one_line(error)}.") from error


def chat_body(request: Request, model: str, support: Support) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model, support.limit_field: request.max_tokens}
    if (schema := schema_of(request)) is not None:
        body |= support.constraint.fields(schema)
        body[support.limit_field] += support.constraint.framing_tokens
        request = replace(request, system=request.system + support.constraint.instruction(schema))
    system, user = body["messages"] = request.messages(_audio_part)
    if not support.has_system_role:
        user["content"].insert(0, {"type": "text", "text": f"{system['content']}\n\n"})
        body["messages"] = [user]
    options: dict[str, dict[str, Any]] = {
        "temperature": {"temperature": request.temperature},
        "top_p": {"top_p": 1.0},  # or the checkpoint's own default would apply
        "seed": {"seed": request.seed},
        "logprobs": {"logprobs": True, "top_logprobs": TOP_LOG_PROBABILITIES},
        "n": {"n": request.distinct_samples},
    }
    for name in sorted(support.options):
        body |= options[name]
    return body


def _audio_part(part: Audio) -> dict[str, Any]:
    import soundfile

    # Resampling can overshoot full scale, and clipping it would add a fault for the model to hear.
    samples = part.samples_16k / max(1.0, float(np.abs(part.samples_16k).max()))
    wav = io.BytesIO()
    with uninterrupted():
        soundfile.write(wav, samples, RATE_HZ, format="WAV", subtype="PCM_16")
    data = base64.b64encode(wav.getvalue()).decode()
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}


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


class _Function(BaseModel):
    arguments: str | dict[str, Any] = ""


class _ToolCall(BaseModel):
    function: _Function


class _Message(BaseModel):
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    refusal: str | None = None
    reasoning: object = None
    reasoning_content: object = None


class Choice(BaseModel):
    index: int = 0
    message: _Message = _Message()  # left out by some when reasoning took every token
    finish_reason: str
    logprobs: _Steps | None = None

    @property
    def steps(self) -> list[_Step]:
        return (self.logprobs and self.logprobs.content) or []

    @property
    def why_abandoned(self) -> str | None:
        has_ended = self.finish_reason in ("stop", "tool_calls", "length")
        return self.message.refusal or (None if has_ended else self.finish_reason or "no reason")

    def as_answer(self) -> Answer:
        text = self.message.content or ""
        if self.message.tool_calls:
            arguments = self.message.tool_calls[0].function.arguments
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        tokens = tuple(step.as_token() for step in self.steps)
        return Answer(text, self.finish_reason != "length", tokens)


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Count(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None

    @property
    def hidden_tokens(self) -> int:
        """Reasoning that is billed, but that shows only in the total."""
        shown = (self.prompt_tokens or 0) + (self.completion_tokens or 0)
        return max(0, (self.total_tokens or 0) - shown) if self.prompt_tokens else 0


class Completion(BaseModel):
    choices: list[Choice]
    usage: _Count | None = None

    @property
    def was_cut_by_reasoning(self) -> bool:
        count = self.usage or _Count()
        details = count.completion_tokens_details or _Details()
        return any(
            count.hidden_tokens
            or details.reasoning_tokens
            or choice.message.reasoning
            or choice.message.reasoning_content
            or has_thoughts(choice.message.content or "")
            for choice in self.choices
            if choice.finish_reason == "length"
        )

    def as_usage(self) -> Usage:
        if self.usage is None or not self.usage.prompt_tokens:
            return Usage(requests=1, uncounted_requests=1)
        reported = (self.usage.completion_tokens or 0) + self.usage.hidden_tokens
        # llama.cpp counts only the first of several samples.
        seen = sum(len(choice.steps) for choice in self.choices)
        return Usage(self.usage.prompt_tokens, max(reported, seen), requests=1)
