"""`dubjudge label`."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Self, TypeVar

from typer import Argument, Option

from dubjudge.api.judges import acoustic_judge_of
from dubjudge.api.rows import prepare_row
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.judge_options import takes_judge
from dubjudge.cli.output import stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.kinds import DIMENSION_OF_KIND
from dubjudge.formats.labelled import NO_FAULT
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.report.page import Page, open_console

MAX_FAULT_ROWS = 1_000_000
MAX_TIE_SHARE = 0.9
ALL_ROWS, TEST_ROWS = "manifest.jsonl", "test.jsonl"

Item = TypeVar("Item")


class _Progress(BatchProgress):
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
    judge: Judge,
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
    from dubjudge.training.labelling.pipeline import Labelling, label_rows
    from dubjudge.training.labelling.sources import read_input
    from dubjudge.training.labelling.summary import describe_labelling
    from dubjudge.training.labelling.teacher import Teacher
    from dubjudge.training.rows import write_rows

    if math.isnan(ties) or not 0 <= ties <= MAX_TIE_SHARE:
        raise InputError(f"--ties must be a share from 0 to {MAX_TIE_SHARE}, not {ties:g}.")
    assert isinstance(judge, Teacher)
    rules = load_profile(profile)
    run = Labelling(
        folder=out,
        teacher=judge,
        measurer=acoustic_judge_of(judge) if store_hints else None,
        decode=partial(prepare_row, profile=rules),
        profile=profile,
        fault_count=faults,
        kinds=_fault_kinds(kinds, rules),
        tie_share=ties,
        seed=seed,
        progress=_with_progress,
        warn=warn,
    )
    given = read_input(manifest)
    try:
        _check_folder(out, manifest)
        with stdout_kept_clean():
            rows, tally = label_rows(given, run)
        if rows:
            write_rows(out / ALL_ROWS, rows)
            (out / TEST_ROWS).unlink(missing_ok=True)
            if held_out := [row for row in rows if row.split == "test"]:
                write_rows(out / TEST_ROWS, held_out)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {printable(out)}: {error.strerror}.") from None

    page = Page(open_console())
    describe_labelling(page, rows, tally, out / ALL_ROWS)
    page.print()
    if not rows:
        raise InputError(f"{printable(manifest)}: no row was kept, so none was written.")
    return Exit.ROWS_IN_ERROR if tally.errors else Exit.DONE


def _fault_kinds(text: str | None, profile: Profile) -> list[str]:
    from dubjudge.faults.generator import KINDS

    known = [kind for kind in KINDS if kind != NO_FAULT]
    # The prompt tells the model what the profile ignores, and the labels must not say otherwise.
    counted = [
        kind
        for kind in known
        if profile.severity(kind, "major") and profile.weight(DIMENSION_OF_KIND[kind])
    ]
    named = (counted or known) if text is None else [kind.strip() for kind in text.split(",")]
    for kind in named:
        if kind == NO_FAULT:
            raise InputError("--kinds: pairs with no fault are set by --ties.")
        if kind not in known:
            raise InputError(
                f"--kinds: no recipe makes '{printable(kind)}'. Use {', '.join(known)}."
            )
        if kind not in counted:
            raise InputError(f"{kind} is no fault under the profile {printable(profile.name)}.")
    return list(dict.fromkeys(named))


def _check_folder(out: Path, manifest: Path) -> None:
    from dubjudge.training.labelling.journal import FILE_NAME

    is_earlier_run = (out / FILE_NAME).is_file()
    if out.exists() and not is_earlier_run and (not out.is_dir() or any(out.iterdir())):
        raise InputError(
            f"--out {printable(out)} exists, and is neither empty nor from `dubjudge label`."
        )
    for name in (ALL_ROWS, TEST_ROWS, FILE_NAME):
        if (out / name).exists() and (out / name).samefile(manifest):
            raise InputError(f"--out {printable(out)} would replace the manifest; choose another.")


def _with_progress(items: Iterable[Item], total: int, title: str) -> Iterator[Item]:
    warn(f"{title}: {total}.")
    with _Progress(total) as bar:
        for item in items:
            yield item
            bar.advance()
