"""Draw docs/report.svg: the report on the first line that `dubjudge demo` judges."""

import io
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from dubjudge import AcousticJudge
from dubjudge.api.examples import example_jobs
from dubjudge.report.page import MAX_WIDTH
from dubjudge.report.result import print_result

OUT = Path(__file__).resolve().parent.parent / "docs" / "report.svg"
CELL_WIDTH_PX, LINE_HEIGHT_PX, FONT_SIZE_PX, MARGIN_PX = 8.4, 19, 14, 20
# rich's own export links to a web font. These are on the reader's machine.
FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
DIM = "#8b949e"
THEME = TerminalTheme(
    background=(22, 27, 34),
    foreground=(230, 237, 243),
    normal=[
        (72, 79, 88),
        (255, 123, 114),
        (86, 211, 100),
        (227, 179, 65),
        (121, 192, 255),
        (210, 168, 255),
        (86, 212, 221),
        (230, 237, 243),
    ],
)


def to_svg(ansi: str) -> str:
    console = Console(width=MAX_WIDTH)
    lines = Text.from_ansi(ansi.rstrip()).split(allow_blank=True)
    elements = []
    for row, line in enumerate(lines):
        column = 0
        for segment in line.render(console):
            if segment.text.strip():
                elements.append(_element(segment, row, column))
            column += segment.cell_length
    width = round(MAX_WIDTH * CELL_WIDTH_PX + 2 * MARGIN_PX)
    height = len(lines) * LINE_HEIGHT_PX + 2 * MARGIN_PX
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="{FONT_SIZE_PX}">\n'
        "<title>A dubjudge report on two dubs of one line</title>\n"
        f'<rect width="100%" height="100%" rx="8" fill="{THEME.background_color.hex}"/>\n'
        + "\n".join(elements)
        + "\n</svg>\n"
    )


def _element(segment: Segment, row: int, column: int) -> str:
    style = segment.style or Style()
    colour = style.color.get_truecolor(THEME) if style.color else THEME.foreground_color
    weight = ' font-weight="bold"' if style.bold else ""
    # SVG collapses ordinary spaces, and a stated length keeps the columns in any font.
    text = escape(segment.text, quote=False).replace(" ", "\N{NO-BREAK SPACE}")
    return (
        f'<text x="{MARGIN_PX + column * CELL_WIDTH_PX:.1f}" '
        f'y="{MARGIN_PX + FONT_SIZE_PX + row * LINE_HEIGHT_PX}" '
        f'textLength="{cell_len(segment.text) * CELL_WIDTH_PX:.1f}" '
        f'fill="{DIM if style.dim else colour.hex}"{weight}>{text}</text>'
    )


def main() -> None:
    judge, job = AcousticJudge(), example_jobs()[0]
    report = io.StringIO()
    console = Console(
        file=report, width=MAX_WIDTH, force_terminal=True, color_system="standard", no_color=False
    )
    print_result(console, job.run(judge), [judge.track(clip) for clip in job.clips])
    OUT.write_text(to_svg(report.getvalue()), encoding="utf-8")


if __name__ == "__main__":
    main()
