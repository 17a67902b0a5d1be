"""Recipes for faults that last: hum, noise, reverberation, lost bandwidth and resynthesis."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.interrupts import uninterrupted
from dubjudge.core.spans import Decibels, Hertz, Seconds, Span, to_samples
from dubjudge.faults.recipe import (
    CleanTake,
    FaultyTake,
    Recipe,
    UnsuitableTakeError,
    loud_db,
    speech_extent,
)

Array = NDArray[Any]
Wave = NDArray[np.float64]
Response = Callable[[Wave], NDArray[np.floating]]
Damage = Callable[[CleanTake, float, np.random.Generator], Array]

BURST_FADE_S = 0.01
OVERLAP = 4  # hops in a window of the short-time spectrum


@uninterrupted()
def through_codec(take: CleanTake, codec: str, rate_hz: int, bits_per_s: int) -> Array:
    """The take after encoding with "libopus" or "libmp3lame" at `rate_hz`, and decoding."""
    import av

    file = io.BytesIO()
    with av.open(file, "w", format="ogg" if codec == "libopus" else "mp3") as writer:
        stream: Any = writer.add_stream(codec, rate=rate_hz, layout="mono")
        stream.bit_rate = bits_per_s
        frame = av.AudioFrame.from_ndarray(take.samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = take.rate_hz, 0
        writer.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    resampler = av.AudioResampler("flt", "mono", take.rate_hz)
    with av.open(file, "r") as reader:
        frames = [*reader.decode(audio=0), None]
        parts = [part.to_ndarray()[0] for each in frames for part in resampler.resample(each)]
    return np.pad(np.concatenate(parts), (0, take.rate_hz))[: len(take.samples)]


def _linear(mild: float, gross: float, strength: float) -> float:
    """The value for this strength, on a linear scale."""
    return mild + (gross - mild) * strength


def _rms(wave: Wave) -> float:
    return float(np.sqrt(np.mean(np.square(wave)))) + 1e-12


def _faulty(wave: Wave, *spans: Span) -> FaultyTake:
    # Turned down where needed, so that saving the take does not add clipping as a second fault.
    return FaultyTake((wave / max(1.0, np.abs(wave).max() / 0.99)).astype(np.float32), spans)


def _filtered(wave: Wave, rate_hz: int, response: Response) -> Wave:
    from scipy import fft

    size = fft.next_fast_len(len(wave) + rate_hz // 10, real=True)
    gains = response(np.maximum(fft.rfftfreq(size, 1 / rate_hz), 1e-3))
    return fft.irfft(fft.rfft(wave, size) * gains, size)[: len(wave)]


def _added(take: CleanTake, wave: Wave, under_db: Decibels, span: Span | None = None) -> FaultyTake:
    """Mix the wave in at `under_db` below the loud speech, throughout or only in `span`."""
    wave = wave * 10 ** ((loud_db(take) - under_db) / 20) / _rms(wave)
    if span is None:
        return _faulty(take.samples + wave)
    times_s = _times_s(take)
    inside_s = np.minimum(times_s - span.start_s, span.end_s - times_s)
    return _faulty(take.samples + wave * np.clip(inside_s / BURST_FADE_S, 0, 1), span)


def _times_s(take: CleanTake) -> Wave:
    return np.arange(len(take.samples), dtype=np.float64) / take.rate_hz


def _pick_stretch(
    take: CleanTake, least_s: Seconds, most_s: Seconds, rng: np.random.Generator
) -> Span:
    first_s, last_s = speech_extent(take)
    if last_s - first_s < least_s + 0.3:
        raise UnsuitableTakeError("The take is too short to hold a fault in one stretch.")
    length_s = rng.uniform(least_s, min(most_s, last_s - first_s - 0.3))
    start_s = rng.uniform(first_s, last_s - length_s)
    return Span(start_s, start_s + length_s)


def _mains(take: CleanTake, harmonics: range, falloff: float, rng: np.random.Generator) -> Wave:
    mains_hz = rng.choice([50, 60]) * rng.uniform(0.98, 1.02)
    cycle = np.linspace(0, 1, 2048)
    shape = np.zeros_like(cycle)
    for number in harmonics:
        shape += np.sin(2 * np.pi * (number * cycle + rng.random())) * (
            rng.uniform(0.4, 1) / number**falloff
        )
    return np.interp(_times_s(take) * mains_hz % 1, cycle, shape)


def _mains_hum(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    wave = _mains(take, range(1, rng.integers(3, 9)), 1.0, rng)
    return _added(take, wave, _linear(32, 10, strength))


def _buzz(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    wave = _mains(take, range(1, 60, rng.integers(1, 3)), rng.uniform(0.3, 0.9), rng)
    return _added(take, wave, _linear(34, 12, strength))


def _whine(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    pitch_hz = np.exp(rng.uniform(np.log(400), np.log(min(12_000, 0.42 * take.rate_hz))))
    return _added(take, np.sin(2 * np.pi * pitch_hz * _times_s(take)), _linear(36, 14, strength))


def _passing_hum(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    wave = _mains(take, range(1, 16), 0.8, rng)
    return _added(take, wave, _linear(28, 10, strength), _pick_stretch(take, 1.0, 2.5, rng))


def _coloured(take: CleanTake, exponent: float, rng: np.random.Generator) -> Wave:
    """Noise whose power falls as 1/f**exponent, without the inaudible rumble."""
    white = rng.standard_normal(len(take.samples))
    return _filtered(white, take.rate_hz, lambda hz: (hz > 40) / hz ** (exponent / 2))


def _steady_noise(
    exponent: float, take: CleanTake, strength: float, rng: np.random.Generator
) -> FaultyTake:
    return _added(take, _coloured(take, exponent, rng), _linear(26, 5, strength))


def _hiss(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    from_hz = rng.uniform(0.25, 0.6) * min(take.rate_hz / 2, 20_000)
    white = rng.standard_normal(len(take.samples))
    wave = _filtered(white, take.rate_hz, lambda hz: 1.0 * ((hz > from_hz) & (hz < 20_000)))
    return _added(take, wave, _linear(26, 8, strength))


def _babble(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A crowd made of the take itself, backwards and at other pitches."""
    index = np.arange(len(take.samples))
    crowd = np.zeros(len(index))
    for _ in range(rng.integers(6, 14)):
        position = (rng.uniform(0, len(index)) - index * rng.uniform(0.7, 1.4)) % len(index)
        crowd += np.interp(position, index, take.samples)
    return _added(take, crowd, _linear(24, 6, strength))


