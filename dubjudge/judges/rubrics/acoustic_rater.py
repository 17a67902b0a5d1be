"""Rubrics answered by measurement, and the measurements that a language model is checked by."""

from collections.abc import Callable

from dubjudge.core.ratings import Marks
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.rubrics.item import Item, MarkedItem, Turns
from dubjudge.judges.rubrics.naturalness import decide, rate_naturalness
from dubjudge.judges.rubrics.quality import rate_quality
from dubjudge.judges.rubrics.rubric import Rubric, rubric_version

# What a rubric's `acoustic` key can name.
_MODELS = {"quality": rate_quality, "naturalness": rate_naturalness}


class AcousticRater:
    concurrency = 0

    def __init__(self, rubric: Rubric, name: str, measurer: Measurer) -> None:
        self._name, self._measurer = name, measurer
        self._version = rubric_version(rubric)

    def signature(self) -> str:
        return f"judge:acoustic|rubric:{self._version}|{self._measurer.versions}"

    def prepare(self, item: Item) -> Callable[[], MarkedItem]:
        marks = measure(self._measurer, self._name, item)
        has_decision = self._name == "naturalness" and len(marks) == 2
        marked = MarkedItem(marks, decide(*marks) if has_decision else None)
        return lambda: marked


def measure(measurer: Measurer, name: str, item: Item) -> list[Marks]:
    """Each side's marks by the acoustic model of this name."""
    marks = []
    for side in item.sides:
        assert side[-1].clip is not None  # only rubrics of clips are measured
        with measurer.measuring(side[-1].clip) as evidence:
            marks.append(_MODELS[name](evidence, item.language, item.texts.get("text")))
    return marks


def is_silent(measurer: Measurer, side: Turns) -> bool:
    """Whether the reply is a clip with no speech. One that is only written is not silent."""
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
                    words.append(Utterance(evidence, item.language, None).heard.text)
    return words
