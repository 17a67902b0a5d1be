"""`dubjudge doctor`."""

import json
import platform
from importlib import metadata
from typing import Annotated, Any

from typer import Option

from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.output import print_json, stdout_kept_clean
from dubjudge.report.page import STYLES, Page, open_console

LIBRARIES = ("torch", "torchaudio", "transformers", "onnxruntime", "av", "numpy")
OPTIONAL_LIBRARIES = ("transformers",)
TEXT_COLUMN = 16


def doctor(
    fetch: Annotated[
        bool, Option("--fetch", help="Download every missing model, for use with no network.")
    ] = False,
    quality: options.Quality = "standard",
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> Exit:
    """Show versions, models, licences and what is ready."""
    from dubjudge.models.catalogue import models_for
    from dubjudge.models.recogniser import RecogniserSettings
    from dubjudge.models.store import cache_folder

    needed = models_for(RecogniserSettings(quality, device))
    if fetch:
        with stdout_kept_clean():
            for model in needed:
                model.fetch()
    models = [
        {
            "role": model.role,
            "name": model.name,
            "licence": model.licence,
            "size_mb": model.size_mb,
            "ready": model.is_ready(),
        }
        for model in needed
    ]
    facts = {
        "versions": {
            "dubjudge": installed_version("dubjudge"),
            "python": platform.python_version(),
            **{name: installed_version(name) for name in LIBRARIES},
        },
        "cache_folder": str(cache_folder()),
        "models": models,
        "ready": all(model["ready"] for model in models),
    }
    if as_json:
        print_json(json.dumps(facts, indent=2, ensure_ascii=False))
    else:
        flags = "" if quality == "standard" else f" --quality {quality}"
        flags += "" if device == "auto" else f" --device {device}"
        _print_facts(facts, f"dubjudge doctor --fetch{flags}")
    return Exit.DONE


def installed_version(package: str) -> str | None:
    """Read from the package's metadata, so that nothing is imported."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _print_facts(facts: dict[str, Any], fetch_command: str) -> None:
    page = Page(open_console())
    page.rule(("Versions", "bold"))
    for name, version in facts["versions"].items():
        absent = ("not installed", STYLES["fail"])
        if name in OPTIONAL_LIBRARIES:
            absent = ("not installed; optional", "dim")
        page.entry((name, "dim"), version or absent, column=TEXT_COLUMN)

    page.blank()
    page.rule(("Models", "bold"))
    for model in facts["models"]:
        state = ("ready", STYLES["pass"]) if model["ready"] else ("missing", STYLES["review"])
        page.entry(state, model["name"], column=TEXT_COLUMN)
        size = f"{model['size_mb']} MB" if model["size_mb"] else "no download"
        details = f"{model['role']}; {model['licence']}; {size}"
        page.line((details, "dim"), indent=TEXT_COLUMN)

    page.blank()
    page.entry(("Cache folder", "bold"), facts["cache_folder"], column=TEXT_COLUMN, indent=0)
    if facts["ready"]:
        page.line("Every model is here. Judging needs no network.")
    else:
        missing_mb = sum(model["size_mb"] for model in facts["models"] if not model["ready"])
        page.line(
            f"The missing models ({missing_mb} MB) download on first use. To work offline, run ",
            (fetch_command, "bold"),
            " first.",
        )
    page.print()
