"""Change the sample rate."""

import numpy as np

from dubjudge.audio.clip import Samples


def resample(samples: Samples, from_hz: int, to_hz: int) -> Samples:
    """Band-limited resampling, flat to 95% of the lower Nyquist frequency."""
    if from_hz == to_hz:
        return samples
    import torch
    import torchaudio.functional

    resampled = torchaudio.functional.resample(
        torch.from_numpy(np.array(samples, dtype=np.float32)),
        from_hz,
        to_hz,
        lowpass_filter_width=32,
        rolloff=0.98,
        resampling_method="sinc_interp_kaiser",
        beta=10.0,
    )
    return np.asarray(resampled.numpy(), dtype=np.float32)
