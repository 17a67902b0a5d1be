"""Mocks of the hosted endpoints, for a `FaultServer` that sees everything. Neither was tried live.

Each rule has its source beside it. "Docs" are the maker's own. "Reported" is an error that a user
quoted, where the docs are silent. The wording of an error is ours unless it is reported.
"""

import json

from tests.omni.fault_server import Reply, error

KEY = "s3cret-key"
PROMPT_TOKENS, ANSWER_TOKENS, THOUGHT_TOKENS = 300, 40, 2000


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for each in inner + ([schema["items"]] if "items" in schema else []):
        yield from nodes(each)


def clips_of(body):
    contents = [m["content"] for m in body["messages"] if isinstance(m["content"], list)]
    return [part["input_audio"] for parts in contents for part in parts if "input_audio" in part]


def schema_in(body):
    if "tools" in body:
        return body["tools"][0]["function"]["parameters"]
    return body.get("response_format", {}).get("json_schema", {}).get("schema")


def written(call, answer):
    """What a model that obeys the request's schema writes."""
    if not call.is_warm_up:
        return answer(call)
    return '{"bird": "heron"}' if schema_in(call.body) else "Yes."


def listing(*names):
    return Reply({"object": "list", "data": [{"id": name, "object": "model"} for name in names]})


def openai_refusal(body):
    # Docs, developers.openai.com/api/docs/models/gpt-audio-1.5: function calling is supported, and
    # structured outputs are not. Strict tools and JSON mode are taken to go with them.
    tool = body.get("tools", [{}])[0].get("function", {})
    if "response_format" in body or tool.get("strict"):
        return "'response_format' of type 'json_schema' is not supported with this model."
    # Docs, the same page: 16,384 output tokens at most.
    if body["max_tokens"] > 16_384:
        return "max_tokens is too large."
    # Reported by many, and found by searching GitHub for these words.
    if not clips_of(body):
        return "This model requires that either input content or output modality contain audio."
    # Docs, openai-python's types/chat/completion_create_params.py: these three ranges.
    if "top_logprobs" in body and not (body.get("logprobs") and 0 <= body["top_logprobs"] <= 20):
        return "top_logprobs is from 0 to 20, and needs logprobs."
    if not 0 <= body.get("temperature", 1) <= 2:
        return "temperature is from 0 to 2."
    if tool and not (len(tool["name"]) <= 64 and tool["name"].replace("-", "_").isidentifier()):
        return "Invalid function name."
    # Docs, developers.openai.com/api/docs/guides/structured-outputs: the root must be an object.
    if tool and tool["parameters"].get("type") != "object":
        return "The schema must be of type object."
    # Reported, and found by searching GitHub for these words: a cut call is an error.
    if tool and body["max_tokens"] < ANSWER_TOKENS:
        return "Could not finish the tool call because max_tokens was reached."
    return None


def openai(answer):
    def respond(call):
        if call.headers.get("Authorization") != f"Bearer {KEY}":
            return error(401, f"Incorrect API key provided: {call.headers.get('Authorization')}.")
        if call.body is None:
            return listing("gpt-audio-1.5", "gpt-4.1")
        if words := openai_refusal(call.body):
            return error(400, words)
        text, n = written(call, answer), call.body.get("n", 1)
        message = {"content": text}
        if "tools" in call.body:
            message = {"content": None, "tool_calls": [{"function": {"arguments": text}}]}
        choices = [{"index": i, "message": message, "finish_reason": "stop"} for i in range(n)]
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": n * ANSWER_TOKENS}
        return Reply({"choices": choices, "usage": usage})

    return respond


# Docs, the Gemini API's reference on GenerationConfig.responseJsonSchema, as its SDKs repeat it.
# It does not say whether other keywords are refused or ignored, so this takes the worse.
GEMINI_KEYWORDS = {"$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description"}
GEMINI_KEYWORDS |= {"enum", "items", "prefixItems", "minItems", "maxItems", "minimum", "maximum"}
GEMINI_KEYWORDS |= {"anyOf", "oneOf", "properties", "additionalProperties", "required"}


def gemini_refusal(body):
    for node in nodes(schema_in(body) or {}):
        if unknown := node.keys() - GEMINI_KEYWORDS:
            return f'Unknown name "{min(unknown)}": Cannot find field.'
        # Docs, the same list: enum is for strings and numbers.
        if any(isinstance(value, bool) for value in node.get("enum", ())):
            return "enum is for strings and numbers."
    # Docs, ai.google.dev/gemini-api/docs/audio: 20 MB in a request, and these formats.
    if sum(len(clip["data"]) for clip in clips_of(body)) > 20_000_000:
        return "The request is larger than 20 MB."
    if {clip["format"] for clip in clips_of(body)} - {"wav", "mp3", "aiff", "aac", "ogg", "flac"}:
        return "Unsupported audio format."
    # Reported, github.com/Vali-98/ChatterUI/issues/227.
    if "seed" in body:
        return 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
    # Reported of the native API, github.com/mscraftsman/generative-ai/issues/135.
    if body.get("logprobs"):
        return f"Logprobs is not enabled for models/{body['model']}"
    # Reported of the native API, github.com/googleapis/python-genai/issues/1723.
    if body.get("n", 1) > 1:
        return "Multiple candidates is not enabled for this model"
    return None


def gemini(answer):
    def refused(words):
        # Reported, github.com/Vali-98/ChatterUI/issues/227: the error is inside a list.
        return Reply([{"error": {"code": 400, "message": words}}], 400)

    def respond(call):
        # Docs, ai.google.dev/gemini-api/docs/openai: the path, and the key as a bearer token.
        if not call.path.startswith("/v1beta/openai/"):
            return Reply(status=404)
        if call.headers.get("Authorization") != f"Bearer {KEY}":
            return refused("API key not valid.")
        if call.body is None:
            # Reported, github.com/EKKOLearnAI/hermes-studio/pull/1510: the prefix.
            return listing("models/gemini-3.5-flash", "models/gemini-2.5-pro")
        if words := gemini_refusal(call.body):
            return refused(words)
        # Docs, the same page: some models' reasoning cannot be turned off. That it counts against
        # the limit, and shows only in the total, is assumed as the worse case.
        thoughts = 0 if call.is_warm_up else min(THOUGHT_TOKENS, call.body["max_tokens"])
        choice, used = {"finish_reason": "length"}, 0
        if thoughts < call.body["max_tokens"]:
            choice = {"message": {"content": written(call, answer)}, "finish_reason": "stop"}
            used = ANSWER_TOKENS
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": used}
        usage["total_tokens"] = PROMPT_TOKENS + used + thoughts
        return Reply({"choices": [choice], "usage": usage})

    return respond


def choosing(value):
    """A bare choice, wrapped if the request's schema wraps it."""
    return lambda call: json.dumps(
        {"answer": value} if "properties" in schema_in(call.body) else value
    )
