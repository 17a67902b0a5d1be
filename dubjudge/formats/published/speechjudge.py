"""SpeechJudge-Data: pairs of synthetic speech, and which listeners found more natural."""

import re
from collections import Counter

from dubjudge.formats.labelled import majority, parse_winner
from dubjudge.formats.published.labels import Cells, Format, Labels, answers

# "A+2" and "Tie (both very good)" say more than who won.
_AFTER_THE_WINNER = re.compile(r"\s*(\+\d|\(.*\))$")


def _convert(cells: Cells) -> tuple[dict[str, object], Labels]:
    # `chosen` marks reliable raters, and is not the winner.
    given = "naturalness_label" if cells.text("naturalness_label") else "naturalness_annotation"
    votes = (_AFTER_THE_WINNER.sub("", vote) for vote in answers(given, cells.get(given)))
    # "en2zh" is Chinese in the voice of an English prompt.
    language = (cells.text("language_setting") or "").rpartition("2")[2] or None
    columns: dict[str, object] = {
        "a": cells.get("audioA.path") or cells.get("audioA"),
        "b": cells.get("audioB.path") or cells.get("audioB"),
        "text": cells.text("target_text"),
        "language": None if language == "mixed" else language,
    }
    return columns, Labels(
        winner=majority(Counter(parse_winner(given, vote) for vote in votes)),
        group=cells.text("target_text"),
        subset=cells.text("subset"),
        language=language,
        source="SpeechJudge-Data's listeners",
    )


SPEECHJUDGE = Format("SpeechJudge-Data", "naturalness", (("audioA", "audioB"),), _convert, "index")
