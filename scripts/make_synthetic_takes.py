"""Speak real dubbing scripts with Kokoro: natively, with an English accent, and in another voice.

Run from the repository root: `python -m scripts.make_synthetic_takes LINES_MANIFEST OUT_DIR`.
Only `train` rows are used, so the takes may be fitted on. The choice of rows and voices is seeded.
Takes already in OUT_DIR are kept, so a stopped run carries on; empty it after changing this script.
"""

import argparse
import json
import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from scripts.kokoro_voice import RATE_HZ, SPEED_RANGE, Kokoro, Samples, phonemes_of, trim

SEED = 0
ROW_COUNT = 48
LANGUAGES = ("es", "fr")
OUT_RATE_HZ = 16_000
LEAD_S = 0.15
PEAK = 0.7
# About two to four seconds of speech.
SCRIPT_LETTERS = range(22, 70)
# A first guess at the pace; stress marks and spaces count as phonemes.
SECONDS_PER_PHONEME = 0.055
# Speaking is slow, so only a take this far from the reference's length is spoken again.
LENGTH_TOLERANCE = 0.25
# She whispers, which would make a "native" take a faulty one.
UNUSED_VOICES = ("af_nicole",)


def choose_rows(manifest: Path, rng: random.Random) -> list[dict[str, Any]]:
    rows = [
        row
        for row in map(json.loads, manifest.read_text(encoding="utf-8").splitlines())
        if row["split"] == "train"
        and row["target_language"] in LANGUAGES
        and len(row["target_text"]) in SCRIPT_LETTERS
        # English phonemes would read digits as English words, which is not an accent.
        and not any(character.isdigit() for character in row["target_text"])
    ]
    return rng.sample(rows, min(ROW_COUNT, len(rows)))


def shuffled_voices(kokoro: Kokoro, sex: str, rng: random.Random) -> Iterator[str]:
    voices = [voice for voice in kokoro.voices(sex) if voice not in UNUSED_VOICES]
    return cycle(rng.sample(voices, len(voices)))


def speak_in(kokoro: Kokoro, phonemes: str, voice: str, length_s: float) -> Samples:
    speed = float(np.clip(len(phonemes) * SECONDS_PER_PHONEME / length_s, *SPEED_RANGE))
    take = kokoro.speak(phonemes, voice, speed)
    better_speed = float(np.clip(speed * len(take) / RATE_HZ / length_s, *SPEED_RANGE))
    if abs(better_speed / speed - 1) > LENGTH_TOLERANCE:
        return kokoro.speak(phonemes, voice, better_speed)
    return take


def save(path: Path, take: Samples) -> None:
    samples = np.pad(soxr.resample(take, RATE_HZ, OUT_RATE_HZ), round(LEAD_S * OUT_RATE_HZ))
    soundfile.write(path, samples * PEAK / np.abs(samples).max(), OUT_RATE_HZ)


def make_takes(lines_manifest: Path, out_dir: Path) -> Iterator[dict[str, str]]:
    rng = random.Random(SEED)
    rows = choose_rows(lines_manifest, rng)
    kokoro = Kokoro()
    women, men = shuffled_voices(kokoro, "f", rng), shuffled_voices(kokoro, "m", rng)
    for row, woman, man in zip(rows, women, men, strict=False):
        reference, rate_hz = soundfile.read(
            lines_manifest.parent / row["reference"], dtype="float32"
        )
        length_s = len(trim(reference, rate_hz)) / rate_hz
        language, text = row["target_language"], row["target_text"]
        for variant, voice, sounds in (
            ("native", woman, language),
            ("accent", woman, "en"),
            ("other_voice", man, language),
        ):
            name = f"{row['id'].replace('/', '-')}.{variant}"
            if not (path := out_dir / f"{name}.flac").exists():
                save(path, speak_in(kokoro, phonemes_of(text, sounds), voice, length_s))
            yield {
                "id": name,
                "line": row["id"],
                "variant": variant,
                "voice": voice,
                "audio": f"{name}.flac",
                "language": language,
                "text": text,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines_manifest", type=Path)
    parser.add_argument("out_dir", type=Path)
    arguments = parser.parse_args()
    arguments.out_dir.mkdir(parents=True, exist_ok=True)
    with (arguments.out_dir / "manifest.jsonl").open("w", encoding="utf-8") as manifest:
        for take in make_takes(arguments.lines_manifest, arguments.out_dir):
            print(json.dumps(take, ensure_ascii=False), file=manifest, flush=True)


if __name__ == "__main__":
    main()
