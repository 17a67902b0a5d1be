"""What is known of a line before the model answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dubjudge.core.verdict import Anchor
from dubjudge.judges.base import Line
from dubjudge.judges.omni.grammar import WrittenAnchor
from dubjudge.judges.omni.prose import Editor, as_measured


@dataclass(frozen=True)
class Case:
    line: Line
    durations_s: Sequence[float]  # of each dub
    editor: Editor
    signature: str

    def anchor(self, answers: Iterable[tuple[WrittenAnchor, bool]], measured: Anchor) -> Anchor:
        """The first sentence written for each field. Each answer comes with its `is_swapped`."""
        sentences: dict[str, str] = {}
        for written, is_swapped in answers:
            for name, sentence in written:
                if cleaned := self.editor.clean(sentence, is_swapped=is_swapped):
                    sentences.setdefault(name, cleaned)
        return Anchor(**{name: as_measured(sentence) for name, sentence in measured} | sentences)
