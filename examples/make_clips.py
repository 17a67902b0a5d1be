"""Make the example clips with Kokoro: `python -m examples.make_clips`, from the repository root.

Each line is spoken phrase by phrase, so its pauses are known and the labels hold by construction.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from scripts.kokoro_voice import RATE_HZ, Kokoro, Samples, phonemes_of

FOLDER = Path(__file__).parent / "clips"
LEAD_S = 0.25
LEVEL_DBFS = -24.0
ROOM_TONE_DBFS = -72.0
# A phrase further than this from its slot's length is spoken again at another speed.
FIT_TOLERANCE = 0.06
RUSHED_SPEED = 1.35
CLICK_AT_S = 1.6
CLICK_LENGTH_S = 0.002

KEYS_EN = ("You promised to leave me the keys.", "So tell me why,", "the door is still locked.")
KEYS_ES = ("Prometiste dejarme las llaves.", "Dime por qué,", "la puerta sigue cerrada.")
KEYS_PAUSES_S = (0.6, 0.45)
TRAIN_EN = ("The last train is leaving.", "Forget about your suitcase,", "and run to the station!")
TRAIN_JA = ("最後の電車が出る。", "荷物は忘れて、", "駅まで走って！")
TRAIN_PAUSES_S = (0.5, 0.35)
EUROS = {
    "en": ("af_heart", "That's twenty-one euros, please, and here is your receipt."),
    "es": ("ef_dora", "Son veintiún euros, por favor, y aquí tiene su recibo."),
}


def speak_to_fit(
    kokoro: Kokoro, phrases: Sequence[str], language: str, voice: str, slots: Sequence[Samples]
) -> list[Samples]:
    """Speak each phrase in about the time of the reference's phrase."""
    takes = []
    for phrase, slot in zip(phrases, slots, strict=True):
        phonemes = phonemes_of(phrase, language)
        take = kokoro.speak(phonemes, voice)
        ratio = len(take) / len(slot)
        takes.append(
            kokoro.speak(phonemes, voice, ratio) if abs(ratio - 1) > FIT_TOLERANCE else take
        )
    return takes


def assemble(phrases: Sequence[Samples], pauses_s: Sequence[float] = ()) -> Samples:
    """Join phrases with pauses, at a common level and over faint room tone."""
    gain = 10 ** (LEVEL_DBFS / 20) / np.concatenate(phrases).std()
    pieces = [silence(LEAD_S)]
    for phrase, pause_s in zip(phrases, (*pauses_s, LEAD_S), strict=True):
        pieces += [gain * phrase, silence(pause_s)]
    line = np.concatenate(pieces)
    room_tone = np.random.default_rng(len(line)).normal(0, 10 ** (ROOM_TONE_DBFS / 20), len(line))
    return (line + room_tone).astype(np.float32)


def silence(length_s: float) -> Samples:
    return np.zeros(round(length_s * RATE_HZ), dtype=np.float32)


def with_click(line: Samples) -> Samples:
    start, length = round(CLICK_AT_S * RATE_HZ), round(CLICK_LENGTH_S * RATE_HZ)
    burst = np.random.default_rng(0).choice([-1, 1], length) * np.exp(-np.linspace(0, 4, length))
    clicked = line.copy()
    clicked[start : start + length] += 0.75 * burst
    return clicked


def save(name: str, line: Samples) -> str:
    soundfile.write(FOLDER / f"{name}.flac", line, RATE_HZ, subtype="PCM_16")
    return f"{name}.flac"


def make_keys(kokoro: Kokoro) -> dict[str, Any]:
    """B keeps the pauses and the length. A is rushed, has no pauses, and clicks."""
    source = [kokoro.speak(phonemes_of(phrase, "en"), "af_heart", 0.95) for phrase in KEYS_EN]
    faithful = speak_to_fit(kokoro, KEYS_ES, "es", "ef_dora", source)
    accented = speak_to_fit(kokoro, KEYS_ES, "en", "ef_dora", source)
    in_one_breath = " ".join(phrase.rstrip(".,") for phrase in KEYS_ES) + "."
    rushed = kokoro.speak(phonemes_of(in_one_breath, "es"), "ef_dora", RUSHED_SPEED)
    save("keys.accent.es", assemble(accented, KEYS_PAUSES_S))
    click_end_s = CLICK_AT_S + CLICK_LENGTH_S
    return {
        "id": "keys",
        "reference": save("keys.en", assemble(source, KEYS_PAUSES_S)),
        "a": save("keys.a.es", with_click(assemble([rushed]))),
        "b": save("keys.b.es", assemble(faithful, KEYS_PAUSES_S)),
        "source_language": "en",
        "target_language": "es",
        "source_text": " ".join(KEYS_EN).replace(",", ""),
        "target_text": " ".join(KEYS_ES).replace(",", ""),
        "labels": {"content": "tie", "speaker": "tie", "timing": "B", "artifacts": "B"}
        | {"overall": "B"},
        "spans": [{"candidate": "a", "kind": "click", "start_s": CLICK_AT_S, "end_s": click_end_s}],
    }


def make_train(kokoro: Kokoro) -> dict[str, Any]:
    """A is good. B is a man's voice for a woman's, and leaves out the middle phrase."""
    source = [kokoro.speak(phonemes_of(phrase, "en"), "af_bella") for phrase in TRAIN_EN]
    good = speak_to_fit(kokoro, TRAIN_JA, "ja", "jf_alpha", source)
    cut = speak_to_fit(kokoro, TRAIN_JA[::2], "ja", "jm_kumo", source[::2])
    gap_start_s = round(LEAD_S + len(cut[0]) / RATE_HZ, 2)
    gap_end_s = round(gap_start_s + TRAIN_PAUSES_S[0], 2)
    return {
        "id": "train",
        "reference": save("train.en", assemble(source, TRAIN_PAUSES_S)),
        "a": save("train.a.ja", assemble(good, TRAIN_PAUSES_S)),
        "b": save("train.b.ja", assemble(cut, TRAIN_PAUSES_S[:1])),
        "source_language": "en",
        "target_language": "ja",
        "source_text": " ".join(TRAIN_EN),
        "target_text": "".join(TRAIN_JA),
        "labels": {"content": "A", "speaker": "A", "artifacts": "tie", "overall": "A"},
        "spans": [
            {"candidate": "b", "kind": "missing_words", "start_s": gap_start_s, "end_s": gap_end_s}
        ],
    }


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    kokoro = Kokoro()
    rows = [make(kokoro) | {"label_source": "construction"} for make in (make_keys, make_train)]
    manifest = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (FOLDER / "manifest.jsonl").write_text(manifest, encoding="utf-8")
    for language, (voice, text) in EUROS.items():
        save(f"euros.{language}", assemble([kokoro.speak(phonemes_of(text, language), voice)]))


if __name__ == "__main__":
    main()
