"""The options that choose and set up a judge, declared once for every command that judges."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dubjudge.api.judges import BUILDERS, resolve_judge
from dubjudge.cli.exits import Exit
from dubjudge.cli.options import Device, Quality, text_option
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.judges.base import Judge

NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor store cached evidence.")]
# The arguments of `open_judge` that are not at their defaults.
JudgeOptions = Mapping[str, Any]


@contextmanager
def open_judge(
    judge: Annotated[
        str, text_option("--judge", "NAME", f"Who judges: {', '.join(BUILDERS)}.")
    ] = "acoustic",
    engine: Annotated[
        str | None, text_option("--engine", "E", "Omni: vllm, server or transformers.")
    ] = None,
    model: Annotated[
        str | None, text_option("--model", "M", "Omni: a hub name, a folder or a served name.")
    ] = None,
    url: Annotated[
        str | None, text_option("--url", "URL", "Omni: an OpenAI-compatible server.")
    ] = None,
    adapter: Annotated[
        str | None, text_option("--adapter", "LORA", "Omni: a LoRA's folder or served name.")
    ] = None,
    votes: Annotated[
        int | None, text_option("--votes", "N", "Omni: answers to sample per order; 1 by default.")
    ] = None,
    no_hints: Annotated[
        bool, Option("--no-hints", help="Omni: keep the measurements out of the prompt.")
    ] = False,
    calibration: Annotated[
        str | None,
        text_option("--calibration", "FILE", "Weights from `dubjudge calibrate`."),
    ] = None,
    quality: Quality = "standard",
    device: Device = "auto",
    no_cache: NoCache = False,
) -> Iterator[Judge]:
    """Each parameter here is an option of every command that `takes_judge`. Loads no model."""
    if judge == "omni":
        from dubjudge.judges.omni.judge import OmniJudge

        with OmniJudge(
            engine=engine,
            model=model,
            url=url,
            adapter=adapter,
            votes=1 if votes is None else votes,
            hints=not no_hints,
            cache=not no_cache,
            calibration=calibration,
            quality=quality,
            device=device,
        ) as omni:
            yield omni
        return

    chosen = resolve_judge(judge, use_cache=not no_cache)
    omni_options = {"--engine": engine, "--model": model, "--url": url, "--adapter": adapter}
    for flag, value in {**omni_options, "--votes": votes, "--no-hints": no_hints or None}.items():
        if value is not None:
            raise InputError(f"{flag} is an option of the omni judge; add --judge omni.")
    if (calibration, quality, device) != (None, "standard", "auto"):
        from dubjudge.judges.acoustic.judge import AcousticJudge

        chosen = AcousticJudge(
            cache=not no_cache, calibration=calibration, quality=quality, device=device
        )
    yield chosen


def takes_judge(command: Callable[..., Exit]) -> Callable[..., Exit]:
    """Put the judge options in place of a command's keyword-only `judge`, and pass it the judge.

    A command that has `judge_options` is also passed those that were set.
    """
    options = inspect.signature(open_judge).parameters
    declared = dict(inspect.signature(command).parameters)
    wants_options = declared.pop("judge_options", None) is not None
    parameters: list[inspect.Parameter] = []
    for own in declared.values():
        in_its_place = options.values() if own.name == "judge" else [own]
        parameters += [each.replace(kind=own.kind) for each in in_its_place]

    @wraps(command)
    def run(**arguments: Any) -> Exit:
        given = {name: arguments.pop(name) for name in options}
        _spare_calibration(given["calibration"], arguments.get("out"))
        if wants_options:
            arguments["judge_options"] = {k: v for k, v in given.items() if v != options[k].default}
        with open_judge(**given) as judge:
            return command(judge=judge, **arguments)

    # typer reads a command's options from these two.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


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
