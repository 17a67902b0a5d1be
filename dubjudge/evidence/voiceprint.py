"""Who a voice sounds like."""

import numpy as np

from dubjudge.evidence.sound import MODEL_RATE_HZ, Sound, cut_16k
from dubjudge.models.voice import embed_voice

TELEPHONE_BAND_HZ = (350, 3000)


def take_voiceprint(sound: Sound, *, is_narrow: bool) -> tuple[float, ...]:
    """A unit vector. The encoder takes a narrow band for another speaker, so a narrowband take is
    compared with others in that band."""
    speech = np.concatenate([cut_16k(sound, span) for span in sound.speech])
    if is_narrow:
        from scipy import signal

        band = signal.butter(6, TELEPHONE_BAND_HZ, "bandpass", fs=MODEL_RATE_HZ, output="sos")
        speech = signal.sosfilt(band, speech).astype(np.float32)
    return tuple(embed_voice(speech).tolist())
