"""`dubjudge faults`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

from typer import Argument, Option

from dubjudge.api.rows import prepare_row
from dubjudge.cli.exits import Exit
from dubjudge.cli.output import stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.kinds import DIMENSION_OF_KIND
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.profiles import load_profile
from dubjudge.report.page import Page, open_console

MAX_PER_KIND = 1000


class _Progress(BatchProgress):
    def __enter__(self) -> Self:
        warn(f"Rows to make: {self._total}.")
        return self


def faults(
    manifest: Annotated[
        Path, Argument(metavar="MANIFEST", help="A row per approved dub: reference and a.")
    ],
    out: Annotated[Path, Option("--out", metavar="FOLDER", help="A new or empty folder.")],
    per_kind: Annotated[
        int, Option("--per-kind", metavar="N", min=1, max=MAX_PER_KIND, help="Rows of each kind.")
    ] = 10,
    kinds: Annotated[
        str | None, Option("--kinds", metavar="A,B", help="Only these kinds; `none` is no fault.")
    ] = None,
    seed: Annotated[
        int, Option("--seed", metavar="N", min=0, help="The same seed gives the same set.")
    ] = 0,
) -> Exit:
    """Make a labelled set by putting known faults into approved dubs."""
    from dubjudge.faults.generator import KINDS, make_faults

    counts = dict.fromkeys(KINDS if kinds is None else _named_kinds(kinds, KINDS), per_kind)
    rows = read_manifest(manifest)
    made: Counter[str] = Counter()
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"--out {printable(out)} exists and is not an empty folder.")
        lines = [line for row in rows if (line := _usable(row))]
        if not lines:
            raise InputError(f"{printable(manifest)}: none of its rows can be used.")
        with stdout_kept_clean(), _Progress(sum(counts.values())) as bar:
            for row in make_faults(lines, out, counts, seed):
                made[row["fault"]] += 1
                bar.advance()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {printable(out)}: {error.strerror}.") from None
    if not made:
        with suppress(OSError):  # so that the folder can be used again
            (out / "manifest.jsonl").unlink()
            (out / "audio").rmdir()
        raise InputError(f"{printable(manifest)}: none of its dubs can hold these kinds of fault.")

    no_recipe = [kind for kind in DIMENSION_OF_KIND if kind not in KINDS] if kinds is None else []
    _print_summary(out, counts, made, no_recipe)
    return Exit.ROWS_IN_ERROR if len(lines) < len(rows) else Exit.DONE


def _named_kinds(text: str, known: tuple[str, ...]) -> list[str]:
    named = [kind.strip() for kind in text.split(",")]
    for kind in named:
        if kind in DIMENSION_OF_KIND and kind not in known:
            raise InputError(f"--kinds: {kind} cannot be made by editing a recording.")
        if kind not in known:
            raise InputError(f"--kinds: unknown kind '{printable(kind)}'. Use {', '.join(known)}.")
    return named


def _usable(row: ManifestRow | RowError) -> ManifestRow | None:
    if isinstance(row, RowError):
        warn(f"A row was left out: {row.error}")
        return None
    try:
        prepare_row(row, load_profile("dub"))
    except InputError as error:
        warn(f"Row {row.id} was left out: {error}")
        return None
    return row


def _print_summary(
    out: Path, counts: dict[str, int], made: Counter[str], no_recipe: list[str]
) -> None:
    page = Page(open_console())
    page.line(f"Wrote {made.total()} of {sum(counts.values())} rows to {out / 'manifest.jsonl'}.")
    short = [f"{kind} ({made[kind]})" for kind, count in counts.items() if 0 < made[kind] < count]
    for lead, names in (
        ("Fewer rows than asked, for want of suitable dubs", short),
        ("Not made, for want of suitable dubs", [kind for kind in counts if not made[kind]]),
        ("Not made, since no edit gives them", no_recipe),
    ):
        if names:
            page.line(f"{lead}: {', '.join(names)}.")
    page.print()
