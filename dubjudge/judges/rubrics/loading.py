"""Rubrics by name or from a file. Each file in prompts/rubrics/ is a built-in one."""

import hashlib
import os
import re
import tomllib
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.judges.omni.prompt import prompts_folder
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.templates import check_template

MAX_RUBRIC_BYTES = 100_000
# A file that extends a rubric adds to these tables, and replaces any other key.
_MERGED = ("gates", "dimensions")


def builtin_names() -> list[str]:
    return sorted(path.stem for path in (prompts_folder() / "rubrics").glob("*.toml"))


def load_rubric(name_or_path: str | os.PathLike[str]) -> Rubric:
    """Raises `InputError`, which names the file and the key at fault."""
    if not isinstance(name_or_path, str | os.PathLike):
        given = type(name_or_path).__name__
        raise InputError(f"rubric must be a name or the path of a TOML file, not {given}.")
    if isinstance(name_or_path, str) and name_or_path in builtin_names():
        return _builtin(name_or_path)
    path = Path(name_or_path)
    if not os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it answers for any text)
        close = get_close_matches(str(path).lower(), builtin_names(), n=1)
        known = f"Use {', '.join(builtin_names())} or the path of a TOML file."
        hint = f"Did you mean {close[0]}?" if close else known
        raise InputError(f"No rubric '{printable(path)}'. {hint}")
    return _load(path, is_builtin=False)


def rubric_version(rubric: Rubric, *further: str) -> str:
    """The name, with a digest that changes when the rubric, or any of `further`, does."""
    declared = rubric.model_dump_json(exclude={"examples": {"__all__": {"audio"}}})
    digest = hashlib.sha256("".join((declared, *further)).encode())
    return f"{rubric.name}@{digest.hexdigest()[:8]}"


@cache
def _builtin(name: str) -> Rubric:
    return _load(prompts_folder() / "rubrics" / f"{name}.toml", is_builtin=True)


def _load(path: Path, *, is_builtin: bool) -> Rubric:
    with open_input(path) as file:
        content = file.read(MAX_RUBRIC_BYTES + 1)
    try:
        own = _parse(content)
        name = re.sub(r"[^\w.-]+", "-", path.stem, flags=re.ASCII).strip("-._")[:64] or "rubric"
        rubric = Rubric.model_validate(_extended({"name": name, **own}))
        if not is_builtin and not _fits_its_acoustic_model(rubric):
            if "acoustic" in own:
                raise ValueError(
                    "acoustic must name a built-in rubric that has an acoustic model, with the "
                    "same scale, dimensions and gates; remove it"
                )
            rubric = rubric.model_copy(update={"acoustic": None})
        check_template(rubric.prompt, "prompt", rubric.inputs, clips=1)
        if rubric.tuned:
            check_template(rubric.tuned.prompt, "tuned.prompt", rubric.inputs, clips=2)
    except ValueError as error:
        cause = _first_flaw(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{printable(path)}: {printable(cause)}.") from None
    beside = [e.model_copy(update={"audio": str(path.parent / e.audio)}) for e in rubric.examples]
    return rubric.model_copy(update={"examples": tuple(beside)})


def _parse(content: bytes) -> dict[str, Any]:
    # A clip lands here when the rubric's name is left out of a command.
    names = ", ".join(builtin_names())
    if len(content) > MAX_RUBRIC_BYTES:
        raise ValueError(f"a rubric is {names}, or at most {MAX_RUBRIC_BYTES // 1000} kB of TOML")
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"a rubric is {names}, or a TOML file in UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from None
    if re.search(rb"\\(u0000|U00000000|x00)", content):  # it would stand for a clip in a prompt
        raise ValueError("a rubric cannot hold the null character")
    return table


def _extended(own: dict[str, Any]) -> dict[str, Any]:
    if (name := own.pop("extends", None)) is None:
        return own
    if name not in builtin_names():
        raise ValueError(f"extends must be one of {', '.join(builtin_names())}")
    base = _builtin(name).model_dump()
    tables = (key for key in _MERGED if isinstance(own.get(key), dict))
    return base | own | {key: base[key] | own[key] for key in tables}


def _fits_its_acoustic_model(rubric: Rubric) -> bool:
    if rubric.acoustic is None:
        return True
    if rubric.acoustic not in builtin_names():
        return False
    model = _builtin(rubric.acoustic)
    keys = ("acoustic", "scale", "dimensions", "gates")
    return all(getattr(model, key) == getattr(rubric, key) for key in keys)


def _first_flaw(error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the misspelling is the more useful to name.
    flaw = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    keys = (key + 1 if isinstance(key, int) else key for key in flaw["loc"] if key != "[key]")
    place = ".".join(map(str, keys))
    match flaw["type"]:
        case "extra_forbidden":
            return f"unknown key '{place}'"
        case "missing":
            return f"'{place}' is missing"
        case "string_pattern_mismatch":
            is_blank = not str(flaw["input"]).strip()
            rule = "a name is lower-case letters, digits and underscores"
            return f"{place}: {'it is blank' if is_blank else rule}"
    message = flaw["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
