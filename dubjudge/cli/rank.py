"""`dubjudge rank`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option

from dubjudge.api import rank as api
from dubjudge.cli import options
from dubjudge.cli.bench import RubricName
from dubjudge.cli.caller import CommandLine, report_console
from dubjudge.cli.options import JudgeOptions, takes_judge
from dubjudge.cli.output import Exit, print_json
from dubjudge.ranking.terminal import print_ranking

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
    console = report_console(out, as_json)
    with CommandLine(judge_options):
        ranking = api.rank(
            source, rubric=rubric, judge=judge, profile=profile, out=out, plot=plot, seed=seed
        )
    if as_json:
        print_json(ranking.model_dump_json())
    else:
        print_ranking(console, ranking, out)
    return Exit.ROWS_IN_ERROR if ranking.problems else Exit.DONE
