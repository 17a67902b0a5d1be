"""The `votes` format of `dubjudge export`: a labelled manifest, and its audio beside it."""

import json
from pathlib import Path

from dubjudge.cli.output import json_bytes, warn
from dubjudge.cli.results_file import replace_file
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.store.run import Run

AUDIO_SUFFIX = ".audio"


def write_votes(run: Run, out: Path) -> bytes:
    """Write the audio, and return the manifest. An earlier export's audio is left where it is."""
    from dubjudge.review.labels import agreement, gather_labels, wav_bytes

    folder = out.with_name(out.stem + AUDIO_SUFFIX)
    if folder == out:
        raise InputError(f"--out {printable(out)} is the name that its audio needs; use .jsonl.")
    # The dot keeps a name that starts with a space or a drive letter as it is.
    labels = gather_labels(run, f"./{folder.name}")
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {printable(folder)}: {error.strerror}.") from None
    for name, digest in labels.clips.items():
        replace_file(folder / name, wav_bytes(run.clip(digest)))
    warn(f"Pairs with votes: {len(labels.rows)}. Their audio is in {printable(folder)}.")
    warn(agreement(labels.random_share))
    return b"".join(json_bytes(json.dumps(row, ensure_ascii=False)) for row in labels.rows)
