"""Requests and answers as OpenAI's chat completions API spells them."""

import base64
import io
import json
from typing import Any

import numpy as np
from pydantic import BaseModel

from dubjudge.models.omni._common import distinct_samples, plain_text
from dubjudge.models.omni.engine import (
    RATE_HZ,
    TOP_LOG_PROBABILITIES,
    Answer,
    Audio,
    Request,
    Token,
)

# JSON has no minus infinity, so this stands for a token that the grammar forbids.
_FORBIDDEN = -9999.0


class ServedModel(BaseModel):
    id: str
    root: str | None = None  # where vLLM loaded it from
    parent: str | None = None  # for an adapter, its base model


class ModelList(BaseModel):
    data: list[ServedModel]


class _Alternative(BaseModel):
    token: str
    logprob: float | None = None


class _Step(BaseModel):
    token: str
    top_logprobs: list[_Alternative] | None = None

    def as_token(self) -> Token:
        by_text: dict[str, float] = {}
        for other in self.top_logprobs or ():
            if other.logprob is not None and other.logprob > _FORBIDDEN:
                so_far = by_text.get(other.token, -np.inf)  # two tokens can share one text
                by_text[other.token] = float(np.logaddexp(so_far, other.logprob))
        return Token(self.token, by_text)


class _Steps(BaseModel):
    content: list[_Step] | None = None


class _Message(BaseModel):
    content: str | None


class Choice(BaseModel):
    index: int = 0
    message: _Message
    finish_reason: str
    logprobs: _Steps | None = None

    def as_answer(self) -> Answer:
        steps = (self.logprobs and self.logprobs.content) or ()
        tokens = tuple(step.as_token() for step in steps)
        return Answer(self.message.content or "", self.finish_reason == "stop", tokens)


class Completion(BaseModel):
    choices: list[Choice]


def chat_body(request: Request, model: str) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": [
            {"role": "system", "content": plain_text(request.system)},
            {"role": "user", "content": [_part(part) for part in request.parts]},
        ],
        "max_tokens": request.max_tokens,
        "n": distinct_samples(request),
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


def _part(part: str | Audio) -> dict[str, Any]:
    import soundfile

    if isinstance(part, str):
        return {"type": "text", "text": plain_text(part)}
    # Resampling can overshoot full scale, and clipping it would add a fault for the model to hear.
    samples = part.samples_16k / max(1.0, float(np.abs(part.samples_16k).max()))
    wav = io.BytesIO()
    soundfile.write(wav, samples, RATE_HZ, format="WAV", subtype="PCM_16")
    data = base64.b64encode(wav.getvalue()).decode()
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
