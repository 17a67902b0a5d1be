"""`dubjudge calibrate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine
from dubjudge.cli.options import NoCache, open_judge
from dubjudge.cli.output import Exit, print_json
from dubjudge.report.page import Page, open_console

if TYPE_CHECKING:
    from dubjudge import CalibrationReport

_FIGURES = {"log_loss": "log-loss", "accuracy": "accuracy", "macro_f1": "macro-F1"}


def calibrate(
    labels: Annotated[
        Path, Argument(metavar="LABELS", help="A manifest whose rows name their winners.")
    ],
    out: Annotated[
        Path, Option("--out", metavar="FILE", help="Gets the JSON to give to --calibration.")
    ],
    *,
    profile: options.ProfileName = "dub",
    seed: Annotated[
        int, Option("--seed", metavar="N", min=0, help="Deals the lines into folds.")
    ] = 0,
    as_json: options.AsJson = False,
    quality: options.Quality = "standard",
    device: options.Device = "auto",
    no_cache: NoCache = False,
) -> Exit:
    """Fit the acoustic judge's weights to your own labels."""
    from dubjudge.api import calibrate as api  # it imports the judge, which --help need not

    with open_judge(quality=quality, device=device, no_cache=no_cache) as judge, CommandLine():
        report = api.calibrate(labels, out=out, judge=judge, profile=profile, seed=seed)
    if as_json:
        print_json(json.dumps(report.model_dump(), ensure_ascii=False))
    else:
        _print_report(report, out)
    return Exit.ROWS_IN_ERROR if report.rows_in_error else Exit.DONE


def _print_report(report: "CalibrationReport", out: Path) -> None:
    page = Page(open_console())
    page.line(("Before and after, on held-out lines", "bold"))
    for name, outcome in report.outcomes.items():
        decision = "Refitted" if outcome.refitted else "Kept as shipped"
        page.entry(name, f"{decision}. {outcome.reason}", column=17)
        if outcome.before and outcome.after:
            before, after = outcome.before.model_dump(), outcome.after.model_dump()
            changes = [
                f"{label} {before[key]:.2f} to {after[key]:.2f}"
                for key, label in _FIGURES.items()
                if before[key] is not None
            ]
            page.line(f"Rows {outcome.rows}, {', '.join(changes)}.", indent=17)
    page.blank()
    page.line(f"Wrote {out}. {report.fitted_on}")
    page.print()
