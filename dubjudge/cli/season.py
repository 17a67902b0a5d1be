"""What `dubjudge audit --season` prints."""

import sys
from collections.abc import Generator
from contextlib import closing, redirect_stdout
from pathlib import Path

from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.gate import gate
from dubjudge.cli.output import print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.audit import Audit
from dubjudge.core.verdict import RowError
from dubjudge.formats.season import Season
from dubjudge.report.page import open_console
from dubjudge.report.summary import EpisodeSummary, print_season


def report_season(
    season: Season,
    results: Generator[Audit | RowError, None, None],
    out: Path,
    fail_on: options.Gate,
    *,
    as_json: bool,
) -> Exit:
    if season.ignored_columns:
        warn(f"These columns are not read: {', '.join(season.ignored_columns)}.")
    for episode in season.episodes:
        if isinstance(episode, RowError):  # said first, while somebody is still watching
            warn(f"Left out: {episode.error}")

    rows: list[EpisodeSummary | RowError] = []
    stdout = sys.stdout
    count = len(season.episodes)
    with stdout_kept_clean(), BatchProgress(count, "episode") as bar, closing(results):
        for episode, result in zip(season.episodes, results, strict=True):
            if as_json:
                with redirect_stdout(stdout):
                    print_json(result.model_dump_json())
            if isinstance(result, Audit):
                rows.append(EpisodeSummary.of(str(episode.id), result))
            else:
                rows.append(result)
                if not isinstance(episode, RowError):
                    warn(f"{episode.id} was not audited: {result.error}")
            bar.advance()

    print_season(open_console(sys.stderr if as_json else None), rows, out)
    statuses = [row.status for row in rows if isinstance(row, EpisodeSummary)]
    return Exit.ROWS_IN_ERROR if len(statuses) < len(rows) else gate(statuses, fail_on)
