"""Make the rows that an omni judge is trained on, and write them to a folder."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dubjudge.api.judges import acoustic_judge_of
from dubjudge.api.rows import prepare_row
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.kinds import DIMENSION_OF_KIND
from dubjudge.faults.generator import KINDS
from dubjudge.formats.labelled import NO_FAULT
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.training.labelling.inputs import read_input
from dubjudge.training.labelling.pipeline import label_rows
from dubjudge.training.labelling.run import JOURNAL_FILE, Labelling, Omissions
from dubjudge.training.labelling.teacher import Teacher
from dubjudge.training.rows import TrainingRow, write_rows

MAX_TIE_SHARE = 0.9
ALL_ROWS, TEST_ROWS = "manifest.jsonl", "test.jsonl"


def label(
    manifest: Path,
    out: Path,
    *,
    judge: Judge,
    profile: str,
    faults: int | None,
    kinds: str | None,
    ties: float,
    store_hints: bool,
    seed: int,
    progress: Callable[[Iterable[Any], int, str], Iterator[Any]],
    warn: Callable[[str], None],
) -> tuple[list[TrainingRow], Omissions]:
    """The rows that were written, and what was left out. See `dubjudge label --help`."""
    if math.isnan(ties) or not 0 <= ties <= MAX_TIE_SHARE:
        raise InputError(f"--ties must be a share from 0 to {MAX_TIE_SHARE}, not {ties:g}.")
    assert isinstance(judge, Teacher)
    rules = load_profile(profile)
    decode, fault_kinds = partial(prepare_row, profile=rules), _fault_kinds(kinds, rules)
    run = Labelling(out, decode, profile, faults, fault_kinds, ties, seed, progress, warn)
    given = read_input(manifest)
    try:
        _check_folder(out, manifest)
        rows = label_rows(given, run, judge, acoustic_judge_of(judge) if store_hints else None)
        if rows:
            write_rows(out / ALL_ROWS, rows)
            (out / TEST_ROWS).unlink(missing_ok=True)
            if held_out := [row for row in rows if row.split == "test"]:
                write_rows(out / TEST_ROWS, held_out)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {printable(out)}: {error.strerror}.") from None
    return rows, run.omitted


def _fault_kinds(text: str | None, profile: Profile) -> list[str]:
    known = [kind for kind in KINDS if kind != NO_FAULT]
    # The prompt tells the model what the profile ignores, and the labels must not say otherwise.
    counted = [
        kind
        for kind in known
        if profile.severity(kind, "critical") and profile.weight(DIMENSION_OF_KIND[kind])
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

    is_earlier_run = (out / JOURNAL_FILE).is_file()
    if out.exists() and not is_earlier_run and (not out.is_dir() or any(out.iterdir())):
        raise InputError(
            f"--out {printable(out)} exists, and is neither empty nor from `dubjudge label`."
        )
    for name in (ALL_ROWS, TEST_ROWS, JOURNAL_FILE):
        if (out / name).exists() and (out / name).samefile(manifest):
            raise InputError(f"--out {printable(out)} would replace the manifest; choose another.")
