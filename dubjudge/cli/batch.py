"""`dubjudge batch`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.rows import audio_paths, judge_manifest
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.gate import gate
from dubjudge.cli.judge_options import takes_judge
from dubjudge.cli.output import stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.cli.worker_options import RayAddress, Workers
from dubjudge.core.files import ResultsFile, json_bytes
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import load_profile
from dubjudge.report.page import open_console
from dubjudge.report.summary import BatchTally, print_summary
from dubjudge.runner.local import workers_worth_starting
from dubjudge.runner.placement import choose_placement


@takes_judge
def batch(
    manifest: Annotated[
        Path,
        Argument(metavar="MANIFEST", help="A row per line: id, reference, a and optionally b."),
    ],
    out: Annotated[
        Path, Option("--out", metavar="VERDICTS.jsonl", help="Gets one line of JSON per row.")
    ],
    *,
    judge: Judge,
    profile: options.ProfileName = "dub",
    fail_on: options.FailOn = None,
    workers: Workers = None,
    ray: RayAddress = None,
) -> Exit:
    """Judge every row of a manifest, carrying on past bad rows."""
    rules = load_profile(profile)
    rows = read_manifest(manifest)
    if (
        workers is None
        and ray is None
        and isinstance(judge, AcousticJudge)
        and judge.measurer.suits_workers
    ):
        workers = workers_worth_starting(len(rows))
    placement = choose_placement(judge, workers, ray)
    inputs = chain([manifest, Path(profile)], _audio_files(rows))

    tally = BatchTally()
    with (
        ResultsFile(out, inputs) as file,
        stdout_kept_clean(),
        BatchProgress(len(rows)) as bar,
        closing(judge_manifest(rows, judge, rules, placement)) as results,
    ):
        for result in results:
            file.write(json_bytes(result.model_dump_json()))
            tally.add(result)
            if isinstance(result, RowError):
                warn(f"Row {result.id or tally.rows} was not judged: {result.error}")
            bar.advance()

    print_summary(open_console(sys.stderr if file.is_stdout else None), tally, str(out))
    return Exit.ROWS_IN_ERROR if tally.errors else gate(tally.statuses, fail_on)


def _audio_files(rows: Iterable[ManifestRow | RowError]) -> Iterator[Path]:
    for row in rows:
        if not isinstance(row, RowError):
            yield from audio_paths(row)
