"""A short episode made of the example clips. Equal lines are equal samples, and so cost nothing."""

import csv
from dataclasses import dataclass, replace

import numpy as np
import soundfile

from dubjudge.audio.decode import load_clip
from tests.conftest import ROOT

RATE_HZ = 16_000
LANGUAGES = {"source_language": "en", "target_language": "es"}


def samples_of(name):
    """From its first sound."""
    import soxr

    clip = load_clip(ROOT / "examples" / "clips" / f"{name}.flac")
    samples = soxr.resample(clip.samples, clip.rate_hz, RATE_HZ)
    return 0.3 * samples[np.flatnonzero(np.abs(samples) > 0.01)[0] - 160 :]


@dataclass(frozen=True)
class Line:
    source: str
    dub: str | None
    source_text: str
    text: str
    gain_db: float = 0.0
    late_s: float = 0.0
    is_cued: bool = True

    def but(self, **changes):
        return replace(self, **changes)


KEYS = Line(
    "keys.en",
    "keys.b.es",
    "You promised to leave me the keys. So tell me why the door is still locked.",
    "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada.",
)
EUROS = Line(
    "euros.en",
    "euros.es",
    "That's twenty-one euros, please, and here is your receipt.",
    "Son veintiún euros, por favor, y aquí tiene su recibo.",
)
CLEAN = [KEYS, EUROS, EUROS, KEYS, EUROS, KEYS, KEYS, EUROS]
STARTS_S = [2, 11, 18, 27, 39, 46, 56, 68]
LENGTH_S = 78


def track(lines, side):
    samples = np.zeros(LENGTH_S * RATE_HZ, np.float32)
    for line, start_s in zip(lines, STARTS_S, strict=True):
        if name := getattr(line, side):
            is_dub = side == "dub"
            own = samples_of(name) * 10 ** (is_dub * line.gain_db / 20)
            first = round((start_s + is_dub * line.late_s) * RATE_HZ)
            samples[first : first + len(own)] = own
    return samples


def music():
    times_s = np.arange(RATE_HZ) / RATE_HZ
    bar = sum(np.sin(2 * np.pi * hz * times_s) / n for n, hz in enumerate((262, 330, 392, 523), 1))
    bars = np.tile(bar * (0.5 + np.exp(-6 * (times_s % 0.5))), LENGTH_S)
    return bars / bars.std() * samples_of("euros.es").std() / 5


def save(path, samples):
    soundfile.write(path, samples, RATE_HZ, "PCM_16")
    return path


def write(folder, lines, dub_name="dub.wav"):
    """The source, the dub and the cue sheet."""
    with (folder / "cues.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["Cue", "Start", "End", "Character", "Original", "Translation"])
        for number, (line, start_s) in enumerate(zip(lines, STARTS_S, strict=True), 1):
            end_s = start_s + round(len(samples_of(line.source)) / RATE_HZ, 1)
            if line.is_cued:
                writer.writerow([number, start_s, end_s, "ANA", line.source_text, line.text])
    source = save(folder / "source.wav", track(lines, "source"))
    return source, save(folder / dub_name, track(lines, "dub")), folder / "cues.csv"


def changed(lines, **by_number):
    """`changed(CLEAN, n2=line)` replaces the second."""
    return [by_number.get(f"n{number}", line) for number, line in enumerate(lines, 1)]


def flagged(audit):
    return {
        line.id: {finding.kind for finding in line.findings if finding.severity != "minor"}
        for line in audit.lines
        if line.status != "pass"
    }
