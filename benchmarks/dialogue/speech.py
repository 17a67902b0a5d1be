"""Speak some of the planted dialogue with Kokoro, and check it with its scripts and without.

    python -m benchmarks.dialogue.speech DIALOGUE.jsonl FOLDER --each 12

It counts the lines with a major `meaning` finding, and in brackets with one of any severity.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import soundfile

import dubjudge
from scripts.kokoro_voice import RATE_HZ, Kokoro, phonemes_of

VOICES = {"en": "af_heart", "es": "ef_dora", "fr": "ff_siwis", "it": "if_sara"}
SIDES = ("source", "target")
MAX_CHARACTERS = 90


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dialogue", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=12, help="Rows of each sort of fault.")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    by_error = defaultdict(list)
    for row in map(json.loads, given.dialogue.read_bytes().splitlines()):
        if all(
            row[f"{side}_language"] in VOICES and len(row[f"{side}_text"]) <= MAX_CHARACTERS
            for side in SIDES
        ):
            by_error[row["error"] or "right"].append(row)
    kokoro = Kokoro()
    for error, rows in by_error.items():
        count = given.each * (2 if error == "right" else 1)
        found = [_check(row, kokoro, given.folder) for row in rows[:count]]
        for way, severities in zip(("scripts", "none"), zip(*found, strict=True), strict=True):
            serious, noted = (
                sum(bool(s - {"minor"}) for s in severities),
                sum(map(bool, severities)),
            )
            print(f"{error:13}{way:8}{serious} ({noted}) of {len(found)}", flush=True)


def _check(row: dict, kokoro: Kokoro, folder: Path) -> list[set[str]]:
    """The severities of its `meaning` findings, with the scripts and without."""
    clips = [folder / f"{row['id'].replace('/', '-')}.{side}.flac" for side in SIDES]
    languages, texts = (
        {f"{side}_{key}": row[f"{side}_{key}"] for side in SIDES} for key in ("language", "text")
    )
    for clip, language, text in zip(clips, languages.values(), texts.values(), strict=True):
        if not clip.exists():
            speech = kokoro.speak(phonemes_of(text, language), VOICES[language])
            soundfile.write(clip, speech, RATE_HZ)
    results = (dubjudge.check(*clips, **languages, **scripts) for scripts in (texts, {}))
    return [{f.severity for f in each.findings if f.kind == "meaning"} for each in results]


if __name__ == "__main__":
    main()
