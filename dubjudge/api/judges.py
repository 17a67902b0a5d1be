"""Judges by name."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from dubjudge.core.errors import InputError
from dubjudge.judges.base import Judge

if TYPE_CHECKING:
    from dubjudge.judges.acoustic.judge import AcousticJudge


def _build_acoustic(use_cache: bool) -> Judge:
    from dubjudge.judges.acoustic.judge import AcousticJudge

    return AcousticJudge(cache=use_cache)


def _build_omni(use_cache: bool) -> Judge:
    from dubjudge.judges.omni.judge import OmniJudge

    return OmniJudge(cache=use_cache)


BUILDERS: dict[str, Callable[[bool], Judge]] = {"acoustic": _build_acoustic, "omni": _build_omni}


def resolve_judge(judge: str | Judge, *, use_cache: bool = True) -> Judge:
    """The judge itself, or this process's one judge of that name. Loads no model."""
    if isinstance(judge, str):
        if judge not in BUILDERS:
            raise InputError(f"Unknown judge {judge!r}. Use {' or '.join(BUILDERS)}.")
        return _build_once(judge, use_cache)
    if isinstance(judge, type):  # a judge's class has the methods too, and would pass below
        raise InputError(f"judge must be an object, not a class: write {judge.__name__}().")
    if not isinstance(judge, Judge):
        raise InputError(f"judge must be a name or a judge object, not {type(judge).__name__}.")
    return judge


def acoustic_judge_of(judge: Judge) -> "AcousticJudge":
    """The acoustic judge that shares this one's measurements, or else this process's own."""
    from dubjudge.judges.acoustic.judge import AcousticJudge

    if isinstance(judge, AcousticJudge):
        return judge
    from dubjudge.judges.omni.judge import OmniJudge

    if isinstance(judge, OmniJudge):
        return judge.acoustic_judge
    return acoustic_judge_of(resolve_judge("acoustic"))


@cache
def _build_once(name: str, use_cache: bool) -> Judge:
    return BUILDERS[name](use_cache)
