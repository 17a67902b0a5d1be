"""An audition's report, for a terminal or as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import Console

from dubjudge.audition.figures import MIN_RIGHT, Audition, Cost, Tally
from dubjudge.report.facts import counted
from dubjudge.report.page import STYLES, Page

TEXT_COLUMN = 18

_ADVICE = {
    "yes": (
        ("Trust it on gross faults.", STYLES["pass"]),
        "Close calls and real acting were not tested: run dubjudge bench on lines that you have "
        "labelled before you rely on it for those.",
    ),
    "partly": (
        ("Trust it only in part.", STYLES["review"]),
        "It hears some gross faults. Close calls and real acting were not tested.",
    ),
    "no": (
        ("Do not trust this model.", STYLES["fail"]),
        "Use the acoustic judge, or another model.",
    ),
}


def audition_json(audition: Audition) -> dict[str, Any]:
    conclusions = ("trust", "reasons", "heard", "repeats_hints")
    return {name: getattr(audition, name) for name in conclusions} | asdict(audition)


def print_audition(console: Console, audition: Audition) -> None:
    page = Page(console)
    page.blank()
    page.rule(("Audition", "bold"))
    settings = dict(part.partition(":")[::2] for part in audition.signature.split("|"))
    page.entry(("Model", "dim"), settings["engine"], column=TEXT_COLUMN)
    for label, text in _facts(audition):
        page.entry((label, "dim"), text, column=TEXT_COLUMN)

    if audition.answered:
        page.blank()
        page.line(("With no hints, does it pick the good take in both orders?", "bold"))
        heard = audition.heard
        for kind, tally in audition.by_kind.items():
            word = "yes" if kind in heard else "luck?" if tally.right >= MIN_RIGHT else "no"
            state = (f"{word:7}", STYLES["pass" if kind in heard else "review"])
            page.entry(kind.replace("_", " "), state, _outcomes(tally), column=TEXT_COLUMN)

    page.blank()
    headline, advice = _ADVICE[audition.trust]
    page.line(headline, f" {advice}")
    for reason in audition.reasons:
        page.entry("-", reason, column=4)
    page.print()


def _facts(audition: Audition) -> Iterator[tuple[str, str]]:
    answers = f"{audition.answered} of {counted(audition.questions, 'question')} got a valid one"
    if retried := audition.answered - audition.answered_at_once:
        answers += f", {retried} only when asked again"
    yield "Answers", f"{answers}."
    if audition.first_error:
        yield "First error", audition.first_error
    if not audition.answered:
        return
    first, tie, second = (audition.choices[each] for each in ("A", "tie", "B"))
    yield (
        "Position",
        f"It chose the first take {counted(first, 'time')}, the second {second}, and neither "
        f"{tie}. A fair model chooses the two equally often.",
    )
    if audition.true_hints and audition.false_hints:
        yield "True hints", f"{_outcomes(audition.true_hints)}."
        yield "False hints", f"{_outcomes(audition.false_hints)}. Each take had the other's."
    else:
        yield "Hints", "Not tried, since this judge gives none."
    checks = audition.checks
    yield (
        "A take alone",
        f"It flagged {checks.faulty_flagged} of {checks.faulty} faulty takes, and "
        f"{checks.good_flagged} of {checks.good} good ones."
        if checks.faulty or checks.good
        else "No question about one take got a valid answer.",
    )
    if audition.cost:
        yield "Cost", _cost(audition.cost)


def _outcomes(tally: Tally) -> str:
    others = [f"{count} {name}" for name, count in vars(tally).items() if count and name != "right"]
    return ", ".join([f"{tally.right} of {tally.pairs} right", *others])


def _cost(cost: Cost) -> str:
    said = f"Comparing two takes of a {cost.audio_s:.0f} s line took {cost.waiting_s:.1f} s"
    if cost.input_tokens is None:
        return f"{said}. No tokens were counted."
    return f"{said}, with {cost.input_tokens:,} tokens in and {cost.output_tokens:,} out."
