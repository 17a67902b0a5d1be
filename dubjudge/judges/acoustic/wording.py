"""Small pieces of the judge's prose."""

from collections.abc import Sequence

from dubjudge.core.spans import Span
from dubjudge.evidence.reading import Reading

MAX_QUOTE_CHARACTERS = 70
MAX_LISTED = 3
# A shorter word, such as "de", does not tell a reader where in the line she is.
MIN_LANDMARK_LETTERS = 5


def quote(text: str) -> str:
    words = " ".join(text.split())
    if len(words) > MAX_QUOTE_CHARACTERS:
        half = MAX_QUOTE_CHARACTERS // 2
        words = f"{words[:half].rstrip()} … {words[-half:].lstrip()}"
    return f'"{words}"'


def listing(items: Sequence[str]) -> str:
    """Such as "a, b and c". A long list ends "and 4 more"."""
    shown = list(items)
    if len(shown) > MAX_LISTED + 1:
        shown[MAX_LISTED:] = [f"{len(shown) - MAX_LISTED} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def after_words(reading: Reading, time_s: float) -> str:
    """Such as 'after "the keys"'."""
    count = reading.count_before(time_s)
    if count == 0:
        return "near the start"
    is_short = len(reading.timed[count - 1].word.spoken) < MIN_LANDMARK_LETTERS
    return f"after {quote(reading.text_of(range(max(0, count - 1 - is_short), count)))}"


def after_each(reading: Reading, times_s: Sequence[float]) -> str:
    return listing(list(dict.fromkeys(after_words(reading, time_s) for time_s in times_s)))


def on_words(reading: Reading, span: Span) -> str:
    """Such as ' on "promised"', or nothing where the span holds no word."""
    run = reading.run_within(span)
    return f" on {quote(reading.text_of(run))}" if run else ""


def summary(messages: Sequence[str]) -> str:
    """The first few of several whole sentences."""
    left = len(messages) - MAX_LISTED
    return " ".join([*messages[:MAX_LISTED], *([f"{left} more found."] if left > 0 else [])])
