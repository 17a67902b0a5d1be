"""`dubjudge rank`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option

from dubjudge.api.rank import RANKED_AS_JUDGED, run_rank
from dubjudge.cli import options
from dubjudge.cli.bench import RubricName
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import (
    JudgeOptions,
    refuse_calibration_of_rubric,
    refuse_options,
    takes_judge,
)
from dubjudge.cli.monitor import terminal_monitor
from dubjudge.cli.output import print_json
from dubjudge.core.errors import InputError
from dubjudge.core.files import names_stdout
from dubjudge.ranking.terminal import describe_choices, print_ranking
from dubjudge.report.page import open_console

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge

# The usual option, but with no default, since a run brings its own profile.
_ProfileIfGiven = Annotated[str | None, get_args(options.ProfileName)[1]]


@takes_judge
def rank(
    source: Annotated[
        Path,
        Argument(metavar="INPUT", help="A manifest of several systems' takes, or an audit's run."),
    ],
    *,
    out: Annotated[
        Path | None,
        options.text_option("--out", "FILE", "Gets each line's best take: JSON Lines, or .csv."),
    ] = None,
    plot: Annotated[
        Path | None, options.text_option("--plot", "FILE.svg", "Draw the leaderboards.")
    ] = None,
    rubric: RubricName = None,
    judge: "Judge",
    judge_options: JudgeOptions,
    profile: _ProfileIfGiven = None,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="Seeds the resampling.")] = 0,
    as_json: options.AsJson = False,
) -> Exit:
    """Say which of several systems dubs best, and at what."""
    is_piped = out is not None and names_stdout(out)
    if is_piped and as_json:
        raise InputError("--json prints to standard output, so --out must be a file.")
    if rubric is not None:
        refuse_calibration_of_rubric(judge_options)
    elif source.is_dir():
        refuse_options(judge_options, "calibration", "quality", because=RANKED_AS_JUDGED)
    ranking, choices = run_rank(
        source,
        rubric=rubric,
        judge=judge,
        profile=profile,
        out=out,
        plot=plot,
        seed=seed,
        monitor=terminal_monitor(),
    )
    if as_json:
        print_json(ranking.model_dump_json())
    else:
        notes = [describe_choices(choices, out)] if out else []
        print_ranking(open_console(sys.stderr if is_piped else None), ranking, notes)
    return Exit.ROWS_IN_ERROR if ranking.problems else Exit.DONE
