"""The leaderboards and the failure rates as an SVG: a dot per system, on its interval."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from dubjudge.core.errors import visible
from dubjudge.evaluation.figures import Estimate
from dubjudge.evaluation.resampling import CONFIDENCE
from dubjudge.evaluation.tables import counted
from dubjudge.exports.tables import cell_text
from dubjudge.ranking.figures import Board, Ranking
from dubjudge.ranking.terminal import board_finding, rank_text

_COLUMNS, _MARGIN, _AXIS, _ROW, _CELL = 3, 20, 190, 20, 7
_MAX_NAME_CELLS = 30
_TICKS = (0, 0.25, 0.5, 0.75, 1)
# Blue and orange stay apart under every common kind of colour blindness.
_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#666666"


class _Row(NamedTuple):
    label: str
    figure: Estimate
    colour: str


class _Panel(NamedTuple):
    title: str
    rows: Sequence[_Row]


def draw_ranking(ranking: Ranking) -> str:
    panels = [_board_panel(name, board) for name, board in ranking.boards.items()]
    if rates := ranking.rates_in_order().items():
        panels += [
            _Panel("failure rate", [_Row(_short(n), each.failure, _ORANGE) for n, each in rates]),
            _Panel("review rate", [_Row(_short(n), each.review, _ORANGE) for n, each in rates]),
        ]
    label_cells = max((cell_len(row.label) for panel in panels for row in panel.rows), default=0)
    label_width = _CELL * label_cells + 12
    across, down = label_width + _AXIS + 2 * _MARGIN, _ROW * len(ranking.systems) + 70
    width = _COLUMNS * across + _MARGIN
    answer = Text(visible(ranking.answer)).wrap(Console(), (width - 2 * _MARGIN) // (_CELL + 2))
    top = _MARGIN + _ROW * len(answer) + 10
    height = top + -(-len(panels) // _COLUMNS) * down + 2 * _MARGIN
    parts = [
        f"<desc>{_safe('; '.join(ranking.signatures))}</desc>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for number, line in enumerate(answer):
        parts.append(_text(_MARGIN, 30 + number * _ROW, line.plain, "start", 'font-size="15"'))
    for number, panel in enumerate(panels):
        row, column = divmod(number, _COLUMNS)
        parts += _draw(panel, _MARGIN + column * across + label_width, top + row * down)
    key = (
        "Leaderboards show win rates. Ranks such as 1-2 are shared. Blue: the leaders, where there "
        f"is a gap. Bars: {CONFIDENCE:.0%} intervals over "
        f"{counted(ranking.source_lines, 'source line')}."
    )
    parts.append(_text(_MARGIN, height - _MARGIN, key, "start", 'font-size="11"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _board_panel(name: str, board: Board) -> _Panel:
    has_tiers = any((place.rank or 0) > 1 for place in board.places)
    rows = [
        _Row(
            f"{_short(place.system)}  {rank_text(place)}",
            place.win_rate,
            _BLUE if has_tiers and place.rank == 1 else _GREY,
        )
        for place in board.places
    ]
    return _Panel(": ".join(filter(None, (_short(name), board_finding(board)))), rows)


def _draw(panel: _Panel, left: int, top: int) -> Iterator[str]:
    def x(value: float) -> float:
        return round(left + value * _AXIS, 1)

    yield _text(x(0.5), top + 18, panel.title, style='font-weight="bold" font-size="14"')
    first, last = top + 28, top + 28 + _ROW * len(panel.rows)
    for tick in _TICKS:
        yield f'<path d="M{x(tick)},{first} V{last}" stroke="#ddd"/>'
        yield _text(x(tick), last + 15, f"{tick:g}", style=f'fill="{_GREY}"')
    for number, (label, figure, colour) in enumerate(panel.rows):
        y = first + _ROW * number + _ROW // 2
        yield _text(left - 10, y + 4, label, "end", 'xml:space="preserve"')
        if figure.value is None or figure.interval is None:
            yield _text(x(0.5), y + 4, "unknown", style=f'fill="{_GREY}"')
            continue
        low, high = map(x, figure.interval)
        yield f'<path d="M{low},{y} H{high}" stroke="{colour}" stroke-width="2"/>'
        yield (
            f'<circle cx="{x(figure.value)}" cy="{y}" r="4" fill="{colour}">'
            f"<title>{figure.value:.2f} of {figure.n}</title></circle>"
        )


def _short(name: str) -> str:
    """Cut in the middle, since checkpoints' names differ at the end."""
    shown, half = visible(name), _MAX_NAME_CELLS // 2
    if cell_len(shown) <= _MAX_NAME_CELLS:
        return shown
    return f"{set_cell_size(shown, half - 1)}…{chop_cells(shown[::-1], half)[0][::-1]}"


def _safe(words: str) -> str:
    return escape(cell_text(visible(words)))


def _text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{_safe(words)}</text>'
