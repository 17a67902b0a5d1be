"""What every engine does to a request before it runs, and to an error afterwards."""

import re

from dubjudge.core.errors import visible
from dubjudge.models.omni.engine import (
    MAX_CLIP_S,
    MAX_CLIPS,
    RATE_HZ,
    Audio,
    GenerationError,
    Request,
)

# The audio tower makes one token of 40 ms, and a clip with no token is an error.
_MIN_CLIP_S = 0.04
_MAX_CAUSE_CHARACTERS = 300
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|can(no|')t allocate memory|\bOOM\b", re.IGNORECASE)


def check_clips(request: Request) -> None:
    """Refuse audio that the model would not hear whole."""
    lengths_s = [len(p.samples_16k) / RATE_HZ for p in request.parts if isinstance(p, Audio)]
    if len(lengths_s) > MAX_CLIPS:
        raise GenerationError(f"A request holds at most {MAX_CLIPS} clips, not {len(lengths_s)}.")
    for length_s in lengths_s:
        if not _MIN_CLIP_S <= length_s <= MAX_CLIP_S:
            raise GenerationError(
                f"The model hears clips of {_MIN_CLIP_S} to {MAX_CLIP_S} s, not {length_s:.2f} s."
            )


def plain_text(text: str) -> str:
    """Break up anything like `<|im_end|>`, which the tokenizer would obey instead of read."""
    return text.replace("<|", "< |")


def distinct_samples(request: Request) -> int:
    """Greedy decoding has one answer, and vLLM refuses to be asked for more."""
    return request.samples if request.temperature > 0 else 1


def is_out_of_memory(cause: str) -> bool:
    return _OUT_OF_MEMORY.search(cause) is not None


def one_line(cause: object) -> str:
    """A library's or a server's words, fit to end a message."""
    line = " ".join(str(cause).split()).rstrip(".") or type(cause).__name__
    if len(line) > _MAX_CAUSE_CHARACTERS:
        line = line[:_MAX_CAUSE_CHARACTERS] + "…"
    return visible(line)
