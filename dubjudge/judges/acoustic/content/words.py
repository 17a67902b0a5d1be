"""Words left out, put in, said twice or changed.

A transcript alone is weak evidence. It only suggests changes to the script, and each must then fit
the sound better than the script does.
"""

from collections.abc import Iterator

import numpy as np
import regex
from rapidfuzz.distance import Indel, Levenshtein

from dubjudge.audio.frames import runs
from dubjudge.core.kinds import KINDS
from dubjudge.core.spans import Span
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.rivals import edit_towards
from dubjudge.evidence.text.directions import names_of_marks
from dubjudge.evidence.text.efforts import is_effort
from dubjudge.evidence.text.matching import Difference, TextMatch
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.evidence.text.words import spoken_letters
from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import after_words, quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper import scale as whisper

# Whisper drops or respells a word of up to this length far more readily than a longer stretch.
SHORT_WORD_LETTERS = 6
# "Can" and "can't" are two words, but longer spellings that are as near are one word misheard.
MAX_NEAR_WORD_LETTERS = 4
AFFIX_LETTERS = (2, 3)  # as in "couldn't" and "impossible"
_SILENT_ENDINGS = {"fr": "erstxz"}
# How much the rest of a transcript's errors count against one change. They are a share of the
# line, or of this many letters: a longer line gives Whisper more chances to slip.
MISHEARD_WEIGHT = 6.0
MISHEARD_OUT_OF_LETTERS = 40
MAX_MISHEARD_SHARE = 0.35
# A stretch that Whisper misheard fits the script badly, and its own guess none too well.
GUESS_WEIGHT = 2.0
# Words that get less than this share of their usual time were cut.
MAX_SQUEEZED_SHARE = 0.55
# Words that take less time are Whisper's invention.
MIN_S_PER_LETTER = 0.025
# Whisper's word times are this rough.
NEAR_S = 0.3
MAX_ASIDE_WORDS = 8
_SENTENCE = regex.compile(r"\P{Sentence_Terminal}+")


def find_word_faults(dub: Utterance, masked: float) -> list[Fault]:
    copies = [*_found_by_detectors(dub), *_read_aloud(dub)]
    if dub.script is None or dub.match is None:
        return copies
    script, heard = dub.script, dub.heard
    # What a mishearing costs grows with how much Whisper is guessing in this clip.
    # A defect that hides words shows in that already, so it adds little against a rival wording.
    allowance = 1 + heard.nll_per_letter
    numbers = list(_wrong_numbers(script, heard))
    found = list(_departures(dub, script, dub.match, allowance + 0.2 * masked))
    if all(fault.severity == "minor" for fault in found):
        squeezed = list(_squeezed_out(script, heard, allowance + 1.5 * masked))
        found = squeezed if any(f.severity != "minor" for f in squeezed) else found or squeezed
    surer = [*copies, *numbers]
    return [*surer, *(f for f in found if not any(_near(f.span, s.span) for s in surer))]


def _near(one: Span, other: Span) -> bool:
    return one.start_s - NEAR_S <= other.end_s and other.start_s - NEAR_S <= one.end_s


def says_its_label(utterance: Utterance) -> bool:
    return any(_run_saying(label, utterance) for label in utterance.labels)


def _read_aloud(dub: Utterance) -> Iterator[Fault]:
    asides = dict.fromkeys(names_of_marks(dub.script_text or "", dub.language), "punctuation")
    asides |= dict.fromkeys((*dub.labels, *dub.tags), "a label or a direction")
    for aside, what in asides.items():
        if run := _run_saying(aside, dub):
            message = f"Reads out {quote(aside)}, which is {what}."
            evidence = {"letters": float(dub.heard.letters_in(run))}
            yield Fault("added_words", dub.heard.span_of(run), "major", 0.9, message, evidence)


def _run_saying(aside: str, take: Utterance) -> range | None:
    """The words that say it, among those that the line itself does not account for."""
    heard, wanted, cuts = take.heard, spoken_letters(aside, take.language), CUT_POINTS["read_aloud"]
    if take.match:
        # Whisper may run it together with a word of the line.
        spare = [(run, "") for run in take.match.added]
        spare += [(each.heard, each.wanted) for each in take.match.differences]
    elif wanted in spoken_letters(take.subtitle or "", take.language):
        return None
    else:  # a paraphrase may use the word, but would hardly open with it
        spare = [(range(n + 1), "") for n in range(min(len(heard.timed), MAX_ASIDE_WORDS))]
    for run, own in spare:
        said = "".join(word.spoken for word in heard.words[run.start : run.stop])
        distance = min(Indel.distance(both, said) for both in (own + wanted, wanted + own))
        if (
            min(len(said), len(wanted) + 1) >= cuts.min_letters
            and cuts.severity(1 - distance / len(own + wanted + said))
            and Indel.distance(own, said) - distance >= len(wanted) / (1 if own else 2)
            # Of music alone, Whisper writes "Music".
            and (take.match is not None or (take.evidence.has_voice and not take.is_wordless))
        ):
            return run
    return None


