"""Blind labelling: which pair a listener hears next, her votes, and the page's requests."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

from pydantic import Field

from dubjudge.core.errors import InputError, is_hidden
from dubjudge.core.excerpts import Excerpt
from dubjudge.core.files import printable
from dubjudge.core.record import Record
from dubjudge.exports.votes import VoteCount, count_votes
from dubjudge.formats.labelled import LABEL_NAMES, WINNERS
from dubjudge.review.responses import Fields, Response, Routes, flac_response, json_response
from dubjudge.store.reviews import MIRRORED, DubPair, Sampling, VoteChoice
from dubjudge.store.run import Run

RANDOM_ONE_IN = 4
MAX_NAME_CHARACTERS = 100
_CHOICES: dict[str, VoteChoice] = {choice: choice for choice in MIRRORED}

# The side that she chooses is saved as the winner, so each must ask for the better one. A verdict's
# own questions are about one dub, and a yes to some of them is a fault.
QUESTIONS = {
    "content": "Which says the script better, and keeps the source's meaning?",
    "speaker": "Which voice suits the character better: register, weight, age?",
    "emotion": "Which carries the intent and intensity better?",
    "timing": "Which fits the slot better, in pace and pauses?",
    "pronunciation": "Which is pronounced better: clearer, and more native?",
    "artifacts": "Which sounds better technically: cleaner, with fewer defects?",
    "overall": "Which is better overall: the one that you would use?",
}

_SIDES = ("reference", "a", "b")


class BlindClip(Record):
    """Without its place in the track or the words heard in it, which could tell the dubs apart."""

    digest: str
    duration_s: float
    speech_level_dbfs: float | None
    text: str | None = Field(description="What it should say, if known.")


class BlindPair(Record):
    """`a` and `b` are the sides as this listener hears them."""

    token: str
    line_id: str
    character: str | None
    reference: BlindClip
    a: BlindClip
    b: BlindClip


class ListenerProgress(Record):
    voted: int
    skipped: int
    total: int


class _QueuedPair(NamedTuple):
    pair: DubPair
    sampled: Sampling


_queues: WeakKeyDictionary[Run, tuple[str, list[_QueuedPair]]] = WeakKeyDictionary()


class _BlindAnswer(Record):
    listener: str
    pair: str
    winners: dict[str, str] | None  # None skips the pair


class BlindRoutes:
    """The blind page's requests. No response holds a verdict, a finding or a file's name."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def table(self) -> Routes:
        return {
            ("GET", "/api/blind/next"): self._next,
            ("GET", "/api/blind/audio"): self._audio,
            ("POST", "/api/blind/answer"): self._answer,
        }

    def _next(self, query: Fields) -> Response:
        listener = query.get("listener", "")
        pair = next_pair(self._run, listener)
        return json_response(
            {
                "progress": progress(self._run, listener).model_dump(),
                "questions": QUESTIONS,
                "pair": pair and self._describe(pair, listener),
            }
        )

    def _describe(self, pair: BlindPair, listener: str) -> dict[str, Any]:
        described: dict[str, Any] = {"token": pair.token, "character": pair.character}
        for side in _SIDES:
            clip: BlindClip = getattr(pair, side)
            address = urlencode({"listener": listener, "pair": pair.token, "side": side})
            described[side] = clip.model_dump(exclude={"digest"}) | {
                "gain": self._run.clip_gain(clip.digest),
                "audio": f"api/blind/audio?{address}",
            }
        return described

    def _audio(self, query: Fields) -> Response:
        """Of any pair of hers, since she may go back to one."""
        if query.get("side") not in _SIDES:
            raise InputError(f"A pair's sides are {', '.join(_SIDES)}.")
        name = _name(query.get("listener", ""))
        queued = _queued_pair_of(self._run, name, query.get("pair", ""))
        pair = _as_heard(self._run, queued.pair, name)
        return flac_response(self._run.clip_flac(getattr(pair, query["side"]).digest))

    def _answer(self, fields: Fields) -> Response:
        answer = _BlindAnswer.model_validate(fields)
        if answer.winners is None:
            skip_pair(self._run, answer.listener, answer.pair)
        else:
            record_vote(self._run, answer.listener, answer.pair, answer.winners)
        return json_response({})


def next_pair(run: Run, listener: str) -> BlindPair | None:
    """The same pair until she votes on it or skips it. None when she has met them all."""
    name = _name(listener)
    answered = run.answers(name)
    pair = next((pair for pair, _ in _queue(run) if pair[:3] not in answered), None)
    return pair and _as_heard(run, pair, name)


