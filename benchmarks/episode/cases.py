"""The forms in which an assembled episode is delivered."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr

from benchmarks.episode.assemble import (
    GAIN,
    KINDS,
    RATE_HZ,
    ROOM_TONE_DBFS,
    plant,
    read_rows,
    unplaced,
)
from dubjudge.audio.decode import load_clip
from dubjudge.faults.generator import Takes

MUSIC_UNDER_DB = 15.0
OFFSET_S = 0.4
FAST = 25 / (24000 / 1001)
RETAKES = 5
REPLANT_SEED = 8
REPLANTS_PER_KIND = 2


class Case(NamedTuple):
    source: Path
    dub: Path
    run: str
    has_faults: bool = True
    truth: str = "truth.json"


def _read(path: Path) -> np.ndarray:
    return soundfile.read(path, dtype="float32")[0]


def _write(path: Path, samples: np.ndarray) -> Path:
    soundfile.write(path, samples, RATE_HZ, "PCM_16")
    return path


def _as_mp4(track: Path) -> Path:
    out = track.with_suffix(".mp4")
    resampler = soxr.ResampleStream(RATE_HZ, 48_000, 1)
    with av.open(str(out), "w") as container:
        stream = container.add_stream("aac", rate=48_000, layout="stereo")
        stream.bit_rate = 192_000
        stream.options = {"aac_coder": "fast"}
        for block in soundfile.blocks(track, RATE_HZ, dtype="float32"):
            samples = resampler.resample_chunk(block)
            frame = av.AudioFrame.from_ndarray(np.stack([samples, samples]), "fltp", "stereo")
            frame.sample_rate = 48_000
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return out


def _with_music(track: Path, music: Sequence[Path]) -> Path:
    """Each piece is set against the mean level of the track's speech, and they play in turn."""
    if not music:
        raise SystemExit("This case needs --music.")
    samples = _read(track)
    power = np.square(samples[: len(samples) // 480 * 480]).reshape(-1, 480).mean(axis=1)
    speech_rms = np.sqrt(power[power > np.percentile(power, 99) / 100].mean())
    pieces = (soxr.resample(c.samples, c.rate_hz, RATE_HZ) for c in map(load_clip, music))
    bed = np.resize(np.concatenate([piece / piece.std() for piece in pieces]), len(samples))
    mix = samples + bed * speech_rms * 10 ** (-MUSIC_UNDER_DB / 20)
    return _write(track.with_stem(f"{track.stem}-music"), mix)


def _redelivered(folder: Path) -> Path:
    """The faulty dub with its first few faults mended, where they lie within their own slots."""
    faulty, clean = _read(folder / "faulty.wav"), _read(folder / "clean.wav")
    starts = _starts(folder)
    truth = json.loads((folder / "truth.json").read_text())
    mendable = [i for i, t in enumerate(truth[:-1]) if t["fault"] and "start" not in t["fault"]]
    for index in mendable[:RETAKES]:
        slot = slice(*starts[index : index + 2])
        faulty[slot] = clean[slot] * 0.98  # so that it is no take that was heard before
    return _write(folder / "redelivered.wav", faulty)


def _replanted(folder: Path) -> Path:
    """The clean dub with new faults on other lines, as a check on what the first ones taught."""
    track, cues = _read(folder / "clean.wav"), _starts(folder)
    truth = json.loads((folder / "truth.json").read_text())
    rows = read_rows(Path((folder / "manifest.txt").read_text()), is_loose=False)
    takes, ids, rng = Takes(rows), [row.id for row in rows], np.random.default_rng(REPLANT_SEED)
    waiting = [*KINDS] * REPLANTS_PER_KIND
    for number in rng.permutation(len(cues) - 1).tolist():
        entry, (start, end) = truth[number], cues[number : number + 2]
        was_faulty, entry["fault"] = entry["fault"], None
        line = unplaced(takes, index := ids.index(entry["row"]))
        if was_faulty or not waiting or not plant(waiting[0], line, takes, index, rng):
            continue
        first = start + round(line.late_s * RATE_HZ)
        if first + len(line.faulty) < end:
            track[start:end] = rng.standard_normal(end - start) * 10 ** (ROOM_TONE_DBFS / 20)
            track[first : first + len(line.faulty)] += line.faulty * GAIN
            entry["fault"] = waiting.pop(0)
    (folder / "replanted-truth.json").write_text(json.dumps(truth))
    return _write(folder / "replanted.wav", track)


def _starts(folder: Path) -> list[int]:
    """Each cue's first sample."""
    with (folder / "cues.csv").open(encoding="utf-8", newline="") as file:
        return [round(float(row["start"]) * RATE_HZ) for row in csv.DictReader(file)]


def _delayed(folder: Path) -> Path:
    lead = round(OFFSET_S * RATE_HZ)
    return _write(folder / "delayed.wav", np.pad(_read(folder / "clean.wav"), (lead, 0)))


def _fast(folder: Path) -> Path:
    samples = soxr.resample(_read(folder / "clean.wav"), RATE_HZ * FAST, RATE_HZ)
    return _write(folder / "fast.wav", samples)


CASES = {
    "faults": lambda f, _: Case(f / "source.wav", f / "faulty.wav", "faults"),
    "clean": lambda f, _: Case(f / "source.wav", f / "clean.wav", "clean", has_faults=False),
    # After "faults", whose run it goes on with.
    "redelivery": lambda f, _: Case(f / "source.wav", _redelivered(f), "faults"),
    "replanted": lambda f, _: Case(
        f / "source.wav", _replanted(f), "replanted", truth="replanted-truth.json"
    ),
    "mp4": lambda f, _: Case(_as_mp4(f / "source.wav"), _as_mp4(f / "faulty.wav"), "mp4"),
    "mp4-dub": lambda f, _: Case(f / "source.wav", _as_mp4(f / "faulty.wav"), "mp4-dub"),
    "music": lambda f, music: Case(
        _with_music(f / "source.wav", music), _with_music(f / "faulty.wav", music), "music"
    ),
    "offset": lambda f, _: Case(f / "source.wav", _delayed(f), "offset", has_faults=False),
    "drift": lambda f, _: Case(f / "source.wav", _fast(f), "drift", has_faults=False),
}
