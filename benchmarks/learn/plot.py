"""Each stage's held-out curve, side by side as an SVG."""

from collections.abc import Iterator

from benchmarks.learn.steps import Run

# The run, the figure in its curves, and the title.
PANELS = (
    ("scores", "dev_choice_loss", "Scores: loss on winners"),
    ("written", "dev_loss", "Written: loss"),
    ("distill", "dev_divergence", "Distillation: divergence"),
    ("grpo", "dev_reward", "GRPO: reward"),
    ("reward", "dev_accuracy", "Reward head: accuracy"),
)
_PANEL, _LEFT, _TOP, _SIDE = 180, 46, 30, 116


def curves_svg(run: Run) -> str:
    marks = []
    for number, (name, key, title) in enumerate(PANELS):
        lines = run.read(f"{name}/curves.jsonl")
        points = [(line["step"], line[key]) for line in lines if key in line]
        # An untrained model's loss would flatten the rest of the curve.
        marks += _panel(number * _PANEL + _LEFT, title, points[key.endswith("loss") :])
    size = f'width="{len(PANELS) * _PANEL}" height="{_TOP + _SIDE + 26}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *marks, "</svg>\n"])


def _panel(left: int, title: str, points: list[tuple[int, float]]) -> Iterator[str]:
    steps, values = points[-1][0], [value for _, value in points]
    low, high, bottom = min(0, *values), max(values), _TOP + _SIDE

    def y(value: float) -> int:
        return round(bottom - (value - low) / ((high - low) or 1) * _SIDE)

    yield _text(left + _SIDE // 2, _TOP - 14, title, "middle")
    yield f'<path d="M{left},{_TOP - 4} V{bottom} h{_SIDE}" fill="none" stroke="#888"/>'
    for value in (low, high):
        yield _text(left - 5, y(value) + 4, f"{value:.2g}", "end")
    yield _text(left + _SIDE, bottom + 16, f"step {steps}", "end")
    places = [(left + round(step / steps * _SIDE), y(value)) for step, value in points]
    line = " L".join(f"{across},{down}" for across, down in places)
    yield f'<path d="M{line}" fill="none" stroke="#0072b2" stroke-width="1.5"/>'
    for across, down in places:
        yield f'<circle cx="{across}" cy="{down}" r="2.5" fill="#0072b2"/>'


def _text(x: int, y: int, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'