def _found_by_detectors(dub: Utterance) -> Iterator[Fault]:
    """Such as a repeat, which Whisper tends to skip and the waveform shows plainly."""
    for defect in dub.evidence.defects:
        severity = CUT_POINTS["defect"].severity(defect.strength)
        if severity and KINDS[defect.kind].dimension == "content":
            message = f"{defect.description}, {after_words(dub, defect.span.start_s)}."
            yield Fault(
                defect.kind, defect.span, severity, defect.confidence, message, defect.measurements
            )


def _departures(
    dub: Utterance, script: Reading, match: TextMatch, allowance: float
) -> Iterator[Fault]:
    heard = dub.heard
    errors = {each: Levenshtein.distance(each.wanted, each.said) for each in match.differences}
    # More than anyone could say in the time is Whisper's decoder in a loop.
    is_loop = heard.letters > dub.most_letters
    weighed = [
        each
        for each in errors
        if _is_other_wording(each, dub.language) and not (is_loop and each.heard)
    ]
    edits = [edit_towards(script, each.script, heard, each.heard) for each in weighed]
    margins = dub.evidence.margins(script.text, dub.language, *edits)
    for each, margin in zip(weighed, margins, strict=True):
        rest = min(max(1, script.letters - len(each.wanted)), MISHEARD_OUT_OF_LETTERS)
        misheard = min((sum(errors.values()) - errors[each]) / rest, MAX_MISHEARD_SHARE)
        doubt = allowance + heard.nll_per_letter + MISHEARD_WEIGHT * misheard
        gain = len(each.said) - len(each.wanted)
        if not each.heard or gain < -SHORT_WORD_LETTERS:
            fault = _left_out(dub, script, match, each, margin, doubt)
        elif not each.script or gain > SHORT_WORD_LETTERS:
            fault = _put_in(heard, match, each, margin, allowance)
        else:
            fault = _swapped(script, heard, each, margin, doubt)
        if fault:
            yield fault


def _is_other_wording(difference: Difference, language: str) -> bool:
    """As opposed to another spelling of the same sounds, or an "ah" more or less."""
    shorter, longer = sorted((difference.wanted, difference.said), key=len)
    silent = _SILENT_ENDINGS.get(language, "")
    if difference.is_near and shorter.rstrip(silent) == longer.rstrip(silent):
        return False
    if len(longer) <= SHORT_WORD_LETTERS and is_effort(difference.wanted or difference.said):
        return False
    gain = len(longer) - len(shorter)
    has_affix = gain in AFFIX_LETTERS and (longer.startswith(shorter) or longer.endswith(shorter))
    return (
        not difference.is_near
        or len(shorter) <= MAX_NEAR_WORD_LETTERS
        or has_affix
        or gain > SHORT_WORD_LETTERS
    )


def _longest_within(whole: range, parts: tuple[range, ...]) -> range | None:
    return max((run for run in parts if run[0] in whole or run[-1] in whole), key=len, default=None)


def _left_out(
    dub: Utterance, script: Reading, match: TextMatch, lost: Difference, margin: float, doubt: float
) -> Fault | None:
    heard, cuts, letters = dub.heard, CUT_POINTS["missing_words"], len(lost.wanted) - len(lost.said)
    strength = margin * min(max(1.0, letters / SHORT_WORD_LETTERS), 2.0) / doubt
    if (severity := cuts.severity(strength)) is None or margin < cuts.minor:
        return None
    run = _longest_within(lost.script, match.missing)
    if run and severity == "major":
        is_clear = heard.nll_per_letter < whisper.COMPLETE_NLL and not heard.skips(
            dub.activity.speech
        )
        surely_lost = max(letters * is_clear, script.letters - dub.most_letters)
        severity = (
            CUT_POINTS["lost_script"].severity(surely_lost / script.letters)
            or CUT_POINTS["lost_sentence"].severity(is_clear * _most_of_a_sentence(script, run))
            or severity
        )
    verb = "Leaves out" if run else "Does not say all of"
    return Fault(
        "missing_words",
        (run and _place_of_gap(heard, match, run)) or script.span_of(lost.script),
        severity,
        cuts.confidence(strength),
        f"{verb} {quote(script.text_of(run or lost.script))}.",
        {"letters": letters, "script_surprise_nats": margin},
    )


def _most_of_a_sentence(script: Reading, run: range) -> float:
    """The largest share of one sentence's letters that lies in the run."""
    sentences = (script.run_at(*found.span()) for found in _SENTENCE.finditer(script.text))
    shares = (
        script.letters_in(range(max(run.start, each.start), min(run.stop, each.stop))) / letters
        for each in sentences
        if (letters := script.letters_in(each)) >= CUT_POINTS["lost_sentence"].min_letters
    )
    return max(shares, default=0.0)


