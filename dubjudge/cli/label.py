"""`dubjudge label`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from typer import Argument, Option

from dubjudge.cli import options
from dubjudge.cli.options import takes_judge
from dubjudge.cli.output import Exit, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.report.page import Page, open_console

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge

MAX_FAULT_ROWS = 1_000_000


class _UntitledProgress(BatchProgress):
    def __enter__(self) -> Self:
        return self


@takes_judge
def label(
    manifest: Annotated[
        Path,
        Argument(
            metavar="MANIFEST",
            help="Pairs of dubs, with or without labels, and approved dubs: rows with no b.",
        ),
    ],
    out: Annotated[
        Path, Option("--out", metavar="FOLDER", help="A new folder, or an earlier run's to resume.")
    ],
    *,
    judge: "Judge",
    profile: options.ProfileName = "dub",
    faults: Annotated[
        int | None,
        Option(
            "--faults",
            metavar="N",
            min=0,
            max=MAX_FAULT_ROWS,
            help="Rows to make from the approved dubs; 4 per dub by default.",
        ),
    ] = None,
    kinds: Annotated[
        str | None, options.text_option("--kinds", "A,B", "Make only these kinds of fault.")
    ] = None,
    ties: Annotated[
        float,
        Option("--ties", metavar="SHARE", help="Overall ties: made rows have this share of them."),
    ] = 0.2,
    store_hints: Annotated[
        bool, Option("--store-hints", help="Measure every row, to train a model that gets hints.")
    ] = False,
    seed: Annotated[
        int, Option("--seed", metavar="N", min=0, help="The same seed gives the same rows.")
    ] = 0,
) -> Exit:
    """Make rows to train an omni judge on. The judge is the teacher."""
    from dubjudge.api import label as labelling
    from dubjudge.training.labelling.terminal import describe_labelling

    with stdout_kept_clean():
        rows, omitted = labelling.label(
            manifest,
            out,
            judge=judge,
            profile=profile,
            faults=faults,
            kinds=kinds,
            ties=ties,
            store_hints=store_hints,
            seed=seed,
            progress=_with_progress,
            warn=warn,
        )
    page = Page(open_console())
    describe_labelling(page, rows, omitted, out / labelling.ALL_ROWS)
    page.print()
    if not rows:
        raise InputError(f"{printable(manifest)}: no row was kept, so none was written.")
    return Exit.ROWS_IN_ERROR if omitted.errors else Exit.DONE


def _with_progress(items: Iterable[Any], total: int, title: str) -> Iterator[Any]:
    warn(f"{title}: {total}.")
    with _UntitledProgress(total) as bar:
        for item in items:
            yield item
            bar.advance()
