"""A judge from the command line's options, and the names that those options take."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dubjudge.api.judges import BUILDERS, resolve_judge
from dubjudge.core.errors import InputError
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import BUILTIN_NAMES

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
