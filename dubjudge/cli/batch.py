"""`dubjudge batch`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dubjudge.api.rows import open_batch
from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine
from dubjudge.cli.options import RayAddress, Workers, takes_judge
from dubjudge.cli.output import Exit, gate, stdout_kept_clean, warn
from dubjudge.core.files import ResultsFile, json_bytes
from dubjudge.core.verdict import RowError
from dubjudge.report.page import open_console
from dubjudge.report.summary import BatchTally, print_summary

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge


@takes_judge
def batch(
    manifest: Annotated[
        Path,
        Argument(metavar="MANIFEST", help="A row per line: id, reference, a and optionally b."),
    ],
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="VERDICTS.jsonl",
            help="Gets one line of JSON per row. Repeat the command to resume.",
        ),
    ],
    *,
    judge: "Judge",
    profile: options.ProfileName = "dub",
    fail_on: options.FailOn = None,
    workers: Workers = None,
    ray: RayAddress = None,
    escalate: options.Escalate = None,
) -> Exit:
    """Judge every row of a manifest, carrying on past bad rows."""
    with CommandLine():
        opened = open_batch(
            manifest, judge, profile, workers, ray, escalate, uses_spare_cores=True, out=out
        )
    tally = BatchTally()
    with (
        ResultsFile(out, opened.inputs) as file,
        stdout_kept_clean(),
        closing(opened.results) as results,
    ):
        for result in results:
            file.write(json_bytes(result.model_dump_json()))
            tally.add(result)
            if isinstance(result, RowError):
                warn(f"Row {result.id or tally.rows} was not judged: {result.error}")

    print_summary(open_console(sys.stderr if file.is_stdout else None), tally, str(out))
    return Exit.ROWS_IN_ERROR if tally.errors else gate(tally.statuses, fail_on)
