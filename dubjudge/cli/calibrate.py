"""`dubjudge calibrate`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.api.rows import audio_paths, prepare_row
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import NoCache
from dubjudge.cli.output import print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError, ModelError, describe_error
from dubjudge.core.files import check_destination, printable, replace_file
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import LabelledRow, read_labelled
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.report.page import Page, open_console

if TYPE_CHECKING:
    from dubjudge.calibration.checks import Example, Outcome
    from dubjudge.judges.acoustic.judge import AcousticJudge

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
    from dubjudge.calibration.fit import calibrate as fit
    from dubjudge.judges.acoustic.judge import AcousticJudge

    rules, rows = load_profile(profile), read_labelled(labels)
    readable = [row for row in rows if not isinstance(row, RowError)]
    errors = [row for row in rows if isinstance(row, RowError)]
    for error in errors:
        warn(f"A row was left out: {error.error}")
    pairs = [row for row in readable if row.labels or row.votes]
    if not pairs:
        raise InputError(f"{printable(labels)}: no usable row names a winner between two dubs.")
    audio = [path for row in readable for path in audio_paths(row.row)]
    check_destination(out, [labels, Path(profile), *audio])

    with stdout_kept_clean():
        judge = AcousticJudge(cache=not no_cache, quality=quality, device=device)
        examples = list(_analyse(pairs, rules, judge))
    if not examples:
        raise InputError(f"{printable(labels)}: none of its labelled rows could be analysed.")
    calibration, outcomes = fit(examples, rules, seed)
    replace_file(out, f"{calibration.model_dump_json(indent=2)}\n".encode())

    rows_in_error = len(errors) + len(pairs) - len(examples)
    if as_json:
        report = {
            "calibration": calibration.digest,
            "fitted_on": calibration.fitted_on,
            "rows": len(examples),
            "rows_in_error": rows_in_error,
            "outcomes": {name: outcome.model_dump() for name, outcome in outcomes.items()},
        }
        print_json(json.dumps(report, ensure_ascii=False))
    else:
        _print_report(outcomes, f"Wrote {out}. {calibration.fitted_on}")
    return Exit.ROWS_IN_ERROR if rows_in_error else Exit.DONE


def _analyse(
    rows: Sequence[LabelledRow], profile: Profile, judge: "AcousticJudge"
) -> Iterator["Example"]:
    from dubjudge.calibration.checks import Example

    with BatchProgress(len(rows)) as bar:
        for labelled in rows:
            try:
                job = prepare_row(labelled.row, profile)
                a, b = judge.appraise_dubs(job.line, *job.dubs)
            except ModelError:
                raise
            except Exception as error:  # even a bug that one clip trips must not cost the rest
                warn(f"Row {labelled.row.id} was left out: {describe_error(error)}")
            else:
                yield Example(labelled, a, b)
            bar.advance()


def _print_report(outcomes: dict[str, "Outcome"], closing: str) -> None:
    page = Page(open_console())
    page.line(("Before and after, on held-out lines", "bold"))
    for name, outcome in outcomes.items():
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
    page.line(closing)
    page.print()
