"""The reference described alone."""

from dubjudge.core.languages import language_name
from dubjudge.core.spans import Span, gaps_between
from dubjudge.core.verdict import Anchor
from dubjudge.evidence.heads import estimate_feeling
from dubjudge.judges.acoustic import timing
from dubjudge.judges.acoustic.emotion import describe_with_scores
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import after_words, capitalised, listing, quote
from dubjudge.judges.cut_points import CUT_POINTS

REGISTERS_HZ = ((125, "Low"), (165, "Low-middle"), (215, "Middle"), (300, "High"))
RANGES_SEMITONES = ((4.5, "narrow"), (9.0, "moderate"))
PACES = ((0.72, "Slow"), (0.88, "Deliberate"), (1.2, "Steady"), (1.4, "Brisk"))
MIN_ENDING_SEMITONES = 1.5


def describe_reference(reference: Utterance) -> Anchor:
    if not reference.evidence.has_speech:
        return Anchor(
            voice="No voice: no speech was found in the reference.",
            emotion="Not assessed, since there is no speech.",
            pacing="Not assessed, since there is no speech.",
            cue="There are no words to quote.",
        )
    return Anchor(
        voice=_voice(reference),
        emotion=_emotion(reference),
        pacing=_pacing(reference),
        cue=_cue(reference) + _misnamed_language(reference),
    )


def _misnamed_language(reference: Utterance) -> str:
    named, heard = reference.named_language, reference.language
    if named is None or named == heard:
        return ""
    return f" It is in {language_name(heard)}, not {language_name(named)} as given."


def _name(value: float, bands: tuple[tuple[float, str], ...], highest: str) -> str:
    return next((name for limit, name in bands if value < limit), highest)


def _voice(reference: Utterance) -> str:
    melody = reference.evidence.prosody.melody
    if melody is None:
        return "Too little of the voice is pitched to give its register."
    return (
        f"{_name(melody.median_hz, REGISTERS_HZ, 'Very high')} voice "
        f"(median {melody.median_hz:.0f} Hz), with a "
        f"{_name(melody.range_semitones, RANGES_SEMITONES, 'wide')} range "
        f"({melody.range_semitones:.0f} semitones)."
    )


def _emotion(reference: Utterance) -> str:
    if reference.activity.speaking_s < CUT_POINTS["arousal"].min_speech_s:
        return "Too short to judge a feeling by."
    return f"{capitalised(describe_with_scores(estimate_feeling(reference.evidence)))}."


def _pacing(reference: Utterance) -> str:
    if timing.is_hidden(reference.activity):
        return "Not assessed, since the sound under the speech hides where it starts and stops."
    pace, length_s = reference.pace, reference.activity.extent.duration_s
    least, most = reference.activity.bounds or (reference.activity.speech,) * 2
    speed = f"Lasts {length_s:.1f} s"
    if pace.is_measurable:
        speed = f"{_name(pace.relative, PACES, 'Fast')}, {pace.in_words} over {length_s:.1f} s"
    pauses = [
        f"{after_words(reference, gap.start_s + 0.05)} ({gap.duration_s:.1f} s)"
        for gap in reference.activity.gaps
        if gap.duration_s >= timing.MIN_PAUSE_S and any(map(gap.overlap_s, gaps_between(most)))
    ]
    possible = sum(gap.duration_s >= timing.MIN_PAUSE_S for gap in gaps_between(least))
    if pauses:
        hidden = "; the sound under it may hide more" * (possible > len(pauses))
        return f"{speed}; pauses {listing(pauses)}{hidden}."
    if reference.activity.bounds:
        return f"{speed}; no pause was found, but the sound under it may hide one."
    return f"{speed}; no pauses."


def _cue(reference: Utterance) -> str:
    said, prosody = reference.said, reference.evidence.prosody
    if not said.timed:
        return "No words could be made out."
    accent = Span(prosody.accent_s - 0.05, prosody.accent_s + 0.05)
    run = said.run_within(accent) or range(len(said.timed))
    if len(said.text_of(run)) <= 3:  # a word's edges are too rough to single out so short a one
        run = range(run.start, min(run.stop + 1, len(said.timed)))
    is_guess = not reference.is_sure_of(run)
    cue = f"The voice peaks on {'what sounds like ' * is_guess}{quote(said.text_of(run))}"
    if prosody.melody is None:
        return f"{cue}."
    rise = prosody.melody.ending_semitones
    ending = "level" if abs(rise) < MIN_ENDING_SEMITONES else "rising" if rise > 0 else "falling"
    return f"{cue}, and the line ends {ending}."
