"""Treatments of a take, written apart from the fault generator that the judge was fitted with."""

import io

import numpy as np
import soundfile
from scipy import signal


def kinds(candidate):
    return {finding.kind for finding in candidate.findings}


def only(candidate, kind):
    (finding,) = [finding for finding in candidate.findings if finding.kind == kind]
    return finding


def silence(length_s, rate_hz):
    return np.zeros(round(length_s * rate_hz), dtype=np.float32)


def as_file(samples, rate_hz, container="WAV", subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate_hz, format=container, subtype=subtype)
    return file.getvalue()


def telephone(samples, rate_hz):
    band = signal.ellip(6, 0.5, 70, (300, 3400), "bandpass", fs=rate_hz, output="sos")
    return signal.sosfilt(band, samples).astype(np.float32)


def in_a_hall(samples, rate_hz, seed=0):
    times_s = np.arange(rate_hz) / rate_hz
    tail = np.random.default_rng(seed).normal(size=rate_hz) * 10 ** (-3 * times_s / 0.9)
    response = tail / np.linalg.norm(tail)
    response[0] = 1
    wet = signal.fftconvolve(samples, response)
    return (0.5 * wet / np.abs(wet).max()).astype(np.float32)


def whispered(samples, rate_hz):
    """Noise through the speech's own formants, with no voicing left."""
    size = round(0.024 * rate_hz)
    spectrum = signal.stft(samples, nperseg=size, noverlap=size * 3 // 4)[2]
    envelope = np.sqrt(signal.fftconvolve(np.abs(spectrum) ** 2, np.ones((9, 1)), "same").clip(0))
    envelope *= np.linspace(0, 12, len(envelope)).clip(0, 1)[:, None]
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(spectrum.shape))
    breath = signal.istft(envelope * phases, nperseg=size, noverlap=size * 3 // 4)[1]
    return (0.05 * breath / np.abs(breath).max()).astype(np.float32)


def laugh(rate_hz, level):
    times_s = np.arange(round(0.9 * rate_hz)) / rate_hz
    buzz = signal.sawtooth(2 * np.pi * (300 * times_s - 40 * times_s**2))
    breath = np.random.default_rng(0).normal(size=len(times_s))
    mouth = signal.butter(2, (600, 1500), "bandpass", fs=rate_hz, output="sos")
    bursts = signal.sosfilt(mouth, buzz + 0.5 * breath) * np.sin(np.pi * 5.55 * times_s) ** 4
    return (level * bursts / np.abs(bursts).max()).astype(np.float32)
