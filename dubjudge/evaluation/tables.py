"""Figures and their intervals, laid out in columns."""

from collections.abc import Mapping, Sequence

from dubjudge.evaluation.figures import Estimate
from dubjudge.report.page import INDENT, Page

Cell = Estimate | str | int

_GAP = 2


def heading(page: Page, title: str) -> None:
    page.blank()
    page.rule((title, "bold"))


def figure_list(page: Page, figures: Mapping[str, Estimate]) -> None:
    table(page, [], [[name, e, f"n = {e.n}" if e.n else ""] for name, e in figures.items()])


def table(page: Page, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    if not rows:
        page.line("no data", indent=INDENT)
        return
    lines = [list(map(_cell, row)) for row in ([header, *rows] if header else rows)]
    widths = [
        max(page.text(cell).cell_len for cell in column) for column in zip(*lines, strict=True)
    ]
    if INDENT + sum(widths) + _GAP * (len(widths) - 1) > page.width:
        # Too narrow for columns, and cropping would cut figures.
        for name, *cells in lines[bool(header) :]:
            titles = header[1:] or [""] * len(cells)
            pairs = (f"{title} {cell}".strip() for title, cell in zip(titles, cells, strict=True))
            page.line((f"{name}: ", "bold"), "; ".join(filter(None, pairs)), indent=INDENT)
        return
    for number, line in enumerate(lines):
        padded = (
            cell + " " * (width + _GAP - page.text(cell).cell_len)
            for cell, width in zip(line, widths, strict=True)
        )
        page.drawing(" " * INDENT, ("".join(padded), "dim" if header and not number else ""))


def number_text(value: float | None, places: int = 2) -> str:
    return "no data" if value is None else f"{value:.{places}f}"


def signature_text(signature: str) -> str:
    """With spaces at which a long one can wrap."""
    return signature.replace("|", " | ").replace(",", ", ")


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Estimate):
        return str(cell)
    interval = " [{:.2f}, {:.2f}]".format(*cell.interval) if cell.interval else ""
    return number_text(cell.value) + interval