def _noise_burst(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    wave = _coloured(take, rng.uniform(0, 1.2), rng)
    return _added(take, wave, _linear(20, 0, strength), _pick_stretch(take, 0.35, 1.5, rng))


def _in_room(take: CleanTake, tail: Wave, direct_db: Decibels, keep_tail: bool) -> FaultyTake:
    """The take plus its reflections, which lie `direct_db` under it."""
    from scipy import signal

    dry = take.samples.astype(np.float64)
    wet = signal.fftconvolve(dry, tail)
    wet *= 10 ** (-direct_db / 20) * np.sqrt(np.sum(dry**2) / (np.sum(wet**2) + 1e-20))
    wet[: len(dry)] += dry
    wet *= _rms(dry) / _rms(wet[: len(dry)])
    return _faulty(wet if keep_tail else wet[: len(dry)])


def _room_size(strength: float, rng: np.random.Generator) -> tuple[Seconds, Decibels]:
    """RT60 and direct-to-reverberant ratio; a longer tail is as audible at a lower level."""
    longer = rng.uniform(-1, 1)
    rt60_s = max(0.4, _linear(0.5, 1.3, strength) * 1.45**longer)
    return rt60_s, _linear(6, -6, strength) + 5 * longer


def _decaying_noise(rate_hz: int, rt60_s: Seconds, rng: np.random.Generator) -> Wave:
    count = to_samples(rt60_s, rate_hz)
    return rng.standard_normal(count) * 10 ** (-3 * np.arange(count) / count)


def _diffuse_room(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    rt60_s, direct_db = _room_size(strength, rng)
    tail = _decaying_noise(take.rate_hz, rt60_s, rng)
    # Some rooms are heard from so far that no direct sound is left.
    return _in_room(take, tail, direct_db - 12 * (direct_db < -3), keep_tail=False)


def _damped_hall(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """A pre-delay, early reflections, and highs that die sooner than lows."""
    rt60_s, direct_db = _room_size(strength, rng)
    rate_hz, corner_hz = take.rate_hz, rng.uniform(1200, 4000)
    lows = _decaying_noise(rate_hz, rt60_s, rng)
    tail = _filtered(lows, rate_hz, lambda hz: 1 / (1 + (hz / corner_hz) ** 2))
    highs = _decaying_noise(rate_hz, rt60_s * rng.uniform(0.4, 0.8), rng)
    tail[: len(highs)] += _filtered(highs, rate_hz, lambda hz: 1 - 1 / (1 + (hz / corner_hz) ** 2))
    tail[rng.integers(0, rate_hz // 20, 8)] += rng.normal(0, 6, 8)
    tail = np.pad(tail, (to_samples(rng.uniform(0.005, 0.04), rate_hz), 0))
    return _in_room(take, tail, direct_db, keep_tail=True)


def _comb_reverb(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """Schroeder's reverberator: parallel feedback combs into two all-pass filters."""
    from scipy import signal

    rt60_s, direct_db = _room_size(strength, rng)
    tail = np.zeros(to_samples(rt60_s, take.rate_hz))
    for delay_s in rng.uniform(0.025, 0.05, rng.integers(4, 9)):
        taps = np.arange(0, len(tail), to_samples(delay_s, take.rate_hz))[1:]
        tail[taps] += 10 ** (-3 * taps / len(tail))
    for delay_s in (0.005, 0.0017):
        forward = np.r_[-0.7, np.zeros(to_samples(delay_s, take.rate_hz)), 1.0]
        tail = signal.lfilter(forward, forward[::-1], tail)
    return _in_room(take, tail, direct_db, keep_tail=False)


def _echo(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    delay = to_samples(rng.uniform(0.06, 0.3), take.rate_hz)
    repeats, under_db = int(rng.integers(1, 5)), _linear(15, 3, strength)
    tail = np.zeros(delay * repeats + 1)
    tail[delay::delay] = 10 ** (-under_db / 20 * np.arange(repeats))
    return _in_room(take, tail, under_db, keep_tail=False)


def _butterworth(take: CleanTake, order: int, edges_hz: Hertz | list[Hertz], kind: str) -> Wave:
    from scipy import signal

    if np.max(edges_hz) > 0.47 * take.rate_hz:
        raise UnsuitableTakeError("The take has no band left to lose.")
    sections = signal.butter(order, edges_hz, kind, fs=take.rate_hz, output="sos")
    return signal.sosfilt(sections, take.samples)


def _telephone(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    band_hz = [_linear(250, 450, strength), _linear(3700, 2700, strength)]
    return _faulty(_butterworth(take, int(rng.integers(3, 9)), band_hz, "bandpass"))


def _low_pass(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    edge_hz = _linear(4500, 1800, strength)
    return _faulty(_butterworth(take, int(rng.integers(4, 11)), edge_hz, "lowpass"))


def _muffled(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    edge_hz = _linear(2500, 800, strength)
    return _faulty(_butterworth(take, int(rng.integers(2, 4)), edge_hz, "lowpass"))


def _low_rate(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    """What a trip through a lower sample rate leaves."""
    edge_hz = _linear(5000, 2500, strength)
    if edge_hz > 0.47 * take.rate_hz:
        raise UnsuitableTakeError("The take has no band left to lose.")
    wave = take.samples.astype(np.float64)
    return _faulty(_filtered(wave, take.rate_hz, lambda hz: np.clip((edge_hz - hz) / 200, 0, 1)))


def _thin(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
    edge_hz = _linear(500, 1400, strength)
    return _faulty(_butterworth(take, int(rng.integers(2, 7)), edge_hz, "highpass"))


def _hop(take: CleanTake, window_s: float) -> int:
    from scipy import fft

    return int(fft.next_fast_len(round(window_s * take.rate_hz / OVERLAP), real=True))


def _window(hop: int) -> Samples:
    return np.hanning(OVERLAP * hop + 1)[:-1].astype(np.float32)


def _stft(wave: Array, hop: int) -> Array:
    from scipy import fft

    size = OVERLAP * hop
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(wave, size), size)[::hop]
    return fft.rfft(frames.astype(np.float32) * _window(hop))


def _istft(spectrum: Array, hop: int, length: int) -> Array:
    from scipy import fft

    parts = (fft.irfft(spectrum) * _window(hop)).reshape(len(spectrum), OVERLAP, hop)
    wave = np.zeros((len(spectrum) + OVERLAP, hop), dtype=np.float32)
    for part in range(OVERLAP):
        wave[part : part + len(spectrum)] += parts[:, part]
    return wave.ravel()[OVERLAP * hop :][:length] / 1.5


def _with_guessed_phase(
    magnitude: Array, hop: int, length: int, rounds: int, rng: np.random.Generator
) -> Array:
    """Griffin and Lim's iteration, from a random phase."""
    phase = 2 * np.pi * rng.random(magnitude.shape, dtype=np.float32)
    wave = _istft(magnitude * (np.cos(phase) + 1j * np.sin(phase)), hop, length)
    for _ in range(rounds):
        spectrum = _stft(wave, hop)
        wave = _istft(spectrum * (magnitude / (np.abs(spectrum) + 1e-9)), hop, length)
    return wave


def _griffin_lim(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    hop = _hop(take, rng.choice([0.032, 0.05, 0.064]))
    magnitude, rounds = np.abs(_stft(take.samples, hop)), round(17 ** (1 - strength)) - 1
    return _with_guessed_phase(magnitude, hop, len(take.samples), rounds, rng)


def _mel_inversion(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    hop = _hop(take, rng.choice([0.025, 0.032, 0.064]))
    magnitude = np.abs(_stft(take.samples, hop))
    mels = np.log1p(np.linspace(0, take.rate_hz / 2, magnitude.shape[1]) / 700)
    step = np.log1p(8000 / 700) / (80 - 58 * strength)
    centres = np.arange(0, mels[-1] + step, step)
    bank = np.maximum(0, 1 - np.abs(mels[:, None] - centres) / step).astype(np.float32)
    power = magnitude**2 @ bank
    if rng.random() < 0.5:
        power = np.maximum(power @ np.linalg.pinv(bank, 1e-3), 0)
    else:
        power = power / (bank.sum(axis=0) + 1e-6) @ bank.T
    rounds = int(rng.integers(2, 24))
    return _with_guessed_phase(np.sqrt(power), hop, len(take.samples), rounds, rng)


def _robot(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    """Zero phase in every frame, which sets the pitch to the frame rate."""
    hop = _hop(take, rng.uniform(0.02, 0.05))
    magnitude = np.abs(_stft(take.samples, hop))
    robot = _istft(magnitude * (-1) ** np.arange(magnitude.shape[1]), hop, len(take.samples))
    return _matched(robot, take.samples) + 0.4 * (1 - strength) * take.samples


def _lpc_vocoder(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    """Pulses or noise through each frame's all-pole envelope."""
    from scipy import fft, linalg

    hop, length, rate_hz = _hop(take, 0.04), len(take.samples), take.rate_hz
    power = np.abs(_stft(take.samples, hop)).astype(np.float64) ** 2
    correlation = fft.irfft(power) + 1e-12 * (np.arange(OVERLAP * hop) == 0)
    order = round((18 - 8 * strength) * max(1, rate_hz / 24_000))
    poles = np.ones((len(power), order + 1))
    for frame, lags in enumerate(correlation):
        column = np.r_[lags[0] * 1.00001, lags[1:order]]
        poles[frame, 1:] = -linalg.solve_toeplitz(column, lags[1 : order + 1], check_finite=False)
    shortest = rate_hz // 400
    periodic = correlation[:, shortest : rate_hz // 70] / correlation[:, :1]
    period = (periodic.argmax(axis=1) + shortest).astype(np.float64)
    if rng.random() < strength:
        period[:] = rate_hz / rng.uniform(90, 220)
    frame_at = np.minimum(np.arange(length) // hop + OVERLAP // 2, len(power) - 1)
    pulses = np.diff(np.floor(np.cumsum(1 / period[frame_at])), prepend=0)
    voiced = periodic.max(axis=1)[frame_at] > 0.3
    source = np.where(voiced, pulses * np.sqrt(period[frame_at]), rng.standard_normal(length))
    spectrum = _stft(source, hop) / fft.rfft(poles, OVERLAP * hop)
    spectrum[:, :2] = 0
    spectrum *= np.sqrt(power.sum(axis=1) / (np.sum(np.abs(spectrum) ** 2, axis=1) + 1e-9))[:, None]
    return _istft(spectrum, hop, length)


def _phase_smear(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    """A phase vocoder with no phase locking, to a higher speed and back."""
    hop, speed = _hop(take, rng.choice([0.064, 0.09, 0.128])), 1.3 + 0.9 * strength
    spectrum = _stft(take.samples, hop)
    count = len(spectrum)
    for frames in (round(count / speed), count):
        position = np.linspace(0, len(spectrum) - 1.001, frames)
        before, after = spectrum[position.astype(int)], spectrum[position.astype(int) + 1]
        share = (position % 1)[:, None]
        phase = np.cumsum(np.angle(after * before.conj()), axis=0)
        phase += rng.uniform(0, 2 * np.pi, spectrum.shape[1])
        magnitude = (1 - share) * np.abs(before) + share * np.abs(after)
        spectrum = _stft(_istft(magnitude * np.exp(1j * phase), hop, frames * hop), hop)
        spectrum = spectrum[:frames]
    return _istft(spectrum, hop, len(take.samples))


def _starved_opus(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    return through_codec(take, "libopus", 16_000, round(6500 - 2000 * strength))


def _starved_mp3(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    return through_codec(take, "libmp3lame", 16_000 if strength < 0.5 else 24_000, 8000)


def _bit_crush(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    step = (np.abs(take.samples).max() + 1e-9) / 2 ** (4.5 - 2.2 * strength)
    hold = max(1, round(take.rate_hz / rng.choice([take.rate_hz, take.rate_hz, 8000, 5000])))
    held = np.repeat(take.samples[::hold], hold)[: len(take.samples)]
    return np.round(held / step) * step


def _spectral_holes(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    """Patches of the spectrum go missing at random."""
    hop = _hop(take, rng.uniform(0.02, 0.064))
    spectrum = _stft(take.samples, hop)
    frames, bins = rng.integers(2, 5), rng.integers(2, 9)
    kept = np.kron(
        rng.random((len(spectrum) // frames + 1, spectrum.shape[1] // bins + 1)),
        np.ones((frames, bins)),
    )[: len(spectrum), : spectrum.shape[1]]
    return _istft(spectrum * (kept > 0.4 + 0.35 * strength), hop, len(take.samples))


def _musical_noise(take: CleanTake, strength: float, rng: np.random.Generator) -> Array:
    """What spectral subtraction leaves of a noisy take."""
    hop = _hop(take, 0.032)
    noise = rng.standard_normal(len(take.samples)) * take.samples.std() * 10 ** (strength / 2 - 0.7)
    spectrum = _stft(take.samples + noise, hop)
    floor = rng.uniform(3.5, 6) * np.mean(np.abs(_stft(noise, hop)) ** 2)
    gain = np.sqrt(np.maximum(0, 1 - floor / (np.abs(spectrum) ** 2 + 1e-12)))
    return _istft(spectrum * gain, hop, len(take.samples))


def _matched(wave: Array, like: Samples) -> Array:
    return wave * (like.std() / (wave.std() + 1e-12))


def _resynthesis(name: str, damage: Damage) -> Recipe:
    def apply(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
        return _faulty(_matched(damage(take, strength, rng), take.samples))

    return Recipe("synthetic", name, apply)


RECIPES: tuple[Recipe, ...] = (
    Recipe("hum", "mains_hum", _mains_hum),
    Recipe("hum", "buzz", _buzz),
    Recipe("hum", "whine", _whine),
    Recipe("hum", "passing_hum", _passing_hum),
    Recipe("noise", "white_noise", partial(_steady_noise, 0.0)),
    Recipe("noise", "pink_noise", partial(_steady_noise, 1.0)),
    Recipe("noise", "brown_noise", partial(_steady_noise, 2.0)),
    Recipe("noise", "hiss", _hiss),
    Recipe("noise", "babble", _babble),
    Recipe("noise", "noise_burst", _noise_burst),
    Recipe("reverb", "diffuse_room", _diffuse_room),
    Recipe("reverb", "damped_hall", _damped_hall),
    Recipe("reverb", "comb_reverb", _comb_reverb),
    Recipe("reverb", "echo", _echo),
    Recipe("band_limited", "telephone", _telephone),
    Recipe("band_limited", "low_pass", _low_pass),
    Recipe("band_limited", "muffled", _muffled),
    Recipe("band_limited", "low_rate", _low_rate),
    Recipe("band_limited", "thin", _thin),
    _resynthesis("griffin_lim", _griffin_lim),
    _resynthesis("mel_inversion", _mel_inversion),
    _resynthesis("robot", _robot),
    _resynthesis("lpc_vocoder", _lpc_vocoder),
    _resynthesis("phase_smear", _phase_smear),
    _resynthesis("starved_opus", _starved_opus),
    _resynthesis("starved_mp3", _starved_mp3),
    _resynthesis("bit_crush", _bit_crush),
    _resynthesis("spectral_holes", _spectral_holes),
    _resynthesis("musical_noise", _musical_noise),
)
