"""The mel spectrogram that the speech models take."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples


def mel_power(samples_16k: Samples, bands: int) -> NDArray[np.float32]:
    """Power in Slaney's mel bands: 25 ms windows, a row per 10 ms."""
    import torch

    with torch.inference_mode():
        waveform = torch.from_numpy(np.array(samples_16k, dtype=np.float32))
        return _transform(bands)(waveform).T.numpy()


@cache
def _transform(bands: int) -> Any:
    import torchaudio.transforms

    return torchaudio.transforms.MelSpectrogram(
        16_000, n_fft=400, hop_length=160, n_mels=bands, norm="slaney", mel_scale="slaney"
    )
