"""Edits that several recipes share. None of them leaves a click."""

from fractions import Fraction

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds, to_samples
from dubjudge.faults.recipe import CleanTake, loud_rms

FADE_S = 0.012


def join(rate_hz: int, *parts: Samples) -> Samples:
    """The parts end to end, each faded where it meets another."""
    faded = [part.astype(np.float32) for part in parts if len(part)]
    for index, part in enumerate(faded):
        ramp = np.linspace(0, 1, min(to_samples(FADE_S, rate_hz), len(part) // 2) + 1)[:-1]
        if index > 0:
            part[: len(ramp)] *= ramp
        if index < len(faded) - 1:
            part[len(part) - len(ramp) :] *= ramp[::-1]
    return np.concatenate(faded)


def room_tone(take: CleanTake, length_s: Seconds, rng: np.random.Generator) -> Samples:
    noise = rng.normal(size=to_samples(length_s, take.rate_hz))
    return (noise * loud_rms(take) * 10 ** (rng.uniform(-60, -48) / 20)).astype(np.float32)


def change_speed(samples: Samples, factor: float) -> Samples:
    """As a tape would: pitch and formants move with the pace."""
    from scipy.signal import resample_poly

    ratio = Fraction(factor).limit_denominator(200)
    return resample_poly(samples, ratio.denominator, ratio.numerator).astype(np.float32)


def change_tempo(samples: Samples, rate_hz: int, factor: float) -> Samples:
    """Overlap-add of similar waveforms, which keeps the pitch."""
    import av
    import av.filter

    graph = av.filter.Graph()
    source = graph.add_abuffer(
        format="flt", sample_rate=rate_hz, layout="mono", time_base=Fraction(1, rate_hz)
    )
    graph.link_nodes(source, graph.add("atempo", f"{factor:.4f}"), graph.add("abuffersink"))
    graph.configure()
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = rate_hz, 0
    graph.push(frame)
    graph.push(None)
    parts: list[Samples] = []
    while True:
        try:
            pulled = graph.pull()
        except av.error.EOFError:
            return np.concatenate(parts).astype(np.float32)
        assert isinstance(pulled, av.AudioFrame)
        parts.append(pulled.to_ndarray()[0].astype(np.float32))


def change_tempo_by_phase(samples: Samples, rate_hz: int, factor: float) -> Samples:
    """A phase vocoder, which keeps the pitch and smears the attacks a little."""
    size = 2 ** round(np.log2(0.032 * rate_hz))
    hop, window = size // 4, np.hanning(size + 1)[:-1]
    padded = np.pad(samples, size // 2, mode="reflect")
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[::hop] * window)

    # Each new frame lies between two old ones. It takes a level between theirs, and its phase
    # then turns as far as theirs does.
    places = np.arange(0, len(spectra), factor).astype(np.float32)
    spectra = np.pad(spectra, ((0, 2), (0, 0)))
    before, after = spectra[places.astype(int)], spectra[places.astype(int) + 1]
    share = places[:, None] % 1
    levels = (1 - share) * np.abs(before) + share * np.abs(after)
    turns = np.angle(after) - np.angle(before)
    phases = np.cumsum([np.angle(spectra[0]), *turns[:-1]], axis=0)

    summed, weights = np.zeros((2, size + hop * (len(places) - 1)))
    for index, frame in enumerate(np.fft.irfft(levels * np.exp(1j * phases))):
        summed[index * hop :][:size] += frame * window
        weights[index * hop :][:size] += window**2
    inner = slice(size // 2, -size // 2)
    return (summed[inner] / weights[inner]).astype(np.float32)
