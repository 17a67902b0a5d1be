"""`dubjudge bench`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.api.bench import BenchRequest, run_bench, write_plot
from dubjudge.api.judges import BUILDERS
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import (
    JudgeOptions,
    open_judge,
    refuse_calibration_of_rubric,
    refuse_options,
    takes_judge,
)
from dubjudge.cli.monitor import terminal_monitor
from dubjudge.cli.output import print_json
from dubjudge.core.errors import InputError
from dubjudge.core.files import names_stdout
from dubjudge.evaluation.terminal import print_benchmark
from dubjudge.report.page import open_console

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
    is_piped = out is not None and names_stdout(out)
    if verdicts:
        refuse_options(judge_options, "calibration", "quality", because="--verdicts judges nothing")
    elif is_piped and as_json:
        raise InputError("--json prints to standard output, so --out must be a file.")
    # A second judge has its own defaults, but for where it runs and what it may store.
    shared = {name: judge_options[name] for name in ("device", "no_cache") if name in judge_options}
    request = BenchRequest(
        manifest=manifest,
        rubric=rubric,
        judge=judge,
        profile=profile,
        verdicts=verdicts,
        against=partial(open_judge, judge=against, **shared) if against in BUILDERS else against,
        by_language=by_language,
        out=out,
        plot=plot,
        seed=seed,
        monitor=terminal_monitor(),
        on_rubric=partial(refuse_calibration_of_rubric, judge_options),
    )
    result = run_bench(request)
    if as_json:
        print_json(result.model_dump_json())
    else:
        print_benchmark(open_console(sys.stderr if is_piped else None), result)
    write_plot(request, result)
    return Exit.ROWS_IN_ERROR if result.has_errors else Exit.DONE
