"""Fit the acoustic judge to a team's own labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import Field

from dubjudge.api.calls import FilePath, Monitor, checked_path, checked_seed, naming_arguments
from dubjudge.api.rows import audio_paths, prepare_row
from dubjudge.calibration import refit
from dubjudge.calibration.validation import AssessedPair, RefitResult
from dubjudge.core.errors import InputError, ModelError, describe_error
from dubjudge.core.files import check_destination, printable, replace_file
from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import LabelledRow, read_labelled
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.profiles import Profile, load_profile


class CalibrationReport(Record):
    """What `calibrate` changed, and what that gained on lines that the fit never saw."""

    calibration: str = Field(description="The new calibration's digest, as signatures name it.")
    fitted_on: str = Field(description="The rows, label sources, profile and seed, in words.")
    rows: int = Field(description="How many labelled pairs were used.")
    rows_in_error: int = Field(description="How many rows could not be read or analysed.")
    outcomes: dict[str, RefitResult] = Field(description='By dimension, and for "overall".')


def calibrate(
    labels: FilePath,
    *,
    out: FilePath,
    profile: FilePath = "dub",
    seed: int = 0,
    quality: str = "standard",
    device: str = "auto",
    cache: bool = True,
) -> CalibrationReport:
    """Fit the acoustic judge's weights to your own labels, and write them to `out`.

    Use the file as `AcousticJudge(calibration=out)`. A dimension is refitted only if it has 30
    labelled pairs from 10 source lines, and the refit is clearly better on held-out lines; the
    others keep their shipped weights. A row that cannot be used is left out, with a warning to the
    "dubjudge" logger.

    Args:
        labels: A manifest whose rows name the winner of two dubs.
        out: The JSON file to write. It is replaced in one step, once the fit is done.
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file.
        seed: Deals the source lines into folds.
        quality: As in `AcousticJudge`; give the one that you will judge with.
        device: As in `AcousticJudge`.
        cache: As in `AcousticJudge`.

    Raises:
        InputError: An argument cannot be used, no row can, or `out` is one of the inputs.
        ModelError: A model could not be fetched or run.
    """
    with naming_arguments():
        return run_calibrate(
            checked_path(labels, "labels"),
            checked_path(out, "out"),
            profile=profile,
            seed=checked_seed(seed),
            quality=quality,
            device=device,
            cache=cache,
            monitor=Monitor(),
        )


def run_calibrate(
    labels: Path,
    out: Path,
    *,
    profile: FilePath,
    seed: int,
    quality: str,
    device: str,
    cache: bool,
    monitor: Monitor,
) -> CalibrationReport:
    rules, rows = load_profile(profile), read_labelled(labels)
    readable = [row for row in rows if not isinstance(row, RowError)]
    errors = [row for row in rows if isinstance(row, RowError)]
    for error in errors:
        monitor.warn(f"A row was left out: {error.error}")
    labelled = [row for row in readable if row.labels or row.votes]
    if not labelled:
        raise InputError(f"{printable(labels)}: no usable row names a winner between two dubs.")
    audio = [path for row in readable for path in audio_paths(row.row)]
    check_destination(out, [labels, Path(profile), *audio])

    with monitor.running_models():
        judge = AcousticJudge(cache=cache, quality=quality, device=device)
        pairs = list(_assess(labelled, rules, judge, monitor))
    if not pairs:
        raise InputError(f"{printable(labels)}: none of its labelled rows could be analysed.")
    calibration, outcomes = refit.calibrate(pairs, rules, seed)
    replace_file(out, f"{calibration.model_dump_json(indent=2)}\n".encode())
    return CalibrationReport(
        calibration=calibration.digest,
        fitted_on=calibration.fitted_on,
        rows=len(pairs),
        rows_in_error=len(errors) + len(labelled) - len(pairs),
        outcomes=outcomes,
    )


def _assess(
    rows: Sequence[LabelledRow], profile: Profile, judge: AcousticJudge, monitor: Monitor
) -> Iterator[AssessedPair]:
    with monitor.count(len(rows), "row") as advance:
        for labelled in rows:
            try:
                job = prepare_row(labelled.row, profile)
                a, b = judge.appraise_dubs(job.line, *job.dubs)
            except ModelError:
                raise
            except Exception as error:  # even a bug that one clip trips must not cost the rest
                monitor.warn(f"Row {labelled.row.id} was left out: {describe_error(error)}")
            else:
                yield AssessedPair(labelled, a, b)
            advance()
