"""Who a voice sounds like."""

from dataclasses import dataclass

import numpy as np

from dubjudge.evidence.sound import MODEL_RATE_HZ, Sound, cut_16k
from dubjudge.models.voice import embed_voice

TELEPHONE_BAND_HZ = (350, 3000)


@dataclass(frozen=True)
class Voiceprint:
    wide: tuple[float, ...]
    # The encoder takes a narrow band for another speaker, so such a take is compared in that band.
    narrow: tuple[float, ...]

    def similarity(self, other: "Voiceprint", *, narrow: bool) -> float:
        pair = (self.narrow, other.narrow) if narrow else (self.wide, other.wide)
        return float(np.dot(*pair))


def take_voiceprint(sound: Sound) -> Voiceprint:
    from scipy import signal

    speech = np.concatenate([cut_16k(sound, span) for span in sound.speech])
    band = signal.butter(6, TELEPHONE_BAND_HZ, "bandpass", fs=MODEL_RATE_HZ, output="sos")
    narrow = signal.sosfilt(band, speech).astype(np.float32)
    return Voiceprint(tuple(embed_voice(speech).tolist()), tuple(embed_voice(narrow).tolist()))
