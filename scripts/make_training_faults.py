"""Put known faults into the `train` rows of the `lines` set, for the fitting scripts.

usage: python -m scripts.make_training_faults DATA OUT
"""

import sys
from pathlib import Path

from dubjudge.faults.generator import make_faults
from scripts.training_data import well_timed_train_lines

SEED = 1
# Most rows go to the kinds that rest on Whisper, whose evidence is the least steady.
COUNTS = {
    "missing_words": 45,
    "none": 30,
    "meaning": 20,
    **dict.fromkeys(("added_words", "rushed", "dragged", "added_pause"), 16),
    "noise": 14,
    **dict.fromkeys(("clipping", "hum", "reverb"), 12),
    **dict.fromkeys(("wrong_language", "repeated_words", "voice_mismatch", "vocalization"), 10),
    **dict.fromkeys(("band_limited", "synthetic"), 10),
    **dict.fromkeys(("dropout", "stutter", "cut_off"), 9),
    **dict.fromkeys(("click", "flat", "overacted"), 8),
    "source_leak": 6,
    **dict.fromkeys(("silent", "missing_pause"), 4),
}

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    data, out = map(Path, sys.argv[1:])
    rows = list(make_faults(well_timed_train_lines(data), out, COUNTS, SEED))
    print(f"Wrote {len(rows)} rows to {out}.")
