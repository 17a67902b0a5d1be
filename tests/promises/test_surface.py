"""Programs written against a release keep working, so no line ever leaves `surface.txt`."""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

import dubjudge
from dubjudge.api.doctor import Installation, ModelStatus
from dubjudge.api.judges import BUILDERS
from dubjudge.cli.main import build_program
from dubjudge.core.kinds import KINDS
from dubjudge.exports.registry import FORMATS
from dubjudge.judges.profiles import BUILTIN_NAMES, ProgrammeLimits
from dubjudge.judges.rubrics.rubric import builtin_names
from dubjudge.programme.delivery import SPECS

PINNED = Path(__file__).with_name("surface.txt")


def python_surface():
    for name in dubjudge.__all__:
        thing = getattr(dubjudge, name)
        yield f"dubjudge.{name}"
        if isinstance(thing, type) and issubclass(thing, BaseModel):
            yield from (f"dubjudge.{name}.{field}" for field in thing.model_fields)
        elif not (isinstance(thing, type) and issubclass(thing, Exception)):
            for place, each in enumerate(inspect.signature(thing).parameters.values(), 1):
                position = "" if each.kind is each.KEYWORD_ONLY else f"{place}: "
                yield f"dubjudge.{name}({position}{each.replace(annotation=each.empty)})"


def choices_of(parameter):
    annotation = parameter.type_descriptor.annotation
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def command_surface():
    program = build_program()
    for name, command in {"": program, **program.commands}.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            is_argument = each in arguments
            for word in [f"argument {arguments.index(each) + 1}"] if is_argument else each.opts:
                usage = " ".join(filter(None, ("dubjudge", name, word)))
                yield usage + " (required)" * each.required
                yield from (f"{usage} {choice}" for choice in choices_of(each))
    yield from (f"dubjudge {name}" for name in program.commands)
    yield from (f"--judge {name}" for name in BUILDERS)
    yield from (f"--rubric {name}" for name in builtin_names())
    yield from (f"--format {each}" for name, f in FORMATS.items() for each in (name, *f.aliases))


def value_surface():
    """Names that go into options, profiles and the environment, or come out in JSON."""
    yield from (f"--loudness {name}" for name in SPECS)
    yield from (f"--profile {name}" for name in BUILTIN_NAMES)
    yield from (f"kind {name}" for name in KINDS)
    yield from (f"profile programme.{each.name}" for each in fields(ProgrammeLimits))
    for prefix, record in (("", Installation), ("models.", ModelStatus)):
        yield from (f"dubjudge doctor --json {prefix}{each.name}" for each in fields(record))
    for source in Path(dubjudge.__file__).parent.rglob("*.py"):
        yield from re.findall(r'"(DUBJUDGE_[A-Z_]+)"', source.read_text(encoding="utf-8"))


def test_the_public_names_and_flags_are_the_pinned_ones():
    pinned = set(PINNED.read_text(encoding="utf-8").splitlines())
    present = {*python_surface(), *command_surface(), *value_surface()}

    assert not pinned - present, "these were promised, and have gone or changed"
    assert not present - pinned, f"add these to {PINNED.name}, if they are to stay for ever"
