"""Learn what a server supports by asking it about a tone. No server is known by its name."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dubjudge.models.omni.chat import OPTIONS, Completion, Support
from dubjudge.models.omni.constraints import CONSTRAINTS, Constraint, bare_answer
from dubjudge.models.omni.endpoint import RefusalError
from dubjudge.models.omni.engine import RATE_HZ, Audio, Request

Send = Callable[[Request, Support], Completion]

PROBE_SYSTEM = "This is a test of the connection."
# The prompt asks for something else, so this comes back only if the schema is in force.
_EXPECTED = {"bird": "heron"}
_SCHEMA = {
    "type": "object",
    "properties": {"bird": {"type": "string", "enum": ["heron"]}},
    "required": ["bird"],
    "additionalProperties": False,
}
# OpenAI's audio models refuse a request that has no audio.
_TONE = Audio((0.1 * np.sin(2 * np.pi * 440 * np.arange(RATE_HZ) / RATE_HZ)).astype(np.float32))
_PROBE = Request(PROBE_SYSTEM, (_TONE, "Say yes."), json.dumps(_SCHEMA), 32, 2, temperature=0.7)
_BARE = Support(options=frozenset())
_BARE_FORMS = (
    _BARE,
    replace(_BARE, limit_field="max_completion_tokens"),
    replace(_BARE, has_system_role=False),
)


def learn_support(send: Send) -> Support:
    """One request if the server takes everything, else about ten. Raises if it takes none."""
    support = Support()
    completion = _reply(send, _PROBE, support)
    if completion is None or not _is_held(completion, support.constraint):
        support = _bare_form(send)
        for constraint in CONSTRAINTS:
            support = replace(support, constraint=constraint)
            completion = _reply(send, _PROBE, support)
            if completion is not None and _is_held(completion, constraint):
                break
        # Each is tried beside those before it, since some are refused only together.
        for option in OPTIONS:
            wider = replace(support, options=support.options | {option})
            if (reply := _reply(send, _PROBE, wider)) is not None:
                support, completion = wider, reply
    choices = completion.choices if completion else []
    return replace(
        support,
        options=support.options - ({"n"} if len(choices) < _PROBE.samples else set()),
        gives_log_probabilities=any(choice.steps for choice in choices),
    )


def constraint_for(schema: str, support: Support, send: Send) -> Constraint:
    """The strongest under which the server takes this schema. It also compiles the grammar."""
    request = replace(_PROBE, schema=schema, max_tokens=1, samples=1)
    *stronger, weakest = CONSTRAINTS[CONSTRAINTS.index(support.constraint) :]
    for constraint in stronger:
        if _reply(send, request, replace(support, constraint=constraint)) is not None:
            return constraint
    return weakest


def _bare_form(send: Send) -> Support:
    refusals = []
    for support in _BARE_FORMS:
        try:
            send(replace(_PROBE, schema=None), support)
        except RefusalError as refusal:
            refusals.append(refusal)
        else:
            return support
    raise RefusalError(
        f"{refusals[0]} That was a plain request with a clip: does the model take audio?"
    )


def _reply(send: Send, request: Request, support: Support) -> Completion | None:
    """None if it is refused. Any other failure says nothing of support, and is raised."""
    try:
        return send(request, support)
    except RefusalError:
        return None


def _is_held(completion: Completion, constraint: Constraint) -> bool:
    """Some servers accept a schema or a tool, and then ignore it."""
    if constraint.by == "prompt":
        return True
    for choice in completion.choices:
        answer = bare_answer(choice.as_answer(), _SCHEMA)
        try:
            if json.loads(answer.text) != _EXPECTED and constraint.by != "json":
                return False
        except (ValueError, RecursionError):
            # A grammar may let a model fill its limit with white space.
            if answer.is_complete or answer.text.lstrip()[:1] not in ("", "{", "`"):
                return False
    return bool(completion.choices)
