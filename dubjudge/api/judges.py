"""Judges by name, or from the command line's options."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

from dubjudge.api.calls import current_caller
from dubjudge.core.errors import InputError
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import BUILTIN_NAMES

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


def measuring_judge(judge: Judge, escalate: float | None) -> Judge:
    """The judge that takes every line. Refuses a share that cannot be escalated to `judge`."""
    if escalate is None:
        return judge
    from dubjudge.judges.omni.judge import OmniJudge

    option = current_caller().option
    if isinstance(escalate, bool) or not isinstance(escalate, int | float) or not 0 < escalate <= 1:
        raise InputError(
            f"{option('escalate')} is a share of the lines, above 0 and up to 1, such as 0.2 for "
            f"a fifth; got {escalate!r}."
        )
    if not isinstance(judge, OmniJudge):
        raise InputError(
            f"{option('escalate')} sends lines to the omni judge; set {option('judge')} to omni."
        )
    return judge.acoustic_judge


def describe_usage(judge: Judge) -> str | None:
    """What the judge has asked of a server, if anything."""
    usage = getattr(judge, "usage", None)
    return f"The omni judge used {usage}." if usage and usage.requests else None


@cache
def _build_once(name: str, use_cache: bool) -> Judge:
    return BUILDERS[name](use_cache)


JUDGE_NAMES, PROFILE_NAMES = tuple(BUILDERS), BUILTIN_NAMES


def judge_with(
    name: str, omni_options: Mapping[str, Any], *, cache: bool, **measuring: Any
) -> AbstractContextManager[Judge]:
    """Loads no model. The options are the judges' keywords, and only those that were set."""
    if name == "omni":
        from dubjudge.judges.omni.judge import OmniJudge

        return OmniJudge(cache=cache, **omni_options, **measuring)
    judge = resolve_judge(name, use_cache=cache)
    for option in omni_options:
        flag = "--no-hints" if option == "hints" else f"--{option}"
        raise InputError(f"{flag} is an option of the omni judge; add --judge omni.")
    if measuring:
        from dubjudge.judges.acoustic.judge import AcousticJudge

        judge = AcousticJudge(cache=cache, **measuring)
    return nullcontext(judge)
