"""Whisper on CTranslate2: one encoder pass serves language, transcript, script and states."""

import json
import math
import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.spectra import mel_power
from dubjudge.core.errors import ModelError
from dubjudge.core.spans import Seconds
from dubjudge.models.conversion import convert, download
from dubjudge.models.store import FetchedModel

NAME = "openai/whisper-small"
REVISION = "973afd24965f72e36ca33b3055d56a652f456b4d"
# Delivery is plainest after this many layers; later ones keep little but the words.
EARLY_LAYERS = 4


def _build(scratch: Path, folder: Path) -> None:
    checkpoint = download(NAME, REVISION, scratch)
    convert(checkpoint, folder)
    # CTranslate2 gives only an encoder's last layer, so the early layers are a model of their own.
    config_path = checkpoint / "config.json"
    config = json.loads(config_path.read_text(encoding="utf-8"))
    config |= {
        "encoder_layers": EARLY_LAYERS,
        "num_hidden_layers": EARLY_LAYERS,
        "decoder_layers": 1,
    }
    config_path.write_text(json.dumps(config), encoding="utf-8")
    convert(checkpoint, folder / "early")


MODEL = FetchedModel(
    "transcript, language, emotion and accent",
    NAME,
    "Apache-2.0",
    970,
    f"whisper-small-{REVISION[:7]}-int8-early{EARLY_LAYERS}",
    _build,
)

RATE_HZ = 16_000
STATE_HOP_S = 0.02
MAX_WINDOW_S = 30
# The full window costs eight times as much as this one. Under it, errors climb quickly.
MIN_WINDOW_S = 10
TRAILING_SILENCE_S = 2
MAX_TOKENS = 440
# Stops a decoder that has begun to loop. Scripts that tokenise by the byte need this many.
MAX_TOKENS_PER_S = 30
# Text that compresses better than this is a loop. The figure is that of Whisper's makers.
LOOP_COMPRESSION = 2.4


@dataclass(frozen=True)
class Piece:
    """One token, or the few that make up a character."""

    text: str
    start_s: Seconds
    end_s: Seconds
    log_probability: float


class Excerpt:
    """Up to 30 s of 16 kHz audio. The encoder runs once, when first needed."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.duration_s = len(samples) / RATE_HZ

    def languages(self) -> dict[str, float]:
        """The probability of each language."""
        (ranked,) = _runtime().model.detect_language(self._encoded)
        return {token.strip("<|>"): probability for token, probability in ranked}

    def states(self) -> NDArray[np.float32]:
        """The encoder's output, a row per `STATE_HOP_S`."""
        return np.array(self._encoded)[0, : math.ceil(self.duration_s / STATE_HOP_S)]

    def early_states(self) -> NDArray[np.float32]:
        """As `states`, after `EARLY_LAYERS`. With no decoding to do, it needs little padding."""
        length = min(len(self.samples) + RATE_HZ // 4, MAX_WINDOW_S * RATE_HZ)
        states = np.array(_runtime().early.encode(self._features(length)))
        return states[0, : math.ceil(self.duration_s / STATE_HOP_S)]

    def transcribe(self, language: str) -> str:
        """Greedy, and never prompted with the script, which Whisper would only repeat."""
        text = self._decode(self._encoded, language)
        if len(text.encode()) > LOOP_COMPRESSION * len(zlib.compress(text.encode())):
            # The short window can send the decoder round again. It was trained on the full one.
            full = _runtime().model.encode(self._features(MAX_WINDOW_S * RATE_HZ))
            return self._decode(full, language)
        return text

    def align(self, text: str, language: str) -> tuple[Piece, ...]:
        """Place a known text in time, with how well each piece of it fits the sound.

        The pieces' texts join up to `text`, or to as much of it as the decoder can hold.
        """
        runtime = _runtime()
        lead = "" if language in ("ja", "zh") else " "
        encoding = runtime.tokenizer.encode(lead + text, add_special_tokens=False)
        tokens = encoding.ids[:MAX_TOKENS]
        if not text or not tokens:
            return ()
        frames = max(16, round(self.duration_s * 100))
        (result,) = runtime.model.align(self._encoded, runtime.start(language), [tokens], frames)
        token_at, frame_at = np.array(result.alignments).T
        first_steps = np.searchsorted(token_at, np.arange(len(tokens) + 1))
        edges_s = (frame_at[np.minimum(first_steps, len(frame_at) - 1)] * STATE_HOP_S).tolist()
        pieces, done, first = [], 0, 0
        for index in range(len(tokens)):
            end = encoding.offsets[index][1] - len(lead)
            splits_character = index + 1 < len(tokens) and (
                encoding.offsets[index + 1][0] < encoding.offsets[index][1]
            )
            if splits_character or end <= done:
                continue
            fit = sum(math.log(max(p, 1e-12)) for p in result.text_token_probs[first : index + 1])
            pieces.append(Piece(text[done:end], edges_s[first], edges_s[index + 1], fit))
            done, first = end, index + 1
        return tuple(pieces)

    def _decode(self, encoded: Any, language: str) -> str:
        runtime = _runtime()
        prompt = [*runtime.start(language), runtime.token("notimestamps")]
        limit = min(MAX_TOKENS, 20 + round(self.duration_s * MAX_TOKENS_PER_S))
        (result,) = runtime.model.generate(encoded, [prompt], beam_size=1, max_length=2 * limit)
        return runtime.tokenizer.decode(result.sequences_ids[0]).replace("\ufffd", "").strip()

    @cached_property
    def _encoded(self) -> Any:
        window_s = min(MAX_WINDOW_S, max(MIN_WINDOW_S, self.duration_s + TRAILING_SILENCE_S))
        return _runtime().model.encode(self._features(math.ceil(window_s) * RATE_HZ))

    def _features(self, length: int) -> Any:
        import ctranslate2

        padded = np.pad(self.samples[:length], (0, max(0, length - len(self.samples))))
        log_mel = np.log10(np.maximum(mel_power(padded, bands=80)[:-1], 1e-10))
        features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
        batch = np.ascontiguousarray(features.T[None], dtype=np.float32)
        return ctranslate2.StorageView.from_array(batch)


class _Runtime:
    def __init__(self, folder: Path) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        self.model = ctranslate2.models.Whisper(str(folder), compute_type="int8")
        self.early = ctranslate2.models.Whisper(str(folder / "early"), compute_type="int8")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # A script that spells out a control token is still only text.
        self.tokenizer.encode_special_tokens = True

    def token(self, name: str) -> int:
        if (token := self.tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise ModelError(f"{NAME} has no token for {name!r}.")
        return token

    def start(self, language: str) -> list[int]:
        return [self.token(name) for name in ("startoftranscript", language, "transcribe")]


@cache
def _runtime() -> _Runtime:
    return MODEL.load(_Runtime)
