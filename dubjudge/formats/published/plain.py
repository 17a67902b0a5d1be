"""A `rate` manifest with labels beside its rows."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

from dubjudge.core.ratings import OVERALL
from dubjudge.core.spans import Span, merge_spans
from dubjudge.formats.labelled import majority, parse_spans, parse_winner, unpacked
from dubjudge.formats.published.labels import (
    Cells,
    Defect,
    Format,
    Labels,
    answers,
    majority_says_yes,
    mean_score,
)
from dubjudge.formats.records import BadRowError

_COLUMNS = (("audio",), ("a",), ("turns",))


def plain_format(scores: Collection[str] = (), gates: Collection[str] = ()) -> Format:
    """For a rubric with these scores and gates."""
    return Format("plain", None, _COLUMNS, partial(_convert, scores=scores, gates=gates))


def _convert(
    cells: Cells, scores: Collection[str], gates: Collection[str]
) -> tuple[dict[str, object], Labels]:
    votes = Counter(parse_winner("winner", vote) for vote in answers("winner", cells.get("winner")))
    means = {
        name: mean
        for name, value in _named(cells, "score", scores)
        if (mean := mean_score(name, value)) is not None
    }
    if (mos := mean_score("mos", cells.get("mos"))) is not None:
        means.setdefault(OVERALL, mos)
    passes = {
        name: passed
        for name, value in _named(cells, "gate", gates)
        if (passed := majority_says_yes(name, value)) is not None
    }
    spans = parse_spans(cells.get("spans"), "a")
    defects = {
        kind: Defect(
            (kind,),
            is_present=True,
            spans=tuple(merge_spans(Span(*s[2:]) for s in spans or () if s.kind == kind)),
        )
        for kind in (span.kind for span in spans or ())
    }
    return cells.values, Labels(
        winner=majority(votes),
        scores=means,
        gates=passes,
        defects=defects,
        lists_every_defect=spans is not None,
        group=cells.text("text"),
        subset=cells.text("subset", "corpus"),
    )


def _named(cells: Cells, kind: str, names: Collection[str]) -> Iterator[tuple[str, object]]:
    """`noise` may be inside `scores`, or a column: `scores.noise`, `score_noise` or `noise`."""
    nested = unpacked(f"{kind}s", cells.get(f"{kind}s")) or {}
    if not isinstance(nested, dict):
        raise BadRowError(f"'{kind}s' must be an object, by name")
    if strangers := [name for name in nested if name not in names]:
        known = ", ".join(names) or "none"
        raise BadRowError(f"the rubric has no {kind} named '{strangers[0]}'; it has {known}")
    for name in names:
        yield from ((name, cells.get(each)) for each in (name, f"{kind}_{name}", f"{kind}s.{name}"))
