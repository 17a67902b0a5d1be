"""Make a labelled set by putting known faults into approved dubs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dubjudge.api.calls import current_caller
from dubjudge.api.rows import prepare_row
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.kinds import DIMENSION_OF_KIND
from dubjudge.core.verdict import RowError
from dubjudge.faults.generator import KINDS, make_faults
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.profiles import load_profile


class FaultSet(NamedTuple):
    """How many rows of each kind were asked for and made."""

    asked: dict[str, int]
    made: Counter[str]
    kinds_with_no_recipe: list[str]  # empty unless every kind was asked for
    unusable_rows: int  # of the manifest


def make_fault_set(
    manifest: Path, out: Path, *, per_kind: int, kinds: Sequence[str] | None, seed: int
) -> FaultSet:
    """Write the audio and its `manifest.jsonl` into `out`, a new or empty folder."""
    for kind in kinds or ():
        if kind in DIMENSION_OF_KIND and kind not in KINDS:
            raise InputError(f"--kinds: {kind} cannot be made by editing a recording.")
        if kind not in KINDS:
            raise InputError(f"--kinds: unknown kind '{printable(kind)}'. Use {', '.join(KINDS)}.")
    asked = dict.fromkeys(kinds or KINDS, per_kind)
    rows = read_manifest(manifest)
    made: Counter[str] = Counter()
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"--out {printable(out)} exists and is not an empty folder.")
        lines = [line for row in rows if (line := _usable(row))]
        if not lines:
            raise InputError(f"{printable(manifest)}: none of its rows can be used.")
        with current_caller().working(sum(asked.values())) as advance:
            for row in make_faults(lines, out, asked, seed):
                made[row["fault"]] += 1
                advance()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {printable(out)}: {error.strerror}.") from None
    if not made:
        with suppress(OSError):  # so that the folder can be used again
            (out / "manifest.jsonl").unlink()
            (out / "audio").rmdir()
        raise InputError(f"{printable(manifest)}: none of its dubs can hold these kinds of fault.")
    no_recipe = [] if kinds else [kind for kind in DIMENSION_OF_KIND if kind not in KINDS]
    return FaultSet(asked, made, no_recipe, unusable_rows=len(rows) - len(lines))


def _usable(row: ManifestRow | RowError) -> ManifestRow | None:
    if isinstance(row, RowError):
        current_caller().say(f"A row was left out: {row.error}")
        return None
    try:
        prepare_row(row, load_profile("dub"))
    except InputError as error:
        current_caller().say(f"Row {row.id} was left out: {error}")
        return None
    return row
