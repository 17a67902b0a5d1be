"""The turns of a spoken dialogue, as a manifest or a caller gives them."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dubjudge.audio.decode import AudioSource
from dubjudge.core.errors import InputError
from dubjudge.formats.records import path_in

ROLES = ("system", "user", "assistant")


@dataclass(frozen=True)
class Turn:
    """Speech, text or both. With no role, turns alternate so that the assistant has the last."""

    audio: AudioSource | None = None
    text: str | None = None
    role: str | None = None


def parse_turns(value: object, name: str, folder: Path | None = None) -> tuple[Turn, ...]:
    """A list of turns, or one alone. Paths are relative to `folder`.

    A turn is a path, `{audio, text, role}`, or a chat message, `{role, content}`.
    """
    if isinstance(value, str) and folder is not None and value.lstrip()[:1] in ("[", "{"):
        try:
            value = json.loads(value)  # a table's cell
        except (ValueError, RecursionError):
            raise InputError(f"'{name}' is not valid JSON.") from None
    is_samples = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], int)
    items = value if isinstance(value, list | tuple) and not is_samples else [value]
    if not items:
        raise InputError(f"'{name}' has no turns.")
    return tuple(
        _turn(item, f"Turn {number} of '{name}'", folder) for number, item in enumerate(items, 1)
    )


def _turn(item: object, place: str, folder: Path | None) -> Turn:
    fields: Mapping[str, Any] = item if isinstance(item, Mapping) else {"audio": item}
    content = fields.get("content")
    parts = [{"text": content}] if isinstance(content, str) else content or []
    if not isinstance(parts, list | tuple) or not all(isinstance(p, Mapping) for p in parts):
        raise InputError(f"{place}: its content must be text or a list of objects.")
    clips = [each["audio"] for each in (fields, *parts) if each.get("audio") is not None]
    texts = [each["text"] for each in (fields, *parts) if each.get("text") is not None]
    if len(clips) > 1:
        raise InputError(f"{place} has {len(clips)} clips; a turn has at most one.")
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place}: its text must be a string.")
    role = fields.get("role")
    role = role.strip().lower() or None if isinstance(role, str) else role
    if role is not None and role not in ROLES:
        raise InputError(f"{place}: its role must be {', '.join(ROLES)}, or left out.")

    audio, text = next(iter(clips), None), "\n".join(texts).strip() or None
    if isinstance(audio, str) and not audio.strip():
        audio = None
    if audio is None and text is None:
        raise InputError(f"{place} has neither audio nor text.")
    if folder is not None and audio is not None:
        if not isinstance(audio, str | os.PathLike):
            raise InputError(f"{place}: its audio must be a path.")
        audio = path_in(os.fspath(audio), folder)
    return Turn(audio, text, role)
