"""`dubjudge faults`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from typer import Argument, Option

from dubjudge.cli.caller import CommandLine
from dubjudge.cli.output import Exit, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.report.page import Page, open_console

if TYPE_CHECKING:
    from dubjudge.api.faults import FaultSet

MAX_PER_KIND = 1000


class _FaultProgress(BatchProgress):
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
    from dubjudge.api.faults import make_fault_set  # it imports the models, which --help need not

    named = None if kinds is None else [kind.strip() for kind in kinds.split(",")]
    with CommandLine(progress=_FaultProgress):
        written = make_fault_set(manifest, out, per_kind=per_kind, kinds=named, seed=seed)
    _print_summary(out, written)
    return Exit.ROWS_IN_ERROR if written.unusable_rows else Exit.DONE


def _print_summary(out: Path, written: "FaultSet") -> None:
    page, counts, made = Page(open_console()), written.asked, written.made
    page.line(f"Wrote {made.total()} of {sum(counts.values())} rows to {out / 'manifest.jsonl'}.")
    short = [f"{kind} ({made[kind]})" for kind, count in counts.items() if 0 < made[kind] < count]
    for lead, names in (
        ("Fewer rows than asked, for want of suitable dubs", short),
        ("Not made, for want of suitable dubs", [kind for kind in counts if not made[kind]]),
        ("Not made, since no edit gives them", written.kinds_with_no_recipe),
    ):
        if names:
            page.line(f"{lead}: {', '.join(names)}.")
    page.print()
