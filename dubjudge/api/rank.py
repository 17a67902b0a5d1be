"""Rank several systems' takes of the same lines."""

import logging
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dubjudge.api.calls import (
    FilePath,
    check_seed,
    checked_path,
    current_caller,
    optional_path,
    reads_text,
)
from dubjudge.api.judges import resolve_judge
from dubjudge.api.ratings import rate_rows
from dubjudge.core.errors import InputError
from dubjudge.core.files import check_destination, json_bytes, names_stdout, printable, replace_file
from dubjudge.exports.tables import csv_bytes
from dubjudge.formats.systems import RatedLine, SystemsRow, read_rated_systems, read_systems
from dubjudge.judges.base import ConcurrentJudge, Judge
from dubjudge.judges.profiles import BUILTIN_NAMES, load_profile
from dubjudge.judges.rubrics.rubric import load_rubric
from dubjudge.ranking.figures import LineChoice, Ranking
from dubjudge.ranking.lines import RankedLines, choices_table, judge_systems, rate_systems, read_run
from dubjudge.ranking.plot import draw_ranking
from dubjudge.store.run import Run

_AS_JUDGED = "A run is ranked as it was judged"


@reads_text
def rank(
    source: FilePath,
    *,
    rubric: FilePath | None = None,
    judge: str | Judge = "acoustic",
    profile: FilePath | None = None,
    out: FilePath | None = None,
    plot: FilePath | None = None,
    seed: int = 0,
    encoding: str | None = None,
) -> Ranking:
    """Say which of several systems dubs best, overall and in each dimension.

    A line or a take that cannot be judged stops nothing: the result lists it in `problems`. A
    missing or unreadable take counts as its system's failure. Warnings go to the "dubjudge" logger.

    Args:
        source: A manifest of 2 to 32 systems' takes of the same lines. Or the folder of an audit
            of several dubs, whose stored results are ranked without judging anything again.
        rubric: A rubric's name or TOML file, to rate a manifest's takes by it and not as dubs.
        judge: A judge's name, or a judge object. For a manifest only.
        profile: "dub", "voice-clone", "voice-over", "game", or the path of a TOML file. By default
            "dub", or the one that the run was audited under. Not with a rubric.
        out: A file that gets each line's best take: JSON Lines, or a table if it ends in .csv.
            The result has them too, in `choices`.
        plot: An SVG file that gets the leaderboards.
        seed: Seeds the resampling.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        InputError: An argument or the source cannot be used, no line could be judged, or `out` or
            `plot` is one of the inputs.
        ModelError: A model could not be fetched or run.
    """
    caller, source, judge = current_caller(), checked_path(source, "source"), resolve_judge(judge)
    out, plot = optional_path(out, "out"), optional_path(plot, "plot")
    check_seed(seed)
    if out and out.suffix.lower() in (".xlsx", ".xls", ".tsv"):
        raise InputError(
            f"{caller.option('out')} {printable(out)} must be JSON Lines, or end in .csv."
        )
    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"{caller.option('plot')} {printable(plot)} must end in .svg.")
    if plot and (plot.is_dir() or (out and os.path.realpath(out) == os.path.realpath(plot))):
        raise InputError(f"Cannot write {printable(plot)}: name a file of its own.")
    is_piped = out is not None and names_stdout(out)
    outputs = [path for path in (None if is_piped else out, plot) if path]

    if rubric is not None:
        ranked = _rate_manifest(source, outputs, judge, profile, rubric)
    elif source.is_dir():
        ranked = _read_run(source, outputs, judge, profile)
    else:
        ranked = _judge_manifest(source, outputs, judge, profile or "dub")
    ranking = ranked.ranking(printable(source), seed)
    if out and is_piped:
        sys.stdout.buffer.write(_choices_bytes(out, ranking.choices, ranked.systems))
    elif out:
        replace_file(out, _choices_bytes(out, ranking.choices, ranked.systems))
    if plot:
        replace_file(plot, draw_ranking(ranking).encode())
    return ranking


