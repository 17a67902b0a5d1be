"""The blind page's requests. No reply holds a verdict, a finding, a dub's name or a clip's."""

from typing import Any
from urllib.parse import urlencode

from dubjudge.core.errors import InputError
from dubjudge.core.record import Record
from dubjudge.core.verdict import QUESTIONS
from dubjudge.review import blind
from dubjudge.review.replies import Fields, Reply, Routes, flac_reply, json_reply
from dubjudge.store.run import Run

_SIDES = ("reference", "a", "b")


class Answer(Record):
    listener: str
    pair: str
    winners: dict[str, str] | None  # None skips the pair


class BlindRoutes:
    def __init__(self, run: Run) -> None:
        self._run = run

    def table(self) -> Routes:
        return {
            ("GET", "/api/blind/next"): self._next,
            ("GET", "/api/blind/audio"): self._audio,
            ("POST", "/api/blind/answer"): self._answer,
        }

    def _next(self, query: Fields) -> Reply:
        listener = query.get("listener", "")
        pair = blind.next_pair(self._run, listener)
        return json_reply(
            {
                "progress": blind.progress(self._run, listener).model_dump(),
                "questions": QUESTIONS,
                "pair": pair and self._describe(pair, listener),
            }
        )

    def _describe(self, pair: blind.BlindPair, listener: str) -> dict[str, Any]:
        described: dict[str, Any] = {"token": pair.token, "character": pair.character}
        for side in _SIDES:
            clip: blind.BlindClip = getattr(pair, side)
            address = urlencode({"listener": listener, "pair": pair.token, "side": side})
            described[side] = clip.model_dump(exclude={"digest"}) | {
                "gain": self._run.clip_gain(clip.digest),
                "audio": f"/api/blind/audio?{address}",
            }
        return described

    def _audio(self, query: Fields) -> Reply:
        pair = blind.next_pair(self._run, query.get("listener", ""))
        if pair is None or pair.token != query.get("pair") or query.get("side") not in _SIDES:
            raise InputError("That is not this listener's pair any more; reload the page.")
        return flac_reply(self._run.clip_flac(getattr(pair, query["side"]).digest))

    def _answer(self, fields: Fields) -> Reply:
        answer = Answer.model_validate(fields)
        if answer.winners is None:
            blind.skip_pair(self._run, answer.listener, answer.pair)
        else:
            blind.record_vote(self._run, answer.listener, answer.pair, answer.winners)
        return json_reply({})
