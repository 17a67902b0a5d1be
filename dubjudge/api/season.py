"""Audit many episodes, each into a run of its own."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dubjudge.api.deliveries import Choice, Inputs
from dubjudge.api.job import checked_language
from dubjudge.api.judges import resolve_judge
from dubjudge.api.programme import FilePath, Watcher, checked_path, optional_path, run_audit
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.season import Episode, Season, read_season
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import load_profile
from dubjudge.programme.delivery import find_spec
from dubjudge.runner.crew import Errand
from dubjudge.runner.jobs import Prepared, run_rows
from dubjudge.runner.placement import Placement, choose_placement
from dubjudge.store.database import FILE_NAME


@dataclass(frozen=True)
class Terms:
    """What the episodes share. A row's own cells take precedence."""

    inputs: Inputs
    out: Path
    glossary: Path | None
    previous: Path | None
    profile: FilePath


def audit_season(
    season: FilePath,
    *,
    out: FilePath,
    glossary: FilePath | None = None,
    previous: FilePath | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    fps: str | float | None = None,
    start: str | None = None,
    loudness: str | None = None,
    source_stream: Choice = None,
    source_channel: Choice = None,
    dub_stream: Choice = None,
    dub_channel: Choice = None,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    workers: int | None = None,
    ray: str | None = None,
) -> Iterator[Audit | RowError]:
    """Audit each row of a table in order, yielding its `Audit`, or a `RowError` if it fails.

    The same call resumes a season that was stopped. The keywords that are not described here are
    `audit`'s, and apply to each row that has no cell of that name.

    Args:
        season: A table with `id`, `source` and `dub`, and a column for any of `audit`'s options
            from `cues` to `dub_channel` but `previous`. Its paths are relative to it.
        out: A folder, which gets a run for each `id`.
        previous: An earlier delivery's `out`. Each run is compared with its namesake, if any.

    Raises:
        DubjudgeError: At once, if an argument cannot be used. While iterating, if a model
            cannot be fetched or run, since every later row would fail too.
    """
    inputs = Inputs(
        source=Path(),
        dubs=(),
        cues=None,
        source_cues=None,
        source_language=checked_language(source_language, "source_language"),
        target_language=checked_language(target_language, "target_language"),
        fps=None if fps is None else str(fps),
        start=None if start is None else str(start),
        loudness=loudness,
        source_stream=source_stream,
        source_channel=source_channel,
        dub_stream=dub_stream,
        dub_channel=dub_channel,
    )
    terms = Terms(
        inputs,
        checked_path(out, "out"),
        optional_path(glossary, "glossary"),
        optional_path(previous, "previous"),
        profile,
    )
    chosen = resolve_judge(judge)
    placement = choose_placement(chosen, workers, ray)
    return audit_episodes(read_season(checked_path(season, "season")), terms, chosen, placement)


def audit_episodes(
    season: Season, terms: Terms, judge: Judge, placement: Placement | None
) -> Generator[Audit | RowError, None, None]:
    """Refuses at once what would fail every episode. Closing it stops the workers."""
    load_profile(terms.profile)
    if terms.inputs.loudness:
        find_spec(terms.inputs.loudness)
    for folder in filter(None, (terms.out, terms.previous)):
        if folder.is_file() or (folder / FILE_NAME).exists():
            raise InputError(f"{printable(folder)}: a season needs a folder of runs; name another.")
    for path in filter(None, (terms.glossary, terms.previous)):
        if not path.exists():
            raise InputError(f"{printable(path)}: no such file or folder.")
    return _audit_each(season, terms, judge, placement)


def _audit_each(
    season: Season, terms: Terms, judge: Judge, placement: Placement | None
) -> Generator[Audit | RowError, None, None]:
    episodes = season.episodes
    if placement is None:
        yield from run_rows(episodes, lambda row: Prepared(partial(_audit, row, terms, judge)), 0)
        return
    with placement.crew(judge, sum(isinstance(row, Episode) for row in episodes)) as crew:
        yield from crew.map(
            row if isinstance(row, RowError) else Errand(row.id, partial(_audit, row, terms))
            for row in episodes
        )


def _audit(episode: Episode, terms: Terms, judge: Judge) -> Audit:
    """A worker that takes over from a dead one resumes its run."""
    options: dict[str, Any] = dict(episode.options)
    glossary = options.pop("glossary", terms.glossary)
    inputs = replace(terms.inputs, source=episode.source, dubs=[episode.dub], **options)
    namesake = terms.previous and terms.previous / episode.id
    previous = namesake if namesake and namesake.exists() else None
    out = terms.out / episode.id
    [audit] = run_audit(inputs, out, glossary, previous, judge, terms.profile, Watcher())
    return audit