def _as_heard(run: Run, pair: DubPair, name: str) -> BlindPair:
    dubs = (pair.b, pair.a) if _is_swapped(pair, name) else (pair.a, pair.b)
    one, other = (run.line(dub, pair.line_id) for dub in dubs)
    first, second = (run.playback(dub, pair.line_id) for dub in dubs)
    return BlindPair(
        token=_token(pair, name),
        line_id=pair.line_id,
        character=one.character,
        reference=_blind(first.reference if first else None, one.source_text),
        a=_blind(first.dub if first else None, one.text),
        b=_blind(second.dub if second else None, other.text),
    )


def record_vote(run: Run, listener: str, token: str, winners: Mapping[str, str | None]) -> None:
    """`winners` names the sides as she heard them. A later vote on a pair replaces her earlier."""
    name = _name(listener)
    pair, sampled = _queued_pair_of(run, name, token)
    chosen: dict[str, VoteChoice] = {}
    for question, side in winners.items():
        if question not in LABEL_NAMES:
            raise InputError(f"'{printable(question)}' is not one of {', '.join(LABEL_NAMES)}.")
        if side is None:
            continue
        if side not in WINNERS:
            raise InputError(f"A vote on {question} is A, B or tie, not '{printable(side)}'.")
        chosen[question] = MIRRORED[_CHOICES[side]] if _is_swapped(pair, name) else _CHOICES[side]
    if not chosen:
        raise InputError("A vote needs at least one answer; skip the pair instead.")
    run.vote(pair.line_id, pair.a, pair.b, name, chosen, sampled=sampled)


def skip_pair(run: Run, listener: str, token: str) -> None:
    """She is not given it again, unless its audio changes. Any vote of hers on it is withdrawn."""
    name = _name(listener)
    pair, _ = _queued_pair_of(run, name, token)
    run.skip(pair.line_id, pair.a, pair.b, name)


def progress(run: Run, listener: str) -> ListenerProgress:
    answered, queue = run.answers(_name(listener)), _queue(run)
    counts = Counter(answered.get(pair[:3]) for pair, _ in queue)
    return ListenerProgress(voted=counts[True], skipped=counts[False], total=len(queue))


def tallies(run: Run, line_id: str) -> list[VoteCount]:
    """One for each pair of the line's dubs and each question that somebody answered."""
    votes = run.votes(line_id)
    return [
        tally
        for _, a, b, verdict in (run.comparisons(line_id) if votes else ())
        for tally in count_votes([v for v in votes if (v.a, v.b) == (a, b)], verdict)
    ]


def _queue(run: Run) -> list[_QueuedPair]:
    revision = run.revision
    if (kept := _queues.get(run)) is None or kept[0] != revision:
        kept = _queues[run] = (revision, _in_order(run.pairs()))
    return kept[1]


def _in_order(pairs: Sequence[DubPair]) -> list[_QueuedPair]:
    """One order for every listener, so that their votes fall on the same pairs.

    The random share is drawn first, from all the pairs. Drawn from those that the unsure ones
    leave, it would hold too many easy pairs and flatter the judge.
    """
    shuffled = sorted(pairs, key=lambda pair: _hash("draw", *pair[:3]))
    drawn = [_QueuedPair(pair, "random") for pair in shuffled[: -(-len(pairs) // RANDOM_ONE_IN)]]
    # The judge has no preference between two copies of one clip, but nobody can teach it one.
    rest = sorted(shuffled[len(drawn) :], key=lambda p: (_is_one_clip(p), abs(p.p_a - 0.5)))
    unsure, step = [_QueuedPair(pair, "unsure") for pair in rest], RANDOM_ONE_IN - 1
    rounds = zip_longest(*(unsure[start::step] for start in range(step)), drawn)
    return [queued for queued in chain.from_iterable(rounds) if queued]


def _is_one_clip(pair: DubPair) -> bool:
    return pair.digests[1] == pair.digests[2]


def _queued_pair_of(run: Run, listener: str, token: str) -> _QueuedPair:
    for queued in _queue(run):
        if _token(queued.pair, listener) == token:
            return queued
    raise InputError("That pair was not given to this listener, or its audio has changed since.")


def _token(pair: DubPair, listener: str) -> str:
    return _hash("token", listener, *pair[:3], *pair.digests).hex()


def _is_swapped(pair: DubPair, listener: str) -> bool:
    return _hash("sides", listener, *pair[:3])[0] % 2 == 1


def _hash(*parts: str | int) -> bytes:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).digest()


def _name(listener: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(listener.split()))
    if not 0 < len(name) <= MAX_NAME_CHARACTERS or any(map(is_hidden, name)):
        raise InputError(f"A listener needs a name of 1 to {MAX_NAME_CHARACTERS} plain characters.")
    return name


def _blind(excerpt: Excerpt | None, text: str | None) -> BlindClip:
    if excerpt is None:
        raise InputError("The run's results have just changed; ask for the next pair again.")
    fields = excerpt.model_dump(include={"digest", "duration_s", "speech_level_dbfs"})
    return BlindClip(**fields, text=text)
