"""The arguments and options that several commands share, those that set up a judge among them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from dubjudge.api.calls import reads_text
from dubjudge.api.judges import JUDGE_NAMES, PROFILE_NAMES, describe_usage, judge_with
from dubjudge.cli.output import Exit, warn
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge

NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor store cached evidence.")]
# The arguments of `open_judge` that are not at their defaults.
JudgeOptions = Mapping[str, Any]


def text_option(flag: str, metavar: str, description: str) -> object:
    return Option(flag, metavar=metavar, help=description)


Reference = Annotated[Path, Argument(metavar="REFERENCE", help="The original line.")]
SourceLanguage = Annotated[
    str | None,
    text_option("--source-language", "L", "The reference's language: en, en-GB, English."),
]
TargetLanguage = Annotated[
    str | None, text_option("--target-language", "L", "The language that a dub should be in.")
]
SourceText = Annotated[str | None, text_option("--source-text", "T", "What the reference says.")]
TargetTexts = Annotated[
    list[str] | None,
    text_option("--target-text", "T", "What a dub should say. Give it once, or once per dub."),
]
ProfileName = Annotated[
    str,
    text_option(
        "--profile", "P", f"How severe faults are: {', '.join(PROFILE_NAMES)} or a TOML file."
    ),
]
Synced = Annotated[
    bool, Option("--synced", help="The clips share one clock, so an early or late start counts.")
]
Gate = Literal["review", "fail"] | None
FailOn = Annotated[
    Gate,
    Option("--fail-on", help="Exit with 1 if a dub (of two, the winner) has this status or worse."),
]
Quality = Annotated[
    Literal["fast", "standard", "best"],
    Option("--quality", help="Which size of Whisper hears the words."),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    Option("--device", help="Where Whisper runs. auto takes a GPU if there is one."),
]
Verbose = Annotated[
    bool, Option("--verbose", help="Also print the minor findings and the signature.")
]
Encoding = Annotated[
    str | None,
    text_option("--encoding", "NAME", "Of text files that are not Unicode: cp1250, gbk..."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON alone.")]


EngineName = Annotated[
    str | None, text_option("--engine", "E", "Omni: vllm, server or transformers.")
]
ModelName = Annotated[
    str | None, text_option("--model", "M", "Omni: a hub name, a folder or a served name.")
]
Url = Annotated[str | None, text_option("--url", "URL", "Omni: an OpenAI-compatible server.")]
Adapter = Annotated[
    str | None, text_option("--adapter", "LORA", "Omni: a LoRA's folder or served name.")
]
Votes = Annotated[
    int | None, text_option("--votes", "N", "Omni: answers to sample per order; 1 by default.")
]
NoHints = Annotated[
    bool, Option("--no-hints", help="Omni: keep the measurements out of the prompt.")
]


@contextmanager
def open_judge(
    judge: Annotated[
        str, text_option("--judge", "NAME", f"Who judges: {', '.join(JUDGE_NAMES)}.")
    ] = "acoustic",
    engine: EngineName = None,
    model: ModelName = None,
    url: Url = None,
    adapter: Adapter = None,
    votes: Votes = None,
    no_hints: NoHints = False,
    calibration: Annotated[
        str | None,
        text_option("--calibration", "FILE", "Weights and cut points from `dubjudge calibrate`."),
    ] = None,
    quality: Quality = "standard",
    device: Device = "auto",
    no_cache: NoCache = False,
) -> Iterator["Judge"]:
    """Each parameter here is an option of every command that `takes_judge`. Loads no model."""
    omni = {"engine": engine, "model": model, "url": url, "adapter": adapter, "votes": votes}
    omni |= {"hints": False} if no_hints else {}
    given = {name: value for name, value in omni.items() if value is not None}
    measuring = {"calibration": calibration, "quality": quality, "device": device}
    is_default = (calibration, quality, device) == (None, "standard", "auto")
    with judge_with(judge, given, cache=not no_cache, **{} if is_default else measuring) as opened:
        try:
            yield opened
        except KeyboardInterrupt:
            _say_usage(opened)
            raise
        _say_usage(opened)


def _say_usage(judge: "Judge") -> None:
    if usage := describe_usage(judge):
        warn(usage)


def takes_judge(command: Callable[..., Exit], without: str = "") -> Callable[..., Exit]:
    """Put the judge options in place of a command's keyword-only `judge`, and pass it the judge.

    A command that has `judge_options` is also passed those that were set. `without` names an
    option that it does not take.
    """
    options = dict(inspect.signature(open_judge).parameters)
    options.pop(without, None)
    declared = dict(inspect.signature(command).parameters)
    wants_options = declared.pop("judge_options", None) is not None
    parameters: list[inspect.Parameter] = []
    for own in declared.values():
        in_its_place = options.values() if own.name == "judge" else [own]
        parameters += [each.replace(kind=own.kind) for each in in_its_place]

    @wraps(command)
    def run(**arguments: Any) -> Exit:
        given = {name: arguments.pop(name) for name in options}
        _spare_calibration(given.get("calibration"), arguments.get("out"))
        if wants_options:
            arguments["judge_options"] = {k: v for k, v in given.items() if v != options[k].default}
        with open_judge(**given) as judge:
            return command(judge=judge, **arguments)

    return _with_parameters(run, parameters)


def takes_encoding(command: Callable[..., Exit]) -> Callable[..., Exit]:
    """Add --encoding, which holds for every text file that the command reads."""

    @reads_text
    @wraps(command)
    def run(*, encoding: str | None, **arguments: Any) -> Exit:
        return command(**arguments)

    option = inspect.Parameter(
        "encoding", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Encoding
    )
    return _with_parameters(run, [*inspect.signature(command).parameters.values(), option])


def _with_parameters(
    command: Callable[..., Exit], parameters: list[inspect.Parameter]
) -> Callable[..., Exit]:
    # typer reads a command's options from these two.
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _spare_calibration(calibration: str | None, out: Path | None) -> None:
    with suppress(OSError):  # one of them does not exist
        if calibration and out and Path(calibration).samefile(out):
            raise InputError(f"--out {printable(out)} is the --calibration file; choose another.")


def refuse_options(given: JudgeOptions, *names: str, because: str) -> None:
    """For options that would otherwise be taken and do nothing."""
    for name in names:
        if name in given:
            raise InputError(f"{because}, so --{name} would do nothing; drop it.")


def refuse_calibration_of_rubric(given: JudgeOptions) -> None:
    refuse_options(given, "calibration", because="A rubric has its own scores")


Workers = Annotated[
    int | None,
    text_option("--workers", "N", "How many processes share the work."),
]
RayAddress = Annotated[
    str | None, text_option("--ray", "ADDRESS", "Work on a Ray cluster: auto or HOST:PORT.")
]
Escalate = Annotated[
    float | None,
    text_option(
        "--escalate", "SHARE", "Omni: measure every line, and ask about at most this share, as 0.2."
    ),
]
