"""Work with a finished run: read it, decide on its findings, export it, and import answers."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from dubjudge.api.batch_runs import open_reviewable
from dubjudge.api.calls import FilePath, checked_path, optional_path, reads_text
from dubjudge.core.audit import Audit, Decision
from dubjudge.core.errors import InputError, visible
from dubjudge.core.files import check_destination, names_stdout, open_input, printable, replace_file
from dubjudge.exports import answers as answer_sheets
from dubjudge.exports.registry import FORMATS, ExportRequest, format_name, list_dubs
from dubjudge.formats.timecode import settle_clock
from dubjudge.store.run import Run

if TYPE_CHECKING:
    from dubjudge.programme.media import Picture

DecisionAction = Literal["confirm", "waive", "reopen", "comment"]

FORMAT_NAMES = tuple(FORMATS)
# The store, its journal and the audit's lock, whether or not they exist just now.
_RUN_FILE_PREFIXES = ("run.sqlite", "audit.lock")
_FLAG = re.compile(r"(?<!\S)--(format|out|dub|fps|start|manifest)(?: FILE)?(?=[.,:;]?(?:\s|$))")


class Exported(NamedTuple):
    data: bytes
    paths: list[Path]  # empty if the data is for standard output


@reads_text
def open_run(
    run: FilePath, *, manifest: FilePath | None = None, encoding: str | None = None
) -> list[Audit]:
    """Read a run as it now stands, and return an `Audit` per dub, as `audit` does.

    Reviewers' work is applied: each audit has its `decisions` and the findings that they added,
    and a waived finding no longer counts towards a status. Nothing stays open.

    Args:
        run: The folder that `audit` wrote, or the results file of `dubjudge batch`. That file is
            first imported into a run beside it, whose dubs are named "A" and "B".
        manifest: For a batch's results, the manifest that was judged, if it is not found.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        DubjudgeError: The run is missing, unfinished or damaged.
    """
    with _naming_arguments():
        path = checked_path(run, "run")
        with open_reviewable(path, optional_path(manifest, "manifest"), _log) as opened:
            _warn_if_outdated(opened, path, _log)
            return opened.audits()


@reads_text
def decide(
    run: FilePath,
    finding_id: str,
    action: DecisionAction,
    *,
    dub: int | FilePath | None = None,
    comment: str = "",
    reviewer: str | None = None,
    manifest: FilePath | None = None,
    encoding: str | None = None,
) -> Decision:
    """Record a decision on a finding, as the review page does, and return it.

    It is on disk when this returns. The run may be open in `dubjudge review` meanwhile.

    Args:
        run: As in `open_run`.
        finding_id: The finding's `id`, such as "12:click:1".
        action: "confirm" that it needs mending, "waive" it so that it no longer counts, "reopen"
            it to undo either, or only "comment".
        dub: Whose finding it is: the dub's number from 1, its path or its file's name. A run with
            several dubs needs this, since their findings share ids.
        comment: The reason, or a direction for the studio. The exports show it.
        reviewer: Who decided.
        manifest: As in `open_run`.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        DubjudgeError: An argument cannot be used, the dub has no such finding, or the run cannot
            be read or written.
    """
    from dubjudge.api.job import checked_text

    if action not in (actions := get_args(DecisionAction)):
        raise InputError(f"action must be one of {', '.join(actions)}, not '{printable(action)}'.")
    if checked_text(finding_id, "finding_id") is None:
        raise InputError("finding_id must be the id of a finding.")
    decision = Decision(
        finding_id=finding_id,
        action=action,
        comment=checked_text(comment, "comment") or "",
        reviewer=checked_text(reviewer, "reviewer"),
        at=datetime.now(UTC),
    )
    if action == "comment" and not decision.comment:
        raise InputError("The action 'comment' needs a comment.")
    path = checked_path(run, "run")
    with (
        _naming_arguments(),
        open_reviewable(path, optional_path(manifest, "manifest"), _log) as opened,
    ):
        names = opened.dub_names()
        if dub is None and len(names) > 1:
            raise InputError(f"{printable(path)} has several dubs; give `dub`: {list_dubs(names)}.")
        position = 0 if dub is None else _position_of_dub(names, dub)
        if not opened.has_finding(position, finding_id):
            raise InputError(
                f"{printable(path)}: {printable(names[position])} has no finding "
                f"'{printable(finding_id)}'."
            )
        opened.decide(position, decision)
    return decision


@reads_text
def export(
    run: FilePath,
    format: str,
    out: FilePath,
    *,
    dub: int | FilePath | None = None,
    fps: str | float | None = None,
    start: str | None = None,
    with_minor: bool = False,
    confirmed_only: bool = False,
    manifest: FilePath | None = None,
    encoding: str | None = None,
) -> list[Path]:
    """Write a run as a report, a page, a pickup list, markers or labels, as `dubjudge export` does.

    An earlier export is replaced in one step, and never an input or a file of the run. What the
    command would say on standard error is logged as a warning of the "dubjudge" logger.

    Args:
        run: As in `open_run`.
        format: "jsonl", "csv", "xlsx", "html", "pickups", "votes", or an editor's markers:
            "audacity", "reaper", "resolve", "avid", "audition" or "protools".
        out: The file to write. Pickups are a table if it ends in ".csv", and else text.
        dub: Only this dub: its number from 1, its path or its file's name. Markers hold one dub.
        fps: The frame rate for timecode, such as 25 or "29.97df", in place of the run's.
        start: The timecode at which the tracks start, in place of the run's.
        with_minor: Whether markers, pickups and the page also get the minor findings.
        confirmed_only: Whether to leave out what no reviewer has confirmed or added.
        manifest: As in `open_run`.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Returns:
        The files written: `out`, and for "votes" then each clip in the folder beside it.

    Raises:
        DubjudgeError: An argument cannot be used, the run cannot be read, or a file cannot be
            written.
    """
    if not isinstance(format, str):
        raise InputError(f"format must be text, not {type(format).__name__}.")
    if _is_stream(destination := checked_path(out, "out")):
        raise InputError(f"out must be a file, and {printable(out)} is standard output.")
    with _naming_arguments():
        return write_export(
            checked_path(run, "run"),
            format,
            destination,
            dub=dub,
            fps=None if fps is None else str(fps),
            start=None if start is None else str(start),
            with_minor=with_minor,
            confirmed_only=confirmed_only,
            manifest=optional_path(manifest, "manifest"),
            warn=_log,
        ).paths


@reads_text
def import_answers(
    run: FilePath,
    answers: FilePath,
    *,
    manifest: FilePath | None = None,
    encoding: str | None = None,
) -> list[Audit]:
    """Read a studio's answers back into a run, as `dubjudge import` does.

    Either every answer is saved or none is, and importing a sheet twice changes nothing.

    Args:
        run: As in `open_run`: the run that the report came from, or a later delivery's.
        answers: The "xlsx" export, with the Answer column of its Pickups sheet filled in.
        manifest: As in `open_run`.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Returns:
        The run as `open_run` gives it. Each audit has its `answers`.

    Raises:
        DubjudgeError: The sheet is another run's, a row cannot be read, or the run cannot be read
            or written.
    """
    with _naming_arguments():
        paths = checked_path(run, "run"), checked_path(answers, "answers")
        imported, audits = read_answer_sheet(*paths, optional_path(manifest, "manifest"), _log)
    if imported.gone:
        _log(imported.describe())
    return audits


def read_answer_sheet(
    path: Path, sheet: Path, manifest: Path | None, warn: Callable[[str], None]
) -> tuple[answer_sheets.Imported, list[Audit]]:
    """The work of `import_answers`."""
    with open_input(sheet) as file:
        data = file.read(answer_sheets.MAX_SHEET_MB * 2**20 + 1)
    with open_reviewable(path, manifest, warn) as run:
        return answer_sheets.import_answers(run, data, str(sheet)), run.audits()


def write_export(
    path: Path,
    format: str | None,
    out: Path | None,
    *,
    dub: int | FilePath | None,
    fps: str | None,
    start: str | None,
    with_minor: bool,
    confirmed_only: bool,
    manifest: Path | None,
    warn: Callable[[str], None],
) -> Exported:
    """The work of `export`. If `out` is None or standard output, the caller prints the data."""
    name = format_name(format, out.suffix.lower() if out else "")
    chosen = FORMATS[name]
    if chosen.binary_header and out is None:
        raise InputError(f"The {name} format is not text; give --out FILE.")
    if out and _is_stream(out):
        out = None
    if chosen.needs_every_dub and dub is not None:
        raise InputError(f"{chosen.needs_every_dub}; leave out --dub.")
    if confirmed_only and chosen.is_whole_record:
        raise InputError(f"The {name} format is a whole record; leave out --confirmed-only.")

    with open_reviewable(path, manifest, warn) as run:
        audits = run.audits()
        clock = settle_clock(run.clock(), fps, start)
        if out:
            check_export_destination(out, path, run, audits, chosen.binary_header)
        position = None if dub is None else _position_of_dub([a.dub for a in audits], dub)
        if position is not None:
            audits = [audits[position]]
        picture = _picture(run, warn) if chosen.has_stills else None
        request = ExportRequest(
            run, audits, clock, warn, with_minor, out, confirmed_only, position, picture
        )
        data = chosen.write(request)
        if (fps or start) and (clock.rate is None or clock.start_s is None):
            warn(f"Timecode is left out: it needs {'--start' if fps else '--fps'} too.")
        _warn_if_outdated(run, path, warn)
    if out is None:
        return Exported(data, [])
    replace_file(out, data)
    return Exported(data, [out, *request.saved])


def _picture(run: Run, warn: Callable[[str], None]) -> "Picture | None":
    from dubjudge.programme.media import find_picture

    try:
        return find_picture(run)
    except InputError as error:
        warn(f"The page has no stills. {error}")
        return None


def _position_of_dub(names: Sequence[str], dub: int | FilePath) -> int:
    """By number from 1, path, file name or stem: the first of these that fits exactly one dub."""
    wanted = os.fspath(dub) if isinstance(dub, os.PathLike) else str(dub)
    paths = [PurePath(name) for name in names]
    for spellings in (
        [str(number) for number in range(1, len(paths) + 1)],
        [str(path) for path in paths],
        [path.name for path in paths],
        [path.stem for path in paths],
    ):
        if spellings.count(str(PurePath(wanted))) == 1:
            return spellings.index(str(PurePath(wanted)))
    raise InputError(f"--dub '{printable(wanted)}' does not name one dub; give {list_dubs(names)}.")


def _is_stream(out: Path) -> bool:
    return str(out) == "-" or names_stdout(out)


def check_export_destination(
    out: Path, path: Path, run: Run, audits: Sequence[Audit], own_header: bytes = b""
) -> None:
    """Refuse an `out` that is a file of the run at `path`, or one that its audit read."""
    target = Path(os.path.realpath(out))
    is_inside = target.parent.is_dir() and target.parent.samefile(run.folder)
    if is_inside and target.name.lower().startswith(_RUN_FILE_PREFIXES):
        raise InputError(f"--out {printable(out)} is one of the run's files; choose another file.")
    check_destination(out, [path, *_inputs(run, audits)], own_header=own_header)


def _inputs(run: Run, audits: Sequence[Audit]) -> Iterator[Path]:
    """The files that the audit read. Audio that is not listed is spared for not being text."""
    yield from map(Path, run.setting("inputs") or ())
    yield from (Path(name) for audit in audits for name in (audit.source, audit.dub))


def _warn_if_outdated(run: Run, path: Path, warn: Callable[[str], None]) -> None:
    if not run.is_current:
        warn(f"{path}: a later audit has not finished, so these are the earlier results.")


def _log(message: str) -> None:
    logging.getLogger("dubjudge").warning(visible(_FLAG.sub(r"`\1`", message)))


@contextmanager
def _naming_arguments() -> Iterator[None]:
    """Messages name the command's flags. A caller in Python has arguments of the same names."""
    try:
        yield
    except InputError as error:
        named = str(error).replace("--confirmed-only", "`confirmed_only`")
        error.args = (_FLAG.sub(r"`\1`", named),)
        raise