def _squeezed_out(script: Reading, heard: Reading, allowance: float) -> Iterator[Fault]:
    """Whisper often guesses other words across a cut. The script's own then find no time."""
    if heard.letters >= script.letters:
        return
    cuts = CUT_POINTS["squeezed_words"]
    usual_s_per_letter = sum(timed.span.duration_s for timed in heard.timed) / max(1, heard.letters)
    ill_fitting = (
        np.array([-timed.log_probability for timed in script.timed])
        >= whisper.ILL_FITTING_WORD_NATS
    )
    for run in (range(*edges) for edges in runs(ill_fitting)):
        nats, letters = script.nats_in(run), script.letters_in(run)
        time_share = script.span_of(run).duration_s / (letters * usual_s_per_letter + 1e-9)
        severity = cuts.severity(nats / allowance)
        if severity and letters >= cuts.min_letters and time_share <= MAX_SQUEEZED_SHARE:
            yield Fault(
                "missing_words",
                script.span_of(run),
                severity,
                cuts.confidence(nats / allowance),
                f"Does not say all of {quote(script.text_of(run))}.",
                {"letters": letters, "script_surprise_nats": nats},
            )


def _place_of_gap(heard: Reading, match: TextMatch, run: range) -> Span | None:
    before = next((i for i in reversed(match.heard_index[: run.start]) if i is not None), None)
    after = next((i for i in match.heard_index[run.stop :] if i is not None), None)
    edges_s = [
        *([heard.timed[before].span.end_s] if before is not None else []),
        *([heard.timed[after].span.start_s] if after is not None else []),
    ]
    return Span(min(edges_s) - 0.05, max(edges_s) + 0.05) if edges_s else None


def _put_in(
    heard: Reading, match: TextMatch, extra: Difference, margin: float, allowance: float
) -> Fault | None:
    """Whisper would sooner skip a word than invent one, so each letter that it wrote counts too."""
    run = _longest_within(extra.heard, (*match.added, *match.repeated)) or extra.heard
    kind, verb, cuts = "added_words", "Adds", CUT_POINTS["added_words"]
    if run in match.repeated:
        kind, verb, cuts = "repeated_words", "Repeats", CUT_POINTS["repeated_words"]
    letters, span = len(extra.said) - len(extra.wanted), heard.span_of(run)
    strength = (margin + letters) / allowance
    severity = cuts.severity(strength)
    if severity is None or span.duration_s < MIN_S_PER_LETTER * letters:
        return None
    message = f"{verb} {quote(heard.text_of(run))}."
    evidence = {"letters": letters, "script_surprise_nats": margin}
    return Fault(kind, span, severity, cuts.confidence(strength), message, evidence)


def _swapped(
    script: Reading, heard: Reading, swap: Difference, margin: float, doubt: float
) -> Fault | None:
    shorter, longer = sorted(map(len, (swap.wanted, swap.said)))
    is_short = shorter <= MAX_NEAR_WORD_LETTERS and (longer < SHORT_WORD_LETTERS or swap.is_near)
    cuts = CUT_POINTS["missing_words" if is_short else "swapped_words"]
    strength = (margin - GUESS_WEIGHT * heard.nats_in(swap.heard)) / doubt
    if (severity := cuts.severity(strength)) is None:
        return None
    if (shorter, longer) == (1, 2):  # mostly one article or preposition for another
        severity = "minor"
    said, wanted = quote(heard.text_of(swap.heard)), quote(script.text_of(swap.script))
    return Fault(
        "missing_words",
        heard.span_of(swap.heard),
        severity,
        cuts.confidence(strength),
        f"Has {said} in place of {wanted}.",
        {"script_surprise_nats": margin},
    )


def _wrong_numbers(script: Reading, heard: Reading) -> Iterator[Fault]:
    language, cuts = script.language, CUT_POINTS["wrong_number"]
    for wanted, said in conflicting_numbers(script.text, language, heard.text, language):
        wanted_run, said_run = (
            script.run_at(wanted.start, wanted.end),
            heard.run_at(said.start, said.end),
        )
        if not wanted_run or not said_run:
            continue
        nats = script.nats_with_marks_in(wanted_run) - heard.nats_with_marks_in(said_run)
        span = heard.span_of(said_run)
        if (severity := cuts.severity(nats)) and _near(span, script.span_of(wanted_run)):
            message = f"Says {quote(said.text)} where the script has {quote(wanted.text)}."
            confidence = cuts.confidence(nats)
            yield Fault(
                "wrong_number", span, severity, confidence, message, {"surprise_nats": nats}
            )
