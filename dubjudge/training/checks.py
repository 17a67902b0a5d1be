"""What a check of one dub should say, from a row on two. Audits ask only that question."""

from collections.abc import Callable
from typing import Any, get_args

from dubjudge.core.kinds import DIMENSION_OF_KIND, DIMENSIONS, KINDS
from dubjudge.evaluation.dub_measures import clean_sides, known_faults
from dubjudge.formats.labelled import LabelledRow, LabelledSpan
from dubjudge.judges.omni.grammar import MAX_SPANS, AnyKind, CheckAnswer, WrittenAnchor
from dubjudge.judges.profiles import Profile

OFFERED_KINDS: tuple[str, ...] = get_args(AnyKind)
# A recipe's strength runs from "audible if one listens for it" at 0 to gross at 1.
MIN_MAJOR_STRENGTH = 0.3


def constructed_checks(
    labelled: LabelledRow, profile: Profile, duration_s: Callable[[str], float]
) -> dict[str, CheckAnswer]:
    """By side, for each dub whose worth follows from how the row was made.

    A winner alone says nothing: both dubs may be acceptable, or neither.
    """
    clean = clean_sides(labelled)
    answers = {side: _answer(dict.fromkeys(DIMENSIONS, "good"), []) for side in clean}
    for side, kinds in known_faults(labelled).items():
        if any(kind not in OFFERED_KINDS or KINDS[kind].is_matter_of_degree for kind in kinds):
            continue
        spans = [span for span in labelled.spans or () if span.candidate == side]
        lasting = sorted(kinds - {span.kind for span in spans})
        spans += [LabelledSpan(side, kind, 0.0, duration_s(side)) for kind in lasting]
        # What ties with a clean dub is as good as it.
        tied = [name for name in DIMENSIONS if clean and labelled.labels.get(name) == "tie"]
        ratings: dict[str, str] = dict.fromkeys(tied, "good")
        faults = []
        for span in spans:
            name = DIMENSION_OF_KIND[span.kind]
            is_minor = is_mild(labelled) and name != "content"  # one wrong word is objected to
            severity = profile.severity(span.kind, "minor" if is_minor else "major")
            if severity in (None, "minor"):
                ratings.setdefault(name, "good")
            else:
                ratings[name] = "flawed"
            if severity is not None:
                faults.append(written_fault(span, severity == "minor"))
        answers[side] = _answer(ratings, faults)
    return dict(sorted(answers.items()))


def _answer(ratings: dict[str, str], faults: list[dict[str, str]]) -> CheckAnswer:
    """A sentence that is not known is left blank, and the judge shows the measured one."""
    dimensions: dict[str, Any] = {}
    for name in DIMENSIONS:
        kinds = {fault["kind"] for fault in faults if DIMENSION_OF_KIND[fault["kind"]] == name}
        observation = f"{named(kinds).capitalize()}." if kinds else ""
        dimensions[name] = {"observation": observation, "rating": ratings.get(name, "unknown")}
    worst_first = sorted(faults, key=lambda f: (f["severity"] == "minor", float(f["start_s"])))
    return CheckAnswer.model_validate(
        {
            "anchor": dict.fromkeys(WrittenAnchor.model_fields, ""),
            "dimensions": dimensions,
            "faults": worst_first[:MAX_SPANS],
        }
    )


def ratings_of(answer: CheckAnswer) -> dict[str, str]:
    """As labels are: a dimension that is unknown has none."""
    return {name: each.rating for name, each in answer.dimensions if each.rating != "unknown"}


def is_mild(labelled: LabelledRow) -> bool:
    strength = labelled.row.extra.get("strength")
    return isinstance(strength, float) and strength < MIN_MAJOR_STRENGTH


def written_fault(span: LabelledSpan, is_minor: bool) -> dict[str, str]:
    """As a model writes it."""
    return {
        "kind": span.kind,
        "start_s": f"{span.start_s:.1f}",
        "end_s": f"{span.end_s:.1f}",
        "severity": "minor" if is_minor else "major",
    }


def named(kinds: set[str]) -> str:
    return ", ".join(sorted(kinds)).replace("_", " ")
