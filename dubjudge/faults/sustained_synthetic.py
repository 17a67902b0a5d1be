"""Recipes for the damage that vocoders and codecs do."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.faults.recipe import CleanTake, FaultyTake, Recipe

Array = NDArray[Any]
Damage = Callable[[CleanTake, float, np.random.Generator], Array]

OVERLAP = 4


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


def _recipe(name: str, damage: Damage) -> Recipe:
    def apply(take: CleanTake, strength: float, rng: np.random.Generator) -> FaultyTake:
        wave = _matched(damage(take, strength, rng), take.samples)
        return FaultyTake((wave / max(1.0, np.abs(wave).max() / 0.99)).astype(np.float32))

    return Recipe("synthetic", name, apply)


RECIPES: tuple[Recipe, ...] = (
    _recipe("griffin_lim", _griffin_lim),
    _recipe("mel_inversion", _mel_inversion),
    _recipe("robot", _robot),
    _recipe("lpc_vocoder", _lpc_vocoder),
    _recipe("phase_smear", _phase_smear),
    _recipe("starved_opus", _starved_opus),
    _recipe("starved_mp3", _starved_mp3),
    _recipe("bit_crush", _bit_crush),
    _recipe("spectral_holes", _spectral_holes),
    _recipe("musical_noise", _musical_noise),
)
