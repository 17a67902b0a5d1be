"""The fault generator's phase vocoder, against torchaudio's."""

import numpy as np
import pytest
import torch
from torchaudio.functional import phase_vocoder

from dubjudge.audio.decode import load_clip
from dubjudge.faults.editing import change_tempo_by_phase


def by_torchaudio(samples, size, factor):
    samples, hop = torch.tensor(samples), size // 4
    window = torch.hann_window(size, dtype=samples.dtype)
    spectra = torch.stft(samples, size, hop, window=window, return_complex=True)
    advance = torch.linspace(0, np.pi * hop, len(spectra), dtype=samples.dtype)[:, None]
    return torch.istft(phase_vocoder(spectra, factor, advance), size, hop, window=window).numpy()


@pytest.mark.parametrize("silence", [0, 6000])
@pytest.mark.parametrize("factor", [0.625, 1.0, 1.375])
def test_it_gives_what_torchaudio_gives_in_double_precision(example_clips, factor, silence):
    clip = load_clip(example_clips / "keys.b.es.flac")
    samples = np.insert(clip.samples, 30_000, np.zeros(silence))
    expected = by_torchaudio(samples.astype(np.float64), 1024, factor).astype(np.float32)
    found = change_tempo_by_phase(samples, clip.rate_hz, factor)
    np.testing.assert_allclose(found, expected, atol=1e-6, strict=True)
