"""A run's result cache. Resuming and auditing a redelivery are both lookups in it."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.core.record import Record
from dubjudge.evidence.cache import MEASURING_PACKAGES, code_digest
from dubjudge.store.run import Run

Value = TypeVar("Value", bound=Record)


class ResultCache:
    """A result is kept with its clips, under a key made of everything that it depends on."""

    def __init__(self, run: Run, previous: Run | None, measurer_versions: str) -> None:
        self._run, self._previous = run, previous
        self._measurer_versions = measurer_versions
        self.keys: set[str] = set()  # those in use; publishing drops the others

    def key(self, clips: Sequence[Clip], *settings: object) -> str:
        code = code_digest((*MEASURING_PACKAGES, "judges"))
        named = repr((code, [clip.digest for clip in clips], settings))
        key = hashlib.blake2b(named.encode(), digest_size=20).hexdigest()
        self.keys.add(key)
        return key

    def find(self, key: str, kind: type[Value], clips: Sequence[Clip]) -> Value | None:
        stored = self._run.work(key)
        if stored is None and self._previous and (stored := self._previous.work(key)):
            self._run.save_work(key, stored, clips)
        return None if stored is None else kind.model_validate_json(stored)

    def save(self, key: str, value: Value, clips: Sequence[Clip]) -> Value:
        """Returns it as it will be read back, so that a resumed run differs in nothing."""
        stored = value.model_dump_json()
        self._run.save_work(key, stored, clips)
        return value.model_validate_json(stored)

    def through(
        self, kind: type[Value], do: Callable[[], Value], clips: Sequence[Clip], *settings: object
    ) -> Value:
        """For what the measurer finds, which depends on its models."""
        key = self.key(clips, kind.__name__, self._measurer_versions, *settings)
        return self.find(key, kind, clips) or self.save(key, do(), clips)

    def keep(self, clips: Sequence[Clip]) -> None:
        """For a line that could not be judged, which somebody must then listen to."""
        if clips and not self._run.has_work(key := self.key(clips)):
            self._run.save_work(key, "null", clips)
