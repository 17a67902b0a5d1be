"""The sound of a room, and discrete echo."""

import numpy as np

from dubjudge.audio.frames import level_db
from dubjudge.core.spans import Decibels, Seconds, Span
from dubjudge.evidence.artifacts.defect import (
    MAX_STRENGTH,
    PLAIN,
    Array,
    Defect,
    confidence_at,
    strong_stretches,
)
from dubjudge.evidence.artifacts.texture import RATE_HZ, STEP_S, rate_texture
from dubjudge.evidence.sound import Sound, cut_16k

# A mild room counts for a little less than its rating, so that it alone is never plain.
ROOM_RATINGS = (0.0, 1.25, 1.7, MAX_STRENGTH)
ROOM_STRENGTHS = (0.0, 0.9, 1.6, MAX_STRENGTH)
# Sooner than this, a reflection colours the voice and is not heard as an echo.
ECHO_DELAYS_S = (0.04, 0.6)
ECHO_GAINS = (0.07, 0.16, 0.5, 0.9)
ECHO_STRENGTHS = (0.0, 1.3, 2.5, MAX_STRENGTH)
# An echo is looked for in at most this much of a take.
ECHO_SEARCH_S = 20.0
ECHO_PARTS = 5
FADE_S = 0.1


def detect(sound: Sound) -> list[Defect]:
    """Stretches that were recorded in a room, or that have an echo."""
    rated = np.interp(rate_texture(sound).reverb, ROOM_RATINGS, ROOM_STRENGTHS)
    delay_s, gain = _echo(sound.samples_16k[: round(ECHO_SEARCH_S * RATE_HZ)])
    echo = float(np.interp(gain, ECHO_GAINS, ECHO_STRENGTHS))
    # An echo counts on top of a mild room, which the reference may well share.
    echo = min(MAX_STRENGTH, echo + min(echo, float(np.median(rated)), PLAIN) / 2)
    found = []
    for span, strength in strong_stretches(np.maximum(rated, echo), STEP_S, sound.duration_s):
        if echo >= strength:
            description = f"An echo {1000 * delay_s:.0f} ms behind the voice"
            measurements = {"delay_s": round(delay_s, 3)}
        else:
            description = "Reverb, with the room ringing on after the words"
            measurements = {"fade_in_100_ms_db": round(_fade_db(sound, span), 1)}
        confidence = confidence_at(strength)
        found.append(Defect("reverb", span, strength, confidence, description, measurements, echo))
    return found


def _fade_db(sound: Sound, span: Span) -> Decibels:
    """How far the level drops in `FADE_S` where it drops fastest."""
    levels = level_db(cut_16k(sound, span), RATE_HZ, 0.03, FADE_S / 10)
    drops = levels[:-10] - levels[10:]
    return max(0.0, float(np.percentile(drops, 95))) if len(drops) else 0.0


def _echo(samples: Array) -> tuple[Seconds, float]:
    """The delay and gain of the strongest echo. One puts a spike of its gain in the cepstrum."""
    from scipy import fft, ndimage

    first, last = (round(delay_s * RATE_HZ) for delay_s in ECHO_DELAYS_S)
    if len(samples) < 1.5 * last:
        return 0.0, 0.0
    size = fft.next_fast_len(len(samples) + last, real=True)
    spectrum = fft.rfft(samples, size)
    # Below 4 kHz every take has speech, and a delay between two samples still makes one spike.
    band = slice(size // 100, size // 4)
    ripple = np.zeros(len(spectrum), dtype=np.float32)
    log_power = np.log(np.abs(spectrum[band]) ** 2 + 1e-9)
    ripple[band] = log_power - log_power.mean()
    cepstrum = fft.irfft(ripple, size) * len(spectrum) / len(log_power)
    delay = first + int(np.abs(cepstrum[first:last]).argmax())
    gain = abs(float(cepstrum[delay]))
    # A monotone voice makes such spikes too, and a taller one at its pitch period.
    pitch = float(cepstrum[RATE_HZ // 400 : RATE_HZ // 50].max())
    clear = gain / (np.std(cepstrum[delay - 400 : delay + 400]) + 1e-9)
    trust = np.clip(2.5 * gain / max(pitch, 1e-6) - 1.25, 0, 1) * np.clip((clear - 5) / 2, 0, 1)
    if trust == 0:
        return 0.0, 0.0
    # A stutter repeats one stretch; an echo follows the voice all along. Muting the spikes keeps
    # evenly spaced clicks from passing for one.
    whitened = np.zeros_like(spectrum)
    whitened[band] = spectrum[band] * _whitening(log_power)
    wave = fft.irfft(whitened, size)[: len(samples)]
    limit = np.percentile(np.abs(wave), 85)
    near_spike = ndimage.maximum_filter1d(np.abs(wave), RATE_HZ // 25) > 8 * limit
    wave = np.where(near_spike, 0, np.clip(wave, -limit, limit))
    matches = [
        np.sign(cepstrum[delay]) * (now @ then) / np.sqrt((now @ now) * (then @ then) + 1e-12)
        for now, then in zip(
            np.array_split(wave[delay:], ECHO_PARTS),
            np.array_split(wave[:-delay], ECHO_PARTS),
            strict=True,
        )
    ]
    trust *= np.clip(np.sort(matches)[1] / (0.2 * gain) - 0.5, 0, 1)
    return delay / RATE_HZ, gain * float(trust)


def _whitening(log_power: Array) -> Array:
    from scipy import ndimage

    return np.exp(-0.5 * ndimage.uniform_filter1d(log_power, len(log_power) // 100))
