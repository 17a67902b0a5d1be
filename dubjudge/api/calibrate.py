"""Fit the acoustic judge to a team's own labels, and to its reviewers' decisions."""

import os
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from dubjudge.api.batch_runs import is_reviewable, open_reviewable
from dubjudge.api.calls import (
    Caller,
    FilePath,
    check_seed,
    checked_path,
    current_caller,
    reads_text,
)
from dubjudge.api.judges import acoustic_judge_of, resolve_judge
from dubjudge.api.rows import audio_paths, prepare_row
from dubjudge.api.runs import check_export_destination
from dubjudge.calibration import refit
from dubjudge.calibration.validation import AssessedPair, CalibrationReport
from dubjudge.calibration.waivers import Learnt, learn_cut_points
from dubjudge.core.errors import InputError, ModelError, describe_error
from dubjudge.core.files import check_destination, printable, replace_file
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import LabelledRow, read_labelled
from dubjudge.judges.acoustic.calibration import (
    FORMAT_VERSION,
    Calibration,
    shipped_calibration,
    was_lowered,
)
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.store.results import every_finding
from dubjudge.store.rulings import Ruling


@reads_text
def calibrate(
    labels: FilePath,
    *more: FilePath,
    out: FilePath,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    seed: int = 0,
    encoding: str | None = None,
) -> CalibrationReport:
    """Fit the acoustic judge to your own labels and decisions, and write the result to `out`.

    Use the file as `AcousticJudge(calibration=out)`.

    A labelled set refits the weights. A dimension is refitted only if it has 30 labelled pairs
    from 10 source lines, and the refit is clearly better on held-out lines; the others keep their
    shipped weights. A row that cannot be used is left out, with a warning to the "dubjudge" logger.

    A run's confirmed and waived findings give cut points. A kind that was waived on 5 lines gets
    quieter where the judge is no surer than it was of those. Critical findings never do.

    Args:
        labels: A manifest whose rows name the winner of two dubs, or a run as in `open_run`.
        more: Further runs. One of them all may be a manifest.
        out: The JSON file to write. It is replaced in one step, once the fit is done.
        judge: The judge whose measurements are weighed. Give it the `quality` that you will judge
            with. The fit starts from the shipped calibration, whichever this judge has.
        profile: "dub", "voice-clone", "voice-over", "game", or the path of a TOML file.
        seed: Deals the source lines into folds.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        InputError: An argument cannot be used, no row can, or `out` is one of the inputs.
        ModelError: A model could not be fetched or run.
    """
    caller = current_caller()
    paths = [checked_path(labels, "labels"), *(checked_path(each, "each run") for each in more)]
    out, acoustic = checked_path(out, "out"), acoustic_judge_of(resolve_judge(judge))
    check_seed(seed)
    rules, runs = load_profile(profile), [path for path in paths if is_reviewable(path)]
    sets = [path for path in paths if path not in runs]
    for path in sets if more else ():
        if not os.path.exists(path):  # noqa: PTH110 - it answers for any name at all
            raise InputError(f"{printable(path)}: no such run or labelled set.")
    if len(sets) > 1:
        names = " and ".join(map(printable, sets[:2]))
        raise InputError(f"{names} are not reviewed runs, and only one labelled set is taken.")
    learnt = _learn_from_runs(runs, out, caller, has_labels=bool(sets))

    labelled, errors, audio = _read_labels(sets[0], caller) if sets else ([], 0, [])
    check_destination(out, [*paths, Path(profile), *audio])
    pairs = _assess(labelled, acoustic, rules, caller) if sets else []
    if sets and not pairs:
        raise InputError(f"{printable(sets[0])}: none of its labelled rows could be analysed.")
    calibration, outcomes = refit.calibrate(pairs, rules, seed) if pairs else _as_shipped()
    if runs:
        calibration = _with_cut_points(calibration, learnt, len(runs))
    replace_file(out, f"{calibration.model_dump_json(indent=2)}\n".encode())
    return CalibrationReport(
        calibration=calibration.digest,
        fitted_on=calibration.fitted_on,
        rows=len(pairs),
        rows_in_error=errors + len(labelled) - len(pairs),
        outcomes=outcomes,
        cut_points=learnt.results,
    )


def _learn_from_runs(
    paths: Sequence[Path], out: Path, caller: Caller, *, has_labels: bool
) -> Learnt:
    rulings: list[Ruling] = []
    lowered_in: dict[str, Path] = {}
    release = f"dubjudge:{metadata.version('dubjudge')}"
    for path in paths:
        with open_reviewable(path, None, caller.say) as run:
            audits, own, has_votes = run.audits(), run.rulings(), bool(run.votes())
            check_export_destination(out, path, run, audits)
        rulings += own
        lowered_in |= {f.kind: path for a in audits for f in every_finding(a) if was_lowered(f)}
        name = printable(path)
        if not own:
            caller.say(f"{name}: no finding was confirmed or waived.")
        elif any(release not in audit.signature.split("|") for audit in audits):
            caller.say(f"{name} was judged by another release, whose confidences may differ.")
        if has_votes and not has_labels:
            caller.say(f"{name}: its votes were not used; export them, and give that file too.")
    learnt = learn_cut_points(rulings)
    for kind, path in lowered_in.items():
        if "major" not in learnt.cut_points.get(kind, {}):
            caller.say(
                f"{printable(path)} was judged with a cut point for {kind}, which these decisions "
                "do not give. To keep it, give the runs that it was learnt from too."
            )
    return learnt


def _read_labels(path: Path, caller: Caller) -> tuple[list[LabelledRow], int, list[Path]]:
    """The rows that name a winner, how many could not be read, and every row's audio."""
    rows = read_labelled(path)
    readable = [row for row in rows if not isinstance(row, RowError)]
    errors = [row for row in rows if isinstance(row, RowError)]
    for error in errors:
        caller.say(f"A row was left out: {error.error}")
    labelled = [row for row in readable if row.labels or row.votes]
    if not labelled:
        raise InputError(f"{printable(path)}: no usable row names a winner between two dubs.")
    return labelled, len(errors), [each for row in readable for each in audio_paths(row.row)]


def _assess(
    labelled: Sequence[LabelledRow], acoustic: AcousticJudge, rules: Profile, caller: Caller
) -> list[AssessedPair]:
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
    return pairs


def _as_shipped() -> refit.Refit:
    shipped = shipped_calibration()
    fitted_on = f"The weights are those of the shipped calibration {shipped.digest}."
    return refit.Refit(shipped.model_copy(update={"fitted_on": fitted_on}), {})


def _with_cut_points(calibration: Calibration, learnt: Learnt, runs: int) -> Calibration:
    results = learnt.results.values()
    fitted_on = (
        f"Runs: {runs}. Waived: {sum(each.waived for each in results)}. "
        f"Confirmed: {sum(each.confirmed for each in results)}. "
        f"Cut points moved: {', '.join(learnt.cut_points) or 'none'}. {calibration.fitted_on}"
    )
    version = FORMAT_VERSION if learnt.cut_points else calibration.format_version
    return calibration.model_copy(
        update={"format_version": version, "fitted_on": fitted_on, "cut_points": learnt.cut_points}
    )
