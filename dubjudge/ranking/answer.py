"""Which system is best, and at what, in words. Only a gap is reported as a lead."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dubjudge.evaluation.tables import counted
from dubjudge.ranking.figures import OVERALL, Board, Rates


def answer(boards: Mapping[str, Board], rates: Mapping[str, Rates]) -> str:
    if not any(board.comparisons for board in boards.values()):
        return "Nothing could be compared, so the ranking is unknown."
    dimensions = {name: board for name, board in boards.items() if name != OVERALL}
    best_at: dict[str, list[str]] = defaultdict(list)
    behind_at: dict[str, list[str]] = defaultdict(list)
    for name, board in dimensions.items():
        if board.best:
            best_at[board.best].append(name)
        else:
            for place in board.places:
                if place.rank and place.rank > 1:
                    behind_at[place.system].append(name)

    clauses = []
    if overall := boards.get(OVERALL):
        also = best_at.pop(overall.best, None) if overall.best else None
        clauses.append(_overall(overall) + (f" and at {joined(also)}" if also else ""))
    clauses += [f"{system} is best at {joined(names)}" for system, names in best_at.items()]
    trailers: dict[str, list[str]] = defaultdict(list)
    for system, names in behind_at.items():
        trailers[joined(names)].append(system)
    clauses += [
        f"{joined(systems)} {'trails' if len(systems) == 1 else 'trail'} at {names}"
        for names, systems in trailers.items()
    ]
    sentences = ["; ".join(clauses) or "No system is clearly best in any dimension"]
    if unknown := [name for name, board in dimensions.items() if not board.comparisons]:
        sentences.append(f"Could not be judged: {joined(unknown)}")
    if overall and overall.comparisons:
        sentences += _caveats(overall, rates)
    return " ".join(f"{sentence}." for sentence in sentences)


def joined(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _leaders(board: Board) -> list[str]:
    return [place.system for place in board.places if place.rank == 1]


def _overall(board: Board) -> str:
    if not board.comparisons:
        return "Which is best overall is unknown"
    if board.best:
        return f"{board.best} is best overall"
    if not any(gap.is_gap for gap in board.gaps):
        return f"No system is best overall: there is no gap in {counted(board.lines, 'line')}"
    leaders = _leaders(board)
    if len(leaders) == 1:
        clear = {leaders[0], *(s for p in board.places if p.system in leaders for s in p.ahead_of)}
        close = [p.system for p in board.places if p.rank and p.system not in clear]
        return f"{leaders[0]} leads overall, with no gap to {joined(close)}"
    return f"{joined(leaders)} lead overall, with no gap between them"


def _caveats(board: Board, rates: Mapping[str, Rates]) -> list[str]:
    """What would make the lead less than it seems."""
    sentences = []
    if unranked := [place.system for place in board.places if place.rank is None]:
        sentences.append(f"{joined(unranked)} could not be compared with the others")
    for system in _leaders(board):
        if (own := rates.get(system)) and (absent := own.missing + own.unreadable):
            sentences.append(
                f"{system} lacks {absent} of its {counted(own.failure.n, 'take')}, "
                "and is ranked on the rest"
            )
    return sentences
