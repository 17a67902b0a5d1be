"""Tell a number from a word that is spelled like one, such as an article."""

from collections.abc import Sequence
from decimal import Decimal

import regex

from dubjudge.evidence.text.locales import names_in
from dubjudge.evidence.text.numbers.words import CJK, UNSPACED, Part
from dubjudge.evidence.text.readings import japanese_morphemes

# Number words that are as often something else. Like "one", they count only at the end of a clause.
_HOMONYMS = regex.compile(
    r"\b(sei|neuf|second|quarters?|[cq]uart[oa]s?|семью|दो|yüz|năm|tiers)$",
    regex.IGNORECASE,
)
# English has another word for its article, so its "one" counts unless it is a pronoun or an idiom.
_ONE_THING = regex.compile(
    r"one (?!(of|and|or|by|to|in|on|at|for|with|that|wh\w+|can\w*|[cw]ould|should|must|might|may|is"
    r"|was|has|does|more|last|another|day|night|time|moment|sec|second|minute|thing|way|side)\b)",
    regex.IGNORECASE,
)
_CLAUSE_END = regex.compile(r"\s*([.,;:!?。，、！？]|$)")
_PRONOUN_LEAD = regex.compile(
    r"\b(no|any|some|every|each|the|this|that|which|a|an|another|cada|lo|non|tout)\s+(\w+\s+)?$",
    regex.IGNORECASE,
)
_NUMBER_LEAD = regex.compile(
    r"\b(press|dial|number|marque|presione|pulse|oprima|número|numero|numéro)\s+$|[按第]$",
    regex.IGNORECASE,
)
COUNTER = regex.compile(
    r"[个個点點号號岁歲年月天次块塊元人位张張本只条條楼樓秒名]|\s*(번|개|명|시|분|원|살|년|층|장|마리|잔)"
)
# Countries count storeys, school years, discounts and eras from different starts.
_COUNTED_OTHERWISE = regex.compile(r"(st|nd|rd|th)?[\s-]*(floor|grade|折)", regex.IGNORECASE)
_OTHER_COUNT_LEAD = regex.compile(
    r"(\b(floor|grade)|令和|平成|昭和|大正|明治|民國)\s*$", regex.IGNORECASE
)


def is_surely_a_number(
    text: str,
    place: range,
    language: str | None,
    parts: Sequence[Part],
    value: Decimal,
    has_unit: bool,
) -> bool:
    start, end = place.start, place.stop
    before, written = text[max(start - 30, 0) : start], text[start:end]
    if _COUNTED_OTHERWISE.match(text, end) or _OTHER_COUNT_LEAD.search(before):
        return False
    if parts[0].kind == "digits":
        return written != "00"
    if parts[-1].kind == "lead":
        return False
    if _NUMBER_LEAD.search(before):
        return True
    if language == "ja":
        return written != "一" and _is_japanese_numeral(text, start, end)
    if language in CJK or UNSPACED.match(written):
        # Single syllables, and pairs such as 千万 and 만일, are mostly parts of other words.
        is_counted = bool(has_unit or COUNTER.match(text, end))
        is_long = len(written) > 2 and len(parts) > (language not in CJK)
        is_native_korean = language == "ko" and len(written) > 1 and value < 100
        return value > 1 and (is_counted or is_long or is_native_korean)
    if parts[-1].kind == "ordinal":  # "first" and "second" mostly mean "before" and "again"
        return value > 2 and not _HOMONYMS.search(written)
    if value <= 1 or _HOMONYMS.fullmatch(written):
        ends_clause = "+" in names_in(language) and _CLAUSE_END.match(text, end)
        counts = (value > 1 and has_unit) or _ONE_THING.match(text, start)
        return bool(ends_clause or counts) and not _PRONOUN_LEAD.search(before)
    return True


def _is_japanese_numeral(text: str, start: int, end: int) -> bool:
    first = max(start - 8, 0)
    context = regex.sub(r"[^\p{L}]", "、", text[first : end + 8])
    return any(m.is_numeral and m.start == start - first for m in japanese_morphemes(context))
