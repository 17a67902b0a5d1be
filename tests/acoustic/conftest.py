import json

import pytest

import dubjudge
from dubjudge.audio.decode import load_clip


class ExampleLine:
    """A row of the examples, decoded, with its languages and texts ready to pass on."""

    def __init__(self, folder, row):
        clips = [load_clip(folder / row[key]) for key in ("reference", "a", "b")]
        self.reference, self.a, self.b = (clip.samples for clip in clips)
        self.rate_hz = clips[0].rate_hz
        self.spans = row.get("spans", [])
        names = ("source_language", "target_language", "source_text", "target_text")
        self.options = {name: row[name] for name in names}

    def _sources(self, *clips):
        return [clip if isinstance(clip, bytes | tuple) else (clip, self.rate_hz) for clip in clips]

    def compare(self, a, b, reference=None, **options):
        reference = self.reference if reference is None else reference
        return dubjudge.compare(*self._sources(reference, a, b), **self.options | options)

    def check(self, dub, reference=None, **options):
        reference = self.reference if reference is None else reference
        return dubjudge.check(*self._sources(reference, dub), **self.options | options)


def _example(folder, row_id):
    rows = map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())
    return ExampleLine(folder, next(row for row in rows if row["id"] == row_id))


@pytest.fixture(scope="session")
def keys(example_clips):
    """English to Spanish. B is good; A is rushed and has a click."""
    return _example(example_clips, "keys")


@pytest.fixture(scope="session")
def train(example_clips):
    """English to Japanese. A is good; B is a man who leaves out a phrase."""
    return _example(example_clips, "train")
