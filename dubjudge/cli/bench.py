"""`dubjudge bench`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.api import bench as api
from dubjudge.api.judges import BUILDERS
from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine, report_console
from dubjudge.cli.options import JudgeOptions, open_judge, takes_judge
from dubjudge.cli.output import Exit, print_json
from dubjudge.evaluation.terminal import print_benchmark

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge


RubricName = Annotated[
    str | None,
    options.text_option(
        "--rubric", "R", "Judge by a rubric, named or in a TOML file, and not as dubs."
    ),
]


@takes_judge
def bench(
    manifest: Annotated[
        Path, Argument(metavar="MANIFEST", help="A manifest whose rows have labels or spans.")
    ],
    *,
    rubric: RubricName = None,
    judge: "Judge",
    judge_options: JudgeOptions,
    profile: options.ProfileName = "dub",
    verdicts: Annotated[
        Path | None,
        options.text_option("--verdicts", "FILE", "Score stored results; judge nothing."),
    ] = None,
    against: Annotated[
        str | None,
        options.text_option("--against", "NAME|FILE", "A second judge, or its verdicts, to test."),
    ] = None,
    by_language: Annotated[
        bool, Option("--by-language", help="Give the figures per target language too.")
    ] = False,
    out: Annotated[
        Path | None, options.text_option("--out", "VERDICTS.jsonl", "Keep the verdicts here.")
    ] = None,
    plot: Annotated[
        Path | None,
        options.text_option("--plot", "FILE.svg", "Draw reliability, and accuracy by coverage."),
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="Seeds every random draw.")] = 0,
    as_json: options.AsJson = False,
) -> Exit:
    """Measure how well a judge agrees with a labelled set."""
    console = report_console(out, as_json)
    # A second judge has its own defaults, but for where it runs and what it may store.
    shared = {name: judge_options[name] for name in ("device", "no_cache") if name in judge_options}
    with (
        open_judge(against, **shared) if against in BUILDERS else nullcontext(against) as second,
        CommandLine(judge_options),
    ):
        result = api.bench(
            manifest,
            rubric=rubric,
            judge=judge,
            profile=profile,
            verdicts=verdicts,
            against=second,
            by_language=by_language,
            out=out,
            plot=plot,
            seed=seed,
        )
    if as_json:
        print_json(result.model_dump_json())
    else:
        print_benchmark(console, result)
    return Exit.ROWS_IN_ERROR if result.has_errors else Exit.DONE
