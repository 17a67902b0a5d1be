"""From plain records of who beat whom to a leaderboard per dimension. No judge is involved."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from dubjudge.core.ratings import OVERALL
from dubjudge.evaluation.figures import NO_DATA, Estimate
from dubjudge.evaluation.metrics import RESAMPLES, Numbers
from dubjudge.ranking.figures import Board, Gap, Match, Ranking, Rates, Standing, Submission
from dubjudge.ranking.strengths import Fit, fit_with_intervals, rate_interval
from dubjudge.report.facts import counted

_SHARE_OF_A = {"A": 1.0, "tie": 0.5, "B": 0.0}


def rank_systems(
    matches: Iterable[Match],
    submissions: Sequence[Submission] = (),
    dimensions: Sequence[str] = (),
    seed: int = 0,
) -> Ranking:
    """`dimensions` get a board each, in that order, even with no match. Any others follow."""
    by_dimension: dict[str, list[Match]] = {name: [] for name in dimensions}
    lines, names = {each.line for each in submissions}, {each.system for each in submissions}
    for match in matches:
        by_dimension.setdefault(match.dimension, []).append(match)
        lines.add(match.line)
        names.update((match.a, match.b))
    # Lines and systems are sorted, so that the order of the input changes no figure.
    systems = sorted(names)
    boards = {name: leaderboard(each, systems, seed) for name, each in by_dimension.items()}
    rates = {
        system: _rates([each for each in submissions if each.system == system], seed)
        for system in (systems if submissions else ())
    }
    return Ranking(
        answer=_answer(boards, rates),
        systems=tuple(systems),
        source_lines=len(lines),
        boards=boards,
        rates=rates,
        resamples=RESAMPLES,
        seed=seed,
    )


def leaderboard(matches: Sequence[Match], systems: Sequence[str], seed: int) -> Board:
    """One dimension's. A system that no chain of matches joins to the rest has no rank."""
    known = [match for match in matches if match.winner != "unknown"]
    ranked = _largest_group(known)
    used = [match for match in known if match.a in ranked]
    places: list[Standing] = []
    gaps: list[Gap] = []
    if used:
        fit = fit_with_intervals(_wins_by_line(used, ranked), seed)
        order = np.argsort(-fit.win_rates.round(4), kind="stable").tolist()
        gaps = [_gap(fit, ranked, *pair) for pair in combinations(order, 2)]
        places = _places(fit, ranked, order, gaps)
    best = next((place.system for place in places if place.lowest_rank == 1), None)
    worst = next((place.system for place in places if place.rank == len(ranked)), None)
    places += [Standing(system=system) for system in systems if system not in ranked]
    return Board(
        lines=len({match.line for match in used}),
        comparisons=len(used),
        unknown_comparisons=len(matches) - len(known),
        best=best,
        worst=worst,
        places=tuple(places),
        gaps=tuple(gaps),
    )


def joined(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _largest_group(matches: Sequence[Match]) -> list[str]:
    groups: list[set[str]] = []
    for pair in {frozenset((match.a, match.b)) for match in matches}:
        merged = set(pair).union(*(group for group in groups if group & pair))
        groups = [merged, *(group for group in groups if not group & pair)]
    return max(sorted(map(sorted, groups)), key=len, default=[])


def _wins_by_line(matches: Sequence[Match], systems: Sequence[str]) -> Numbers:
    rows = {line: row for row, line in enumerate(sorted({match.line for match in matches}))}
    columns = {system: column for column, system in enumerate(systems)}
    wins = np.zeros((len(rows), len(systems), len(systems)))
    for line, a, b, _, winner in matches:
        wins[rows[line], columns[a], columns[b]] += _SHARE_OF_A[winner]
        wins[rows[line], columns[b], columns[a]] += 1 - _SHARE_OF_A[winner]
    return wins


def _gap(fit: Fit, systems: Sequence[str], ahead: int, behind: int) -> Gap:
    low, high = fit.gap_intervals[ahead, behind].round(4).tolist()
    return Gap(
        ahead=systems[ahead],
        behind=systems[behind],
        difference=round(abs(fit.win_rates[ahead] - fit.win_rates[behind]), 4),
        interval=(low, high),
        is_gap=low > 0,
    )


def _places(fit: Fit, systems: Sequence[str], order: list[int], gaps: list[Gap]) -> list[Standing]:
    places = []
    for index in order:
        beaten = tuple(gap.behind for gap in gaps if gap.is_gap and gap.ahead == systems[index])
        betters = sum(gap.is_gap and gap.behind == systems[index] for gap in gaps)
        low, high = fit.win_rate_intervals[index].round(4).tolist()
        rate = Estimate(
            value=round(fit.win_rates[index], 4), interval=(low, high), n=int(fit.lines[index])
        )
        places.append(
            Standing(
                system=systems[index],
                rank=1 + betters,
                lowest_rank=len(systems) - len(beaten),
                win_rate=rate,
                strength=round(fit.strengths[index], 4) + 0.0,
                ahead_of=beaten,
            )
        )
    return places


def _rates(submissions: Sequence[Submission], seed: int) -> Rates:
    by_line: dict[str, list[str]] = defaultdict(list)
    for each in sorted(submissions):
        if each.status != "unjudged":
            by_line[each.line].append(each.status)
    totals = np.array([len(statuses) for statuses in by_line.values()], dtype=float)

    def share(counted: Collection[str]) -> Estimate:
        if not by_line:
            return NO_DATA
        hits = np.array([sum(s in counted for s in each) for each in by_line.values()], dtype=float)
        low, high = rate_interval(hits, totals, seed)
        value = round(hits.sum() / totals.sum(), 4)
        return Estimate(value=value, interval=(round(low, 4), round(high, 4)), n=int(totals.sum()))

    counts = Counter(each.status for each in submissions)
    return Rates(
        failure=share({"fail", "missing", "unreadable"}),
        review=share({"review"}),
        missing=counts["missing"],
        unreadable=counts["unreadable"],
        unjudged=counts["unjudged"],
    )


def _answer(boards: Mapping[str, Board], rates: Mapping[str, Rates]) -> str:
    """Which system is best, and at what, in words. Only a gap is reported as a lead."""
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
