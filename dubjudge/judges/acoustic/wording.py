"""Small pieces of the judge's prose."""

from collections.abc import Sequence

from dubjudge.core.spans import Span
from dubjudge.evidence.reading import Reading
from dubjudge.judges.acoustic.utterance import Utterance

MAX_QUOTE_CHARACTERS = 70
MAX_LISTED = 3
# A shorter word, such as "de", does not tell a reader where in the line she is.
MIN_LANDMARK_LETTERS = 5
WORD_TIME_ERROR_S = 0.25
ROUGH_PLACES = ("early in the line", "midway through the line", "late in the line")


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


def after_words(utterance: Utterance, time_s: float) -> str:
    """A place in the line, such as 'after "the keys"'. It is rough where the words are unsure."""
    said = utterance.said
    count = _words_before(said, time_s)
    before, following = _landmark(said, count, -1), _landmark(said, count, 1)
    if not (before and utterance.is_sure_of(before)):
        share = utterance.share_at(Span(time_s, time_s))
        return ROUGH_PLACES[min(int(share * len(ROUGH_PLACES)), len(ROUGH_PLACES) - 1)]
    # A quote that stops on "de la" leaves the reader waiting for the noun.
    is_dangling = len(before) > 1 and following and not is_punctuated_before(said, count)
    if is_dangling and utterance.is_sure_of(following):
        return f"between {quote(said.text_of(before[-1:]))} and {quote(said.text_of(following))}"
    return f"after {quote(said.text_of(before))}"


def _landmark(said: Reading, count: int, step: int) -> range:
    """Enough of one phrase to know it by, going back or on from the first `count` words."""
    edge = count
    while 0 <= edge + step <= len(said.timed):
        edge += step
        is_enough = said.letters_in(range(*sorted((edge, count)))) >= MIN_LANDMARK_LETTERS
        if is_enough or (0 < edge < len(said.timed) and is_punctuated_before(said, edge)):
            break
    return range(*sorted((edge, count)))


def is_punctuated_before(said: Reading, index: int) -> bool:
    between = said.text[said.timed[index - 1].word.end : said.timed[index].word.start]
    return bool(between.strip(" '’-"))


def _words_before(said: Reading, time_s: float) -> int:
    """Word times are rough, so the end of a phrase one word away is the likelier place."""
    count = said.count_before(time_s)
    for near in (count, count - 1, count + 1):
        if 0 < near < len(said.timed) and is_punctuated_before(said, near):
            ends_s = (said.timed[near - 1].span.end_s, said.timed[near].span.start_s)
            if near == count or min(abs(s - time_s) for s in ends_s) <= WORD_TIME_ERROR_S:
                return near
    return count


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
