"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dubjudge.judges.profiles import BUILTIN_NAMES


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
        "--profile", "P", f"How severe faults are: {', '.join(BUILTIN_NAMES)} or a TOML file."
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
AsJson = Annotated[bool, Option("--json", help="Print JSON alone.")]
