"""Words left out, put in, said twice or changed.

A transcript alone is weak evidence, so a fault also needs the script to fit the sound badly there.
"""

from collections.abc import Iterator

import numpy as np
from rapidfuzz.distance import Indel

from dubjudge.audio.frames import runs
from dubjudge.core.kinds import KINDS
from dubjudge.core.spans import Span
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.matching import TextMatch
from dubjudge.evidence.text.numbers import conflicting_numbers
from dubjudge.evidence.text.words import spoken_letters
from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import after_words, quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper import scale as whisper

# Whisper drops short words from a clip that it hears badly, but not from one that it hears well.
DROPPED_LETTERS = (3.0, 7.0)
USUAL_SHORTFALL_SHARE = 0.12
# One article or preposition for another seldom changes a line.
PARTICLE_LETTERS = 2
# Words that get less than this share of their usual time were cut.
MAX_SQUEEZED_SHARE = 0.55
# Words that take less time are Whisper's invention.
MIN_S_PER_LETTER = 0.025
# Whisper's word times are this rough.
NEAR_S = 0.3
MAX_ASIDE_WORDS = 8


def find_word_faults(dub: Utterance, masked: float) -> list[Fault]:
    copies = [*_found_by_detectors(dub), *_read_aloud(dub)]
    if dub.script is None or dub.match is None:
        return copies
    script, heard, match = dub.script, dub.heard, dub.match
    # What a mishearing costs grows with how much Whisper is guessing in this clip.
    allowance = 1 + heard.nll_per_letter + 1.5 * masked
    numbers = list(_wrong_numbers(script, heard))
    found = [
        *_missing(script, heard, match, allowance, dub.most_letters),
        # More than anyone could say in the time is Whisper's decoder in a loop.
        *(_extra(heard, match, allowance) if heard.letters <= dub.most_letters else ()),
        *_replaced(script, heard, match, allowance),
    ]
    if not found:
        found += _squeezed_out(script, heard, allowance)
    surer = [*copies, *numbers]
    return [*surer, *(f for f in found if not any(_near(f.span, s.span) for s in surer))]


def _near(one: Span, other: Span) -> bool:
    return one.start_s - NEAR_S <= other.end_s and other.start_s - NEAR_S <= one.end_s


def says_its_label(utterance: Utterance) -> bool:
    return any(_run_saying(label, utterance) for label in utterance.labels)


def _read_aloud(dub: Utterance) -> Iterator[Fault]:
    for aside in dict.fromkeys((*dub.labels, *dub.tags)):
        if run := _run_saying(aside, dub):
            message = f"Reads out {quote(aside)}, which is a label or a direction."
            evidence = {"letters": float(dub.heard.letters_in(run))}
            yield Fault("added_words", dub.heard.span_of(run), "major", 0.9, message, evidence)


def _run_saying(aside: str, take: Utterance) -> range | None:
    """The words that say it, among those that the line itself does not account for."""
    heard, wanted = take.heard, spoken_letters(aside, take.language)
    if take.match:
        spare = take.match.added
    elif wanted in spoken_letters(take.subtitle or "", take.language):
        return None
    else:  # a paraphrase may use the word, but would hardly open with it
        spare = tuple(
            range(count) for count in range(1, min(len(heard.timed), MAX_ASIDE_WORDS) + 1)
        )
    for run in spare:
        said = "".join(word.spoken for word in heard.words[run.start : run.stop])
        # Of music alone, Whisper writes "Music".
        is_spoken = take.match is not None or (take.evidence.has_voice and not take.is_wordless)
        likeness = Indel.normalized_similarity(wanted, said)
        if (
            len(said) >= CUT_POINTS["read_aloud"].min_letters
            and CUT_POINTS["read_aloud"].severity(likeness)
            and is_spoken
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


def _missing(
    script: Reading, heard: Reading, match: TextMatch, allowance: float, most_letters: float
) -> Iterator[Fault]:
    cuts = CUT_POINTS["missing_words"]
    lost_share = sum(script.letters_in(run) for run in match.missing) / script.letters
    misheard = 45 * max(0.0, match.error_rate - lost_share) + 10 * heard.nll_per_letter
    telling_letters = min(max(2.5 + misheard, DROPPED_LETTERS[0]), DROPPED_LETTERS[1])
    shortfall = (1 - USUAL_SHORTFALL_SHARE) * script.letters - heard.letters
    for run in match.missing:
        nats, letters = script.nats_in(range(run.start, run.stop + 1)), script.letters_in(run)
        # In a poor transcript the gap is smeared over its neighbours, and shows in the total.
        size = min(2.0, max(letters, min(shortfall, 3 * letters)) / telling_letters)
        strength = size * nats / allowance
        severity = cuts.severity(strength)
        if severity is None or nats < cuts.minor:
            continue
        is_clear = heard.nll_per_letter < whisper.COMPLETE_NLL
        surely_lost = max(letters if is_clear else 0, script.letters - most_letters)
        if (
            severity == "major"
            and surely_lost > CUT_POINTS["lost_script"].critical * script.letters
        ):
            severity = "critical"
        yield Fault(
            "missing_words",
            _place_of_gap(heard, match, run) or script.span_of(run),
            severity,
            cuts.confidence(strength),
            f"Leaves out {quote(script.text_of(run))}.",
            {"letters": letters, "script_surprise_nats": nats},
        )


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


def _extra(heard: Reading, match: TextMatch, allowance: float) -> Iterator[Fault]:
    cuts = CUT_POINTS["added_words"]
    for kind, verb, extra_runs in (
        ("added_words", "Adds", match.added),
        ("repeated_words", "Repeats", match.repeated),
    ):
        for run in extra_runs:
            letters, span = heard.letters_in(run), heard.span_of(run)
            severity = cuts.severity(letters / allowance)
            if severity is None or span.duration_s < MIN_S_PER_LETTER * letters:
                continue
            confidence = cuts.confidence(letters / allowance)
            message = f"{verb} {quote(heard.text_of(run))}."
            yield Fault(kind, span, severity, confidence, message, {"letters": letters})


def _replaced(
    script: Reading, heard: Reading, match: TextMatch, allowance: float
) -> Iterator[Fault]:
    cuts = CUT_POINTS["missing_words"]
    for wanted, said in match.replaced:
        nats = script.nats_in(wanted) - heard.nats_in(said)
        is_sure = all(heard.timed[index].confidence >= whisper.SURE_WORD for index in said)
        severity = cuts.severity(nats / allowance)
        if max(script.letters_in(wanted), heard.letters_in(said)) <= PARTICLE_LETTERS:
            severity = severity and "minor"
        if severity and is_sure:
            yield Fault(
                "missing_words",
                heard.span_of(said),
                severity,
                cuts.confidence(nats / allowance),
                f"Has {quote(heard.text_of(said))} in place of {quote(script.text_of(wanted))}.",
                {"script_surprise_nats": nats},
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
