"""A result as HTML, for notebooks. Takes the result's JSON form, so it imports no result type."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from dubjudge.core.errors import visible

Json = Mapping[str, Any]

ORIGIN_WORDS = {
    "measured": "measured",
    "model": "heard by the model",
    "both": "measured, and heard by the model",
    "reviewer": "from a reviewer",
}

# White on each of these is legible on light and dark themes alike.
_GREEN, _AMBER, _RED, _BLUE, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#0969da", "#656d76"
_BADGE_COLOURS = {
    **{"pass": _GREEN, "review": _AMBER, "fail": _RED},
    **{"major": _AMBER, "critical": _RED, "A": _BLUE, "B": _BLUE},
}
_CELL_STYLE = "text-align:left;vertical-align:top;padding:3px 12px 3px 0"


def verdict_html(verdict: Json) -> str:
    overall = verdict["overall"]
    p_overall = {"A": overall["p_a"], "B": 1 - overall["p_a"]}.get(overall["winner"])
    return _page(
        verdict,
        _heading(f"Overall {_outcome(overall['winner'], p_overall)}"),
        f"<p>{_text(overall['rationale'])}</p>",
        _anchor(verdict["anchor"]),
        _heading("Dimensions"),
        _table(
            (_dimension(name, found) for name, found in verdict["dimensions"].items()),
            header=("", "Winner", "A", "B", "Tie note"),
        ),
        _candidate("Dub A", verdict["candidates"]["a"]),
        _candidate("Dub B", verdict["candidates"]["b"]),
    )


def assessment_html(assessment: Json) -> str:
    scores = assessment["scores"]
    rows = (
        (name.title(), "unknown" if scores[name] is None else f"{scores[name]:.2f}", _text(said))
        for name, said in assessment["observations"].items()
    )
    return _page(
        assessment,
        _candidate("Dub", assessment),
        _anchor(assessment["anchor"]),
        _heading("Dimensions"),
        _table(rows, header=("", "Score", "Observation")),
    )


def _page(result: Json, *parts: str) -> str:
    title = "" if result["id"] is None else f"<h3>{_text(result['id'])}</h3>"
    footer = f'<p style="opacity:.6;font-size:85%">{_text(result["signature"])}</p>'
    # The two classes stop Jupyter from typesetting the words between two prices as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="max-width:64em">'
        f"{title}{''.join(parts)}{footer}</div>"
    )


def _anchor(anchor: Json) -> str:
    rows = ((name.title(), _text(sentence)) for name, sentence in anchor.items())
    return _heading("Reference anchor") + _table(rows)


def _dimension(name: str, verdict: Json) -> tuple[str, ...]:
    probability = (verdict["probabilities"] or {}).get(verdict["winner"])
    sentences = (_text(verdict[key] or "") for key in ("a", "b", "tie_note"))
    return (name.title(), _outcome(verdict["winner"], probability), *sentences)


def _candidate(label: str, candidate: Json) -> str:
    heard = f"Heard: {_text(candidate['transcript'])}" if candidate["transcript"] else "No words."
    rows = [
        (
            f"{finding['start_s']:.2f}–{finding['end_s']:.2f}&nbsp;s",
            _badge(finding["severity"]),
            *(_text(finding[key]) for key in ("kind", "message", "fix")),
            ORIGIN_WORDS[finding["origin"]],
        )
        for finding in candidate["findings"]
    ]
    findings = _table(rows, header=("Time", "Severity", "Kind", "Finding", "Fix", "Origin"))
    return (
        _heading(f"{label} {_badge(candidate['status'])}")
        + f"<p>{heard}</p>"
        + (findings if rows else "<p>No findings.</p>")
    )


def _table(rows: Iterable[Iterable[str]], header: Iterable[str] = ()) -> str:
    head = "".join(f'<th style="{_CELL_STYLE}">{cell}</th>' for cell in header)
    body = ("".join(f'<td style="{_CELL_STYLE}">{cell}</td>' for cell in row) for row in rows)
    lines = "".join(f"<tr>{cells}</tr>" for cells in (head, *body) if cells)
    return f'<table style="margin-left:0;table-layout:auto">{lines}</table>'


def _heading(html: str) -> str:
    return f'<h4 style="margin:1em 0 .3em">{html}</h4>'


def _outcome(winner: str, probability: float | None) -> str:
    return _badge(winner) + ("" if probability is None else f"&nbsp;({probability:.2f})")


def _badge(word: str) -> str:
    colour = _BADGE_COLOURS.get(word, _GREY)
    style = f"background:{colour};color:#fff;border-radius:4px;padding:1px 7px"
    return f'<span style="{style}">{escape(word)}</span>'


def _text(text: str) -> str:
    return f"<bdi>{escape(visible(text))}</bdi>"
