"""`dubjudge doctor`."""

import json
from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated

from typer import Option

from dubjudge.api.doctor import OPTIONAL_LIBRARIES, Installation, inspect_installation
from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine
from dubjudge.cli.output import Exit, print_json, stdout_kept_clean
from dubjudge.report.page import STYLES, Page, open_console

TEXT_COLUMN = 16


def doctor(
    fetch: Annotated[
        bool, Option("--fetch", help="Download every missing or damaged model, to work offline.")
    ] = False,
    judge: Annotated[
        str, options.text_option("--judge", "NAME", "With omni, also audition its model.")
    ] = "acoustic",
    engine: options.EngineName = None,
    model: options.ModelName = None,
    url: options.Url = None,
    adapter: options.Adapter = None,
    votes: options.Votes = None,
    no_hints: options.NoHints = False,
    quality: options.Quality = "standard",
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> Exit:
    """Show versions, models, licences and what is ready, or audition the omni judge."""
    omni = (engine, model, url, adapter, votes)
    # Otherwise no judge is built: this command must work where the judges cannot.
    is_audition = judge != "acoustic" or no_hints or any(each is not None for each in omni)
    opening = options.open_judge(judge, *omni, no_hints, quality=quality, device=device)
    with opening if is_audition else nullcontext() as opened:
        with stdout_kept_clean():
            installation = inspect_installation(quality=quality, device=device, fetch=fetch)
        facts = asdict(installation)
        if not as_json:
            flags = "" if quality == "standard" else f" --quality {quality}"
            flags += "" if device == "auto" else f" --device {device}"
            _print_installation(installation, f"dubjudge doctor --fetch{flags}")
        if opened:
            from dubjudge.api.audition import audition
            from dubjudge.audition.terminal import audition_json, print_audition

            with stdout_kept_clean(), CommandLine():
                result = audition(opened)
            facts["audition"] = audition_json(result)
            if not as_json:
                print_audition(open_console(), result)
        if as_json:
            print_json(json.dumps(facts, indent=2, ensure_ascii=False))
    return Exit.DONE


def _print_installation(installation: Installation, fetch_command: str) -> None:
    page = Page(open_console())
    page.rule(("Versions", "bold"))
    for name, version in installation.versions.items():
        absent = ("not installed", STYLES["fail"])
        if name in OPTIONAL_LIBRARIES:
            absent = ("not installed; optional", "dim")
        page.entry((name, "dim"), version or absent, column=TEXT_COLUMN)
    if not installation.versions["torch"]:
        page.line(
            "The acoustic judge runs on the CPU. For an NVIDIA GPU, run ",
            ("pip install 'dubjudge[gpu]'", "bold"),
        )

    page.blank()
    page.rule(("Models", "bold"))
    for model in installation.models:
        state = ("ready", STYLES["pass"]) if model.ready else ("missing", STYLES["review"])
        if model.damage:
            state = ("damaged", STYLES["fail"])
        page.entry(state, model.name, column=TEXT_COLUMN)
        if model.damage:
            page.line(model.damage, indent=TEXT_COLUMN)
        details = f"{model.role}; {model.licence}; {model.size_mb} MB"
        page.line((details, "dim"), indent=TEXT_COLUMN)

    page.blank()
    page.entry(("Cache folder", "bold"), installation.cache_folder, column=TEXT_COLUMN, indent=0)
    if installation.ready:
        page.line("Every model is here. Judging needs no network.")
    elif any(model.damage for model in installation.models):
        page.line("To fetch the damaged models again, run ", (fetch_command, "bold"))
    else:
        missing_mb = sum(model.size_mb for model in installation.models if not model.ready)
        page.line(
            f"The missing models ({missing_mb} MB) download on first use. To work offline, run ",
            (fetch_command, "bold"),
            " first.",
        )
    page.print()
