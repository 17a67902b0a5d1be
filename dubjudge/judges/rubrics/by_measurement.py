"""Rubrics that measurement can answer.

`acoustic = "NAME"` in a rubric means `rate_NAME` in the module `acoustic_NAME`, and that module's
`decide` if it has one.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from dubjudge.core.ratings import Marks
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.acoustic.part import Part
from dubjudge.judges.rubrics.item import Item, Outcome, Turns
from dubjudge.judges.rubrics.loading import rubric_version
from dubjudge.judges.rubrics.rubric import Rubric


class AcousticRater:
    concurrency = 0

    def __init__(self, rubric: Rubric, name: str, measurer: Measurer) -> None:
        self._name, self._measurer = name, measurer
        self._version = rubric_version(rubric)

    def signature(self) -> str:
        return f"judge:acoustic|rubric:{self._version}|{self._measurer.versions}"

    def prepare(self, item: Item) -> Callable[[], Outcome]:
        marks = [measure(self._measurer, self._name, item, side) for side in item.sides]
        decide = getattr(_module(self._name), "decide", None)
        outcome = Outcome(marks, decide(*marks) if decide and len(marks) == 2 else None)
        return lambda: outcome


def measure(measurer: Measurer, name: str, item: Item, side: Turns) -> Marks:
    assert side[-1].clip is not None  # only rubrics of clips are measured
    rate = getattr(_module(name), f"rate_{name}")
    with measurer.measuring(side[-1].clip) as evidence:
        return rate(evidence, item.language, item.texts.get("text"))


def is_silent(measurer: Measurer, side: Turns) -> bool:
    """A reply that is only written is not silent."""
    if side[-1].clip is None:
        return False
    with measurer.measuring(side[-1].clip) as evidence:
        return not evidence.has_speech


def known_words(measurer: Measurer, item: Item) -> list[str | None]:
    """What a model may quote: the row's texts, and a transcript of each turn that has no script."""
    words: list[str | None] = [*item.texts.values()]
    for turn in (turn for side in item.sides for turn in side):
        words.append(turn.text)
        if turn.clip is not None and not (turn.text or "text" in item.texts):
            with measurer.measuring(turn.clip) as evidence:
                if evidence.has_speech:
                    words.append(Part(evidence, item.language, None).heard.text)
    return words


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.acoustic_{name}")
