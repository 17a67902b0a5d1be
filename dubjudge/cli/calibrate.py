"""`dubjudge calibrate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine
from dubjudge.cli.options import NoCache, open_judge
from dubjudge.cli.output import Exit, print_json
from dubjudge.report.page import INDENT, Page, open_console

if TYPE_CHECKING:
    from dubjudge import CalibrationReport

_COLUMN = 17
_FIGURES = {"log_loss": "log-loss", "accuracy": "accuracy", "macro_f1": "macro-F1"}


def calibrate(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="RUN|LABELS...",
            help="Runs with confirmed and waived findings, a manifest whose rows name their "
            "winners, or both.",
        ),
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
    """Fit the acoustic judge to your reviewers' decisions and your own labels."""
    from dubjudge.api import calibrate as api  # it imports the judge, which --help need not

    with open_judge(quality=quality, device=device, no_cache=no_cache) as judge, CommandLine():
        report = api.calibrate(*sources, out=out, judge=judge, profile=profile, seed=seed)
    if as_json:
        print_json(json.dumps(report.model_dump(), ensure_ascii=False))
    else:
        _print_report(report, out)
    return Exit.ROWS_IN_ERROR if report.rows_in_error else Exit.DONE


def _print_report(report: "CalibrationReport", out: Path) -> None:
    page = Page(open_console())
    if report.outcomes:
        _add_weights(page, report)
    if report.cut_points:
        _add_cut_points(page, report)
    page.line(f"Wrote {out}. {report.fitted_on}")
    page.print()


def _add_cut_points(page: Page, report: "CalibrationReport") -> None:
    page.line(("Cut points, from reviewers' decisions", "bold"))
    column = max(_COLUMN, *(len(kind) + 2 * INDENT for kind in report.cut_points))
    for kind, each in report.cut_points.items():
        outcome = (
            f"Moved. It would have quietened {each.waived_quietened} of {each.waived} waived, "
            f"and {each.confirmed_quietened} of {each.confirmed} confirmed."
            if each.cuts
            else f"Not moved, on {each.waived} waived and {each.confirmed} confirmed."
        )
        page.entry(kind, outcome, column=column)
        page.line(each.reason, indent=column)
    page.blank()


def _add_weights(page: Page, report: "CalibrationReport") -> None:
    page.line(("Before and after, on held-out lines", "bold"))
    for name, outcome in report.outcomes.items():
        decision = "Refitted" if outcome.refitted else "Kept as shipped"
        page.entry(name, f"{decision}. {outcome.reason}", column=_COLUMN)
        if outcome.before and outcome.after:
            before, after = outcome.before.model_dump(), outcome.after.model_dump()
            changes = [
                f"{label} {before[key]:.2f} to {after[key]:.2f}"
                for key, label in _FIGURES.items()
                if before[key] is not None
            ]
            page.line(f"Rows {outcome.rows}, {', '.join(changes)}.", indent=_COLUMN)
    page.blank()
