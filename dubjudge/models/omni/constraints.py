"""The ways to hold a server's answer to a schema, and how to get the bare JSON back out."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from dubjudge.models.omni.engine import Answer, Token

_NAME = "answer"
# Gemini's and OpenAI's lists of the keywords that they take each lack some of these.
_RARE_KEYWORDS = {
    "pattern": "Matches {}.",
    "minLength": "At least {} characters.",
    "maxLength": "At most {} characters.",
}
# For a fence, a wrapping object or a call's own tokens.
_FRAMING_TOKENS = 32
_THOUGHTS = re.compile(r"\s*<(think|thought)>(.*?</\1>|.*)", re.DOTALL)
_WRAPPED = re.compile(rf'\{{\s*"{_NAME}"\s*:\s*(.*?)\s*\}}', re.DOTALL)
_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)
Schema = dict[str, Any]


@dataclass(frozen=True)
class Constraint:
    name: str
    by: Literal["schema", "tool", "json", "prompt"]
    is_simplified: bool = True  # an object at the root, and only keywords that all servers take
    is_strict: bool = False

    @property
    def framing_tokens(self) -> int:
        return _FRAMING_TOKENS if self.is_simplified else 0

    def fields(self, schema: Schema) -> dict[str, Any]:
        """What it adds to a request's body."""
        named = {"name": _NAME} | ({"strict": True} if self.is_strict else {})
        if self.by == "schema":
            grammar = named | {"schema": self._sent(schema)}
            return {"response_format": {"type": "json_schema", "json_schema": grammar}}
        if self.by == "tool":
            tool = named | {"description": "Give your answer.", "parameters": self._sent(schema)}
            return {
                "tools": [{"type": "function", "function": tool}],
                "tool_choice": {"type": "function", "function": {"name": _NAME}},
            }
        return {"response_format": {"type": "json_object"}} if self.by == "json" else {}

    def instruction(self, schema: Schema) -> str:
        """What it adds to the system message."""
        if self.by in ("schema", "tool"):
            return ""
        shown = json.dumps(self._sent(schema), separators=(",", ":"), ensure_ascii=False)
        return f"\n\nAnswer with nothing but JSON that fits this schema, keys in order: {shown}"

    def _sent(self, schema: Schema) -> Schema:
        if not self.is_simplified:
            return schema
        if schema.get("type") != "object":
            closed = {"required": [_NAME], "additionalProperties": False}
            schema = {"type": "object", "properties": {_NAME: schema}, **closed}
        return _simplified(schema)


# Strongest first.
CONSTRAINTS = (
    Constraint("a schema", "schema", is_simplified=False, is_strict=True),
    Constraint("a simplified schema", "schema", is_strict=True),
    Constraint("a strict tool call", "tool", is_strict=True),
    Constraint("a forced tool call", "tool"),
    Constraint("JSON mode", "json"),
    Constraint("the prompt alone", "prompt"),
)


def _simplified(node: Schema) -> Schema:
    kept = {key: value for key, value in node.items() if key not in _RARE_KEYWORDS}
    if told := [words.format(node[key]) for key, words in _RARE_KEYWORDS.items() if key in node]:
        kept["description"] = " ".join(told)
    if "const" in kept:
        kept["enum"] = [kept.pop("const")]
    if "enum" in kept and "type" not in kept:
        types = {bool: "boolean", int: "integer", str: "string"}
        kept["type"] = types.get(type(kept["enum"][0]), "number")
    if kept.get("type") == "boolean" and len(kept.get("enum", ())) == 2:
        del kept["enum"]  # Gemini lists only strings and numbers
    if "properties" in kept:
        kept["properties"] = {name: _simplified(each) for name, each in kept["properties"].items()}
    if "anyOf" in kept:
        kept["anyOf"] = [_simplified(each) for each in kept["anyOf"]]
    if "items" in kept:
        kept["items"] = _simplified(kept["items"])
    return kept


def has_thoughts(text: str) -> bool:
    return _THOUGHTS.match(text) is not None


def bare_answer(answer: Answer, schema: Schema | None) -> Answer:
    """Without the thoughts, fence or wrapping around it. The caller still validates it."""
    thoughts = _THOUGHTS.match(answer.text)
    text = answer.text[thoughts.end() :] if thoughts else answer.text
    if schema is None and not thoughts:
        return answer
    if schema is not None and (answer.is_complete or _is_json(text)):
        text = text.strip()
        if not _is_json(text) and (fenced := _FENCED.search(text)):
            text = fenced[1]
        if schema.get("type") != "object" and (wrapped := _WRAPPED.fullmatch(text)):
            text = wrapped[1]
        # Odds are matched to questions by position, so in another order they would be misread.
        if _is_json(text) and not _is_in_order(json.loads(text), schema):
            return replace(answer, text=text, tokens=())
    return replace(answer, text=text, tokens=_from_start_of(text, answer.tokens))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _is_in_order(value: object, node: Schema) -> bool:
    if "anyOf" in node:
        return any(_is_in_order(value, each) for each in node["anyOf"])
    if not isinstance(value, dict):
        return True
    known = node.get("properties", {})
    names = [name for name in value if name in known]
    return names == [name for name in known if name in value] and all(
        _is_in_order(value[name], known[name]) for name in names
    )


def _from_start_of(text: str, tokens: Sequence[Token]) -> tuple[Token, ...]:
    """A bare choice is read from the first token, so whatever came before the text must go."""
    written = "".join(token.text for token in tokens)
    thoughts = _THOUGHTS.match(written)
    # Only the opening is sought: tokens that split a character do not spell it.
    skip = written.find(text[:1], thoughts.end() if thoughts else 0)
    if skip <= 0:
        return tuple(tokens)
    for index, token in enumerate(tokens):
        if skip < len(token.text):
            lead_in, odds = token.text[:skip], token.log_probabilities.items()
            likeliest = ((other[skip:], p) for other, p in odds if other.startswith(lead_in))
            return (Token.of(token.text[skip:], likeliest), *tokens[index + 1 :])
        skip -= len(token.text)
    return ()
