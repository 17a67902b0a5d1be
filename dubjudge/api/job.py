"""From a caller's arguments to a line that is checked, decoded and ready to judge."""

import os
from collections.abc import Sequence

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import AudioSource, load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.languages import resolve_language
from dubjudge.judges.base import Job, Line, Take
from dubjudge.judges.profiles import Profile, load_profile

TargetText = str | Sequence[str | None] | None

_DUB_ROLES = {1: ("dub",), 2: ("dub A", "dub B")}


def prepare_job(
    sources: Sequence[AudioSource],
    *,
    source_language: str | None,
    target_language: str | None,
    source_text: str | None,
    target_text: TargetText,
    profile: Profile | str | os.PathLike[str],
    synced: bool,
    line_id: str | None = None,
    dub_roles: Sequence[str] = (),
) -> Job:
    """Check the options, then decode the reference and its dubs. Loads no model."""
    rules = profile if isinstance(profile, Profile) else load_profile(profile)
    if not isinstance(synced, bool):
        raise InputError(f"synced must be True or False, not {synced!r}.")
    source_code = checked_language(source_language, "source_language")
    target_code = checked_language(target_language, "target_language")
    source_script = checked_text(source_text, "source_text")
    scripts = _target_scripts(target_text, dub_count=len(sources) - 1)
    reference, *dubs = load_clips(sources, dub_roles)
    line = Line(Take(reference, source_script), rules, source_code, target_code, synced, line_id)
    return Job(line, tuple(map(Take, dubs, scripts)))


def load_clips(sources: Sequence[AudioSource], dub_roles: Sequence[str] = ()) -> list[Clip]:
    """Decode a reference and its dubs. Errors call audio that has no path by its role."""
    roles = ("reference", *(dub_roles or _DUB_ROLES[len(sources) - 1]))
    return [
        load_clip(source, None if isinstance(source, str | os.PathLike) else role)
        for source, role in zip(sources, roles, strict=True)
    ]


def checked_language(value: object, option: str) -> str | None:
    text = checked_text(value, option)
    return None if text is None else resolve_language(text)


def _target_scripts(target_text: object, dub_count: int) -> list[str | None]:
    if not isinstance(target_text, list | tuple):
        return [checked_text(target_text, "target_text")] * dub_count
    if len(target_text) != dub_count:
        raise InputError(
            f"The target text must be one text, or one per dub: got {len(target_text)} for "
            f"{'1 dub' if dub_count == 1 else f'{dub_count} dubs'}."
        )
    return [checked_text(text, "target_text") for text in target_text]


def checked_text(value: object, option: str) -> str | None:
    """The text without its margins; None if it is blank, as an empty spreadsheet cell is."""
    if value is None:
        return None
    if not isinstance(value, str):
        raise InputError(f"{option} must be text, not {type(value).__name__}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"{option} is not valid Unicode; give it as UTF-8.") from None
    return value.strip() or None
