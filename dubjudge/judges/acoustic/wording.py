"""Small pieces of the judge's prose."""

from collections.abc import Sequence

from dubjudge.core.spans import Span
from dubjudge.judges.acoustic.utterance import Utterance

MAX_QUOTE_CHARACTERS = 70
MAX_LISTED = 3
# A shorter word, such as "de", does not tell a reader where in the line she is.
MIN_LANDMARK_LETTERS = 5


def quote(text: str) -> str:
    words = " ".join(text.split())
    if len(words) > MAX_QUOTE_CHARACTERS:
        half = MAX_QUOTE_CHARACTERS // 2
        words = f"{words[:half].rsplit(' ', 1)[0]} … {words[-half:].split(' ', 1)[-1]}"
    return f'"{words}"'


def listing(items: Sequence[str]) -> str:
    """Such as "a, b and c". A long list ends "and 4 more"."""
    shown = list(items)
    if len(shown) > MAX_LISTED + 1:
        shown[MAX_LISTED:] = [f"{len(shown) - MAX_LISTED} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def signed(value: float) -> str:
    return f"{round(value, 1) + 0:+.1f}"  # adding 0 turns -0.0 into 0.0


def after_words(utterance: Utterance, time_s: float) -> str:
    """Such as 'after "the keys"'; a time where the words before it are not surely known."""
    said = utterance.said
    count = said.count_before(time_s)
    is_short = count > 1 and len(said.timed[count - 1].word.spoken) < MIN_LANDMARK_LETTERS
    run = range(max(0, count - 1 - is_short), count)
    if run and utterance.is_sure_of(run):
        return f"after {quote(said.text_of(run))}"
    return f"{max(0.0, time_s - utterance.activity.extent.start_s):.1f} s into the line"


def after_each(utterance: Utterance, times_s: Sequence[float]) -> str:
    return listing(list(dict.fromkeys(after_words(utterance, time_s) for time_s in times_s)))


def on_words(utterance: Utterance, span: Span) -> str:
    """Such as ' on "promised"', or nothing where no word is surely known to be there."""
    run = utterance.said.run_within(span)
    return f" on {quote(utterance.said.text_of(run))}" if run and utterance.is_sure_of(run) else ""


def summary(messages: Sequence[str]) -> str:
    """The first few of several whole sentences."""
    left = len(messages) - MAX_LISTED
    return " ".join([*messages[:MAX_LISTED], *([f"{left} more found."] if left > 0 else [])])
