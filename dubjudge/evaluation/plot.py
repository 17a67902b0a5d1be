"""Reliability, and accuracy against coverage, side by side as an SVG."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from dubjudge.core.errors import visible
from dubjudge.evaluation.figures import Benchmark, Estimate
from dubjudge.evaluation.resampling import CONFIDENCE

_SIDE, _TOP, _WIDTH, _HEIGHT = 300, 46, 790, 440
# Blue and orange stay apart under every common kind of colour blindness.
_COLOURS = {"overall": "#0072b2", "dimensions": "#d55e00"}
_TICKS = 5
# A line through a point of one or two answers would draw the eye to noise.
_MIN_ANSWERS_ON_LINE = 10
Points = Sequence[tuple[float, Estimate]]


@dataclass(frozen=True)
class _Panel:
    """A square from 0 to 1 across, and from `floor` to 1 upwards."""

    left: int
    floor: float = 0.0

    def x(self, value: float) -> float:
        return round(self.left + value * _SIDE, 1)

    def y(self, value: float) -> float:
        return round(_TOP + (1 - value) / (1 - self.floor) * _SIDE, 1)

    def line(self, start: tuple[float, float], end: tuple[float, float], style: str) -> str:
        ends = (f"{self.x(x)},{self.y(y)}" for x, y in (start, end))
        return f'<path d="M{" L".join(ends)}" {style}/>'

    def draw(self, title: str, across: str, series: dict[str, Points]) -> Iterator[str]:
        yield _text(self.x(0.5), _TOP - 18, title, style='font-weight="bold" font-size="15"')
        yield _text(self.x(0.5), _TOP + _SIDE + 38, across)
        turned = f'transform="rotate(-90 {self.left - 44} {_TOP + _SIDE / 2})"'
        yield _text(self.left - 44, _TOP + _SIDE / 2, "Share right", style=turned)
        for tick in range(_TICKS + 1):
            x, y = tick / _TICKS, self.floor + (1 - self.floor) * tick / _TICKS
            yield self.line((x, self.floor), (x, 1), 'stroke="#ddd"')
            yield self.line((0, y), (1, y), 'stroke="#ddd"')
            yield _text(self.x(x), _TOP + _SIDE + 18, f"{x:.1f}")
            yield _text(self.left - 8, self.y(y) + 4, f"{y:.1f}", anchor="end")
        if not any(series.values()):
            yield _text(self.x(0.5), _TOP + _SIDE / 2, "no data")
        for name, points in series.items():
            yield from self._curve(points, _COLOURS[name])

    def _curve(self, points: Points, colour: str) -> Iterator[str]:
        last = None
        for x, share in points:
            if share.value is None:
                continue
            if share.n >= _MIN_ANSWERS_ON_LINE:
                if last:
                    yield self.line(last, (x, share.value), f'stroke="{colour}" stroke-width="1.5"')
                last = (x, share.value)
            if share.interval:
                low, high = share.interval
                yield self.line((x, low), (x, high), f'stroke="{colour}" stroke-opacity="0.5"')
            # A point that rests on more answers is larger.
            radius = round(min(4.5, 1.5 + share.n**0.5 / 4), 1)
            yield (
                f'<circle cx="{self.x(x)}" cy="{self.y(share.value)}" r="{radius}" '
                f'fill="{colour}"><title>{share.value:.2f} of {share.n}</title></circle>'
            )


def draw_plot(benchmark: Benchmark) -> str:
    measures = benchmark.measures
    scopes = {"overall": measures.overall_confidence, "dimensions": measures.dimension_confidence}
    reliability: dict[str, Points] = {
        name: [(each.confidence, each.accuracy) for each in scope.reliability]
        for name, scope in scopes.items()
    }
    coverage: dict[str, Points] = {
        name: [(p.coverage.value, p.accuracy) for p in scope.coverage if p.coverage.value]
        for name, scope in scopes.items()
    }
    shares = [share for points in coverage.values() for _, share in points]
    lowest = min((v for s in shares for v in (s.value or 0, *(s.interval or ()))), default=0)
    left, right = _Panel(70), _Panel(460, floor=0.5 if lowest >= 0.5 else 0.0)
    parts = [
        f"<desc>{escape(visible('; '.join(benchmark.judge.signatures)))}</desc>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        left.line((0, 0), (1, 1), 'stroke="#888" stroke-dasharray="4 4"'),
        *left.draw("Reliability", "Stated confidence", reliability),
        *right.draw("Accuracy against coverage", "Share kept, most confident first", coverage),
    ]
    for x, (name, scope) in zip((70, 310), scopes.items(), strict=True):
        error = scope.calibration_error.value
        said = "no data" if error is None else f"calibration error {error:.2f}"
        parts.append(f'<circle cx="{x}" cy="{_HEIGHT - 26}" r="5" fill="{_COLOURS[name]}"/>')
        parts.append(_text(x + 10, _HEIGHT - 22, f"{name}: {said}", anchor="start"))
    parts.append(_text(right.x(1), _HEIGHT - 22, f"Bars: {CONFIDENCE:.0%} intervals", anchor="end"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="12">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{words}</text>'
