"""`dubjudge rank`."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.rating_rows import rate_rows
from dubjudge.cli import options
from dubjudge.cli.bench_rubric import RubricName
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import (
    JudgeOptions,
    refuse_calibration_of_rubric,
    refuse_options,
    takes_judge,
)
from dubjudge.cli.output import print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import check_destination, json_bytes, names_stdout, printable, replace_file
from dubjudge.evaluation.tables import counted
from dubjudge.exports.tables import csv_bytes
from dubjudge.formats.rated_systems import RatedLine, read_rated_systems
from dubjudge.formats.systems import SystemsRow, read_systems
from dubjudge.judges.base import ConcurrentJudge, Judge
from dubjudge.judges.profiles import BUILTIN_NAMES, load_profile
from dubjudge.judges.rubrics.loading import load_rubric
from dubjudge.ranking.contest import Contest, LineChoice, choices_table
from dubjudge.ranking.from_run import read_contest
from dubjudge.ranking.judging import judge_systems
from dubjudge.ranking.plot import draw_ranking
from dubjudge.ranking.rated import rate_systems
from dubjudge.ranking.terminal import print_ranking
from dubjudge.report.page import open_console
from dubjudge.store.run import Run

_AS_JUDGED = "A run is ranked as it was judged"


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
    judge: Judge,
    judge_options: JudgeOptions,
    profile: Annotated[
        str | None,
        options.text_option(
            "--profile", "P", f"How severe faults are: {', '.join(BUILTIN_NAMES)} or a TOML file."
        ),
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="Seeds the resampling.")] = 0,
    as_json: options.AsJson = False,
) -> Exit:
    """Say which of several systems dubs best, and at what."""
    is_piped = out is not None and names_stdout(out)
    if is_piped and as_json:
        raise InputError("--json prints to standard output, so --out must be a file.")
    _check_names(out, plot)
    outputs = [path for path in (None if is_piped else out, plot) if path]
    if rubric is not None:
        refuse_calibration_of_rubric(judge_options)
        contest = _rate_manifest(source, outputs, judge, profile, rubric)
    elif source.is_dir():
        refuse_options(judge_options, "calibration", "quality", because=_AS_JUDGED)
        contest = _read_run(source, outputs, judge, profile)
    else:
        contest = _judge_manifest(source, outputs, judge, profile or "dub")

    ranking = contest.ranking(printable(source), seed)
    choices = [heat.choice() for heat in contest.heats]
    # Files come first, so that a closed pipe does not cost them.
    if out and is_piped:
        sys.stdout.buffer.write(_choices_bytes(out, choices, contest.systems))
    elif out:
        replace_file(out, _choices_bytes(out, choices, contest.systems))
    if plot:
        replace_file(plot, draw_ranking(ranking).encode())
    if as_json:
        print_json(ranking.model_dump_json())
    else:
        notes = [_describe_choices(choices, out)] if out else []
        print_ranking(open_console(sys.stderr if is_piped else None), ranking, notes)
    return Exit.ROWS_IN_ERROR if ranking.problems else Exit.DONE


def _check_names(out: Path | None, plot: Path | None) -> None:
    if out and out.suffix.lower() in (".xlsx", ".xls", ".tsv"):
        raise InputError(f"--out {printable(out)} must be JSON Lines, or end in .csv.")
    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"--plot {printable(plot)} must end in .svg.")
    if plot and (plot.is_dir() or (out and os.path.realpath(out) == os.path.realpath(plot))):
        raise InputError(f"Cannot write {printable(plot)}: name a file of its own.")


def _judge_manifest(path: Path, outputs: list[Path], judge: Judge, profile: str) -> Contest:
    rules, manifest = load_profile(profile), read_systems(path)
    rows = [row for row in manifest.rows if isinstance(row, SystemsRow)]
    takes = [take.path for row in rows for take in row.takes.values()]
    for output in outputs:
        references = (row.line.reference for row in rows)
        check_destination(output, [path, Path(profile), *references, *takes])
    warn(f"Systems: {', '.join(manifest.systems)}.")
    with stdout_kept_clean(), BatchProgress(len(manifest.rows), "line") as bar:
        contest = judge_systems(manifest, judge, rules, bar.advance)
    if not contest.heats:
        raise InputError(f"No line could be judged. The first: {contest.problems[0].error}")
    return contest


def _rate_manifest(
    path: Path, outputs: list[Path], judge: Judge, profile: str | None, rubric_name: str
) -> Contest:
    if profile is not None:
        raise InputError("--profile is for dubs, and a rubric has its own scores; drop one.")
    if path.is_dir():
        raise InputError(f"{_AS_JUDGED}, so --rubric needs a manifest.")
    rubric = load_rubric(rubric_name)
    manifest = read_rated_systems(path, rubric.inputs)
    lines = [line for line in manifest.lines if isinstance(line, RatedLine)]
    audio = [clip for line in lines for take in line.takes.values() for clip in take.audio_paths]
    for output in outputs:
        check_destination(output, [path, Path(rubric_name), *audio])
    warn(f"Systems: {', '.join(manifest.systems)}.")
    rate = partial(rate_rows, rubric=rubric, judge=judge)
    in_pairs = rubric.together and isinstance(judge, ConcurrentJudge)
    with stdout_kept_clean(), BatchProgress(len(manifest.lines), "line") as bar:
        contest = rate_systems(manifest, rubric, rate, in_pairs, bar.advance)
    if not contest.signatures:
        first = next((each.error for each in contest.ranking("", 0).problems), "it has no takes.")
        raise InputError(f"No line could be rated. The first: {first}")
    return contest


def _read_run(folder: Path, outputs: list[Path], judge: Judge, profile: str | None) -> Contest:
    if isinstance(judge, ConcurrentJudge):
        raise InputError(f"{_AS_JUDGED}; give --judge to `dubjudge audit`.")
    with Run.open(folder) as run:
        inputs = [Path(path) for path in run.setting("inputs") or ()]
        for output in outputs:
            check_destination(output, [*folder.iterdir(), *inputs])
        if not run.is_current:
            warn("A later audit of this run has not finished, so these are the earlier results.")
        audited = str(run.setting("profile") or "dub")
        if profile is None:
            profile = audited if audited in BUILTIN_NAMES else _profile_file(audited, inputs)
        rules = load_profile(profile)
        if rules.name != audited:
            raise InputError(
                f"{printable(folder)} was judged under the profile {printable(audited)}; "
                "to rank it under another, audit it again."
            )
        return read_contest(run, rules)


def _profile_file(name: str, inputs: Sequence[Path]) -> str:
    """Its weights are needed for the rewards, and a run keeps only its path."""
    if found := [path for path in inputs if path.name == name and path.is_file()]:
        return str(found[-1])
    raise InputError(f"The run's profile, {printable(name)}, has moved; give it with --profile.")


def _choices_bytes(out: Path, choices: Sequence[LineChoice], systems: Sequence[str]) -> bytes:
    if out.suffix.lower() == ".csv":
        return csv_bytes(choices_table(choices, systems))
    return b"".join(json_bytes(choice.model_dump_json()) for choice in choices)


def _describe_choices(choices: Sequence[LineChoice], out: Path) -> str:
    counts = {
        "the best two cannot be told apart": sum(bool(each.tied_with) for each in choices),
        "no take is usable": sum(each.status in ("fail", None) for each in choices),
    }
    said = "".join(f" On {count}, {words}." for words, count in counts.items() if count)
    return f"{out} has the best take of each of {counted(len(choices), 'line')}.{said}"