def _judge_manifest(
    path: Path, outputs: list[Path], judge: Judge, profile: FilePath
) -> RankedLines:
    caller, rules, manifest = current_caller(), load_profile(profile), read_systems(path)
    rows = [row for row in manifest.rows if isinstance(row, SystemsRow)]
    references = [row.line.reference for row in rows]
    takes = [take.path for row in rows for take in row.takes.values()]
    for output in outputs:
        check_destination(output, [path, Path(profile), *references, *takes])
    caller.say(f"Systems: {', '.join(manifest.systems)}.", logging.INFO)
    with caller.working(len(manifest.rows), "line") as advance:
        ranked = judge_systems(manifest, judge, rules, advance)
    if not ranked.lines:
        raise InputError(f"No line could be judged. The first: {ranked.problems()[0].error}")
    return ranked


def _rate_manifest(
    path: Path, outputs: list[Path], judge: Judge, profile: FilePath | None, rubric_name: FilePath
) -> RankedLines:
    caller = current_caller()
    caller.refuse_judge_options("calibration", because="A rubric has its own scores")
    if profile is not None:
        raise InputError(
            f"{caller.option('profile')} is for dubs, and a rubric has its own scores; drop one."
        )
    if path.is_dir():
        raise InputError(f"{_AS_JUDGED}, so {caller.option('rubric')} needs a manifest.")
    rubric = load_rubric(rubric_name)
    manifest = read_rated_systems(path, rubric.inputs)
    rows = [row for row in manifest.rows if isinstance(row, RatedLine)]
    audio = [clip for row in rows for take in row.takes.values() for clip in take.audio_paths]
    for output in outputs:
        check_destination(output, [path, Path(rubric_name), *audio])
    caller.say(f"Systems: {', '.join(manifest.systems)}.", logging.INFO)
    rate = partial(rate_rows, rubric=rubric, judge=judge)
    in_pairs = rubric.together and isinstance(judge, ConcurrentJudge)
    with caller.working(len(manifest.rows), "line") as advance:
        ranked = rate_systems(manifest, rubric, rate, in_pairs, advance)
    if not ranked.signatures:
        first = next((each.error for each in ranked.problems()), "it has no takes.")
        raise InputError(f"No line could be rated. The first: {first}")
    return ranked


def _read_run(
    folder: Path, outputs: list[Path], judge: Judge, profile: FilePath | None
) -> RankedLines:
    caller = current_caller()
    caller.refuse_judge_options("calibration", "quality", because=_AS_JUDGED)
    if isinstance(judge, ConcurrentJudge):
        raise InputError(f"{_AS_JUDGED}; give {caller.option('judge')} to `dubjudge audit`.")
    with Run.open(folder) as run:
        inputs = [Path(path) for path in run.setting("inputs") or ()]
        for output in outputs:
            check_destination(output, [*folder.iterdir(), *inputs])
        if not run.is_current:
            caller.say(
                "A later audit of this run has not finished, so these are the earlier results."
            )
        audited = str(run.setting("profile") or "dub")
        if profile is None:
            profile = audited if audited in BUILTIN_NAMES else _profile_file(audited, inputs)
        rules = load_profile(profile)
        if rules.name != audited:
            raise InputError(
                f"{printable(folder)} was judged under the profile {printable(audited)}; "
                "to rank it under another, audit it again."
            )
        return read_run(run, rules)


def _profile_file(name: str, inputs: Sequence[Path]) -> str:
    """Its weights are needed for the rewards, and a run keeps only its path."""
    if found := [path for path in inputs if path.name == name and path.is_file()]:
        return str(found[-1])
    option = current_caller().option("profile")
    raise InputError(f"The run's profile, {printable(name)}, has moved; give it with {option}.")


def _choices_bytes(out: Path, choices: Sequence[LineChoice], systems: Sequence[str]) -> bytes:
    if out.suffix.lower() == ".csv":
        return csv_bytes(choices_table(choices, systems))
    return b"".join(json_bytes(choice.model_dump_json()) for choice in choices)
