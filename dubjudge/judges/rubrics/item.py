"""What a rater is given, and what it must do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.ratings import Decision, Marks
from dubjudge.formats.rating_rows import Side


@dataclass(frozen=True)
class DecodedTurn:
    role: str
    clip: Clip | None
    text: str | None = None


Turns = tuple[DecodedTurn, ...]


@dataclass(frozen=True)
class Item:
    """One side or two. The last turn of a side is what is rated. The language is resolved."""

    sides: tuple[Turns, ...]
    texts: Mapping[str, str] = field(default_factory=dict)
    language: str | None = None

    @property
    def clips(self) -> list[Clip]:
        return [turn.clip for side in self.sides for turn in side if turn.clip is not None]

    def each_side(self) -> list[Self]:
        """An item for each side alone."""
        return [replace(self, sides=(side,)) for side in self.sides]


@dataclass(frozen=True)
class MarkedItem:
    """Each side's marks. With no `decision`, two sides are compared by their overall scores."""

    marks: Sequence[Marks]
    decision: Decision | None = None


class Rater(Protocol):
    @property
    def concurrency(self) -> int:
        """How many rows at once keep it busy; 0 if it waits on nothing."""
        ...

    def signature(self) -> str:
        """What its results are signed with. It may have to ask a server which model it runs."""
        ...

    def prepare(self, item: Item) -> Callable[[], MarkedItem]:
        """Do the work that needs this machine's cores. Any thread may call for the rest."""
        ...


def decode_sides(sides: Sequence[Side]) -> tuple[Turns, ...]:
    """Decode each side's audio, and fill in the roles. Shared turns are decoded once."""
    clips: dict[int, Clip] = {}
    decoded = []
    for label, side in zip("AB", sides, strict=False):
        turns: list[DecodedTurn] = []
        role = "user"
        for number, turn in reversed(list(enumerate(side, 1))):
            implied = "assistant" if role == "user" else "user"
            role = role if turn.role == "system" else turn.role or implied
            if turn.audio is not None and id(turn) not in clips:
                name = f"turn {number}" if len(side) > 1 else "audio"
                clips[id(turn)] = load_clip(turn.audio, f"{name} of {label}" if sides[1:] else name)
            turns.append(DecodedTurn(turn.role or implied, clips.get(id(turn)), turn.text))
        if turns[0].role == "system":
            raise InputError("A dialogue must end in a reply, not in a system turn.")
        decoded.append(tuple(reversed(turns)))
    if len({side[-1].clip is None for side in decoded}) > 1:
        raise InputError("One reply is spoken and the other only written, so they do not compare.")
    return tuple(decoded)
