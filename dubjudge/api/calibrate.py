"""Fit the acoustic judge to a team's own labels."""

from pathlib import Path

from dubjudge.api.calls import FilePath, check_seed, checked_path, current_caller
from dubjudge.api.judges import acoustic_judge_of, resolve_judge
from dubjudge.api.rows import audio_paths, prepare_row
from dubjudge.calibration import refit
from dubjudge.calibration.validation import AssessedPair, CalibrationReport
from dubjudge.core.errors import InputError, ModelError, describe_error
from dubjudge.core.files import check_destination, printable, replace_file
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import read_labelled
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import load_profile


def calibrate(
    labels: FilePath,
    *,
    out: FilePath,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    seed: int = 0,
) -> CalibrationReport:
    """Fit the acoustic judge's weights to your own labels, and write them to `out`.

    Use the file as `AcousticJudge(calibration=out)`. A dimension is refitted only if it has 30
    labelled pairs from 10 source lines, and the refit is clearly better on held-out lines; the
    others keep their shipped weights. A row that cannot be used is left out, with a warning to the
    "dubjudge" logger.

    Args:
        labels: A manifest whose rows name the winner of two dubs.
        out: The JSON file to write. It is replaced in one step, once the fit is done.
        judge: The judge whose measurements are weighed. Give it the `quality` that you will judge
            with. The fit starts from the shipped calibration, whichever this judge has.
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file.
        seed: Deals the source lines into folds.

    Raises:
        InputError: An argument cannot be used, no row can, or `out` is one of the inputs.
        ModelError: A model could not be fetched or run.
    """
    caller, labels = current_caller(), checked_path(labels, "labels")
    out, acoustic = checked_path(out, "out"), acoustic_judge_of(resolve_judge(judge))
    check_seed(seed)
    rules, rows = load_profile(profile), read_labelled(labels)
    readable = [row for row in rows if not isinstance(row, RowError)]
    errors = [row for row in rows if isinstance(row, RowError)]
    for error in errors:
        caller.say(f"A row was left out: {error.error}")
    labelled = [row for row in readable if row.labels or row.votes]
    if not labelled:
        raise InputError(f"{printable(labels)}: no usable row names a winner between two dubs.")
    audio = [path for row in readable for path in audio_paths(row.row)]
    check_destination(out, [labels, Path(profile), *audio])

    pairs = []
    with caller.working(len(labelled)) as advance:
        for each in labelled:
            try:
                job = prepare_row(each.row, rules)
                pairs.append(AssessedPair(each, *acoustic.appraise_dubs(job.line, *job.dubs)))
            except ModelError:
                raise
            except Exception as error:  # even a bug that one clip trips must not cost the rest
                caller.say(f"Row {each.row.id} was left out: {describe_error(error)}")
            advance()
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
