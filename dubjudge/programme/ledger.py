"""The work that a run has already done, under keys made of everything that it depends on."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.core.record import Record
from dubjudge.evidence.cache import MEASURING_PACKAGES, code_digest
from dubjudge.store.run import Run

Work = TypeVar("Work", bound=Record)


class Ledger:
    """Resuming and re-auditing are the same thing: whatever has a key here is not done again."""

    def __init__(self, run: Run, previous: Run | None, measurer_versions: str) -> None:
        self._run, self._previous = run, previous
        self._measurer_versions = measurer_versions
        self.keys: set[str] = set()

    def key(self, clips: Sequence[Clip], *settings: object) -> str:
        code = code_digest((*MEASURING_PACKAGES, "judges"))
        named = repr((code, [clip.digest for clip in clips], settings))
        key = hashlib.blake2b(named.encode(), digest_size=20).hexdigest()
        self.keys.add(key)
        return key

    def find(self, key: str, kind: type[Work], clips: Sequence[Clip]) -> Work | None:
        stored = self._run.work(key)
        if stored is None and self._previous and (stored := self._previous.work(key)):
            self._run.save_work(key, stored, clips)
        return None if stored is None else kind.model_validate_json(stored)

    def save(self, key: str, work: Work, clips: Sequence[Clip]) -> Work:
        """Returns it as it will be read back, so that a resumed run differs in nothing."""
        stored = work.model_dump_json()
        self._run.save_work(key, stored, clips)
        return work.model_validate_json(stored)

    def through(
        self, kind: type[Work], do: Callable[[], Work], clips: Sequence[Clip], *settings: object
    ) -> Work:
        """For what the measurer finds, which depends on its models."""
        key = self.key(clips, kind.__name__, self._measurer_versions, *settings)
        return self.find(key, kind, clips) or self.save(key, do(), clips)

    def keep(self, clips: Sequence[Clip]) -> None:
        """For a line that could not be judged, which somebody must then listen to."""
        if clips and not self._run.has_work(key := self.key(clips)):
            self._run.save_work(key, "null", clips)
