"""The reference described alone."""

from dubjudge.core.languages import language_name
from dubjudge.core.spans import gaps_between
from dubjudge.core.verdict import Anchor
from dubjudge.judges.acoustic import delivery, timing
from dubjudge.judges.acoustic.speaker import VOICE_NAMES, voice_kind
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import after_words, capitalised, listing
from dubjudge.judges.cut_points import CUT_POINTS

# About a quarter of the neutral readings by actors of each kind lie under its first limit, and
# one in twenty over its second.
REGISTER_LIMITS_HZ = {"man": (107, 160), "woman": (180, 240), "child": (230, 330), None: (125, 240)}
# Between these, a pitch range is ordinary and goes unmentioned.
RANGE_LIMITS_SEMITONES = (3.5, 11.0)
PACES = ((0.72, "Slow"), (0.88, "Deliberate"), (1.2, "Steady"), (1.4, "Brisk"))
ENDINGS = {"rising": "rises at the end", "falling": "falls at the end", "level": "ends level"}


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


def _voice(reference: Utterance) -> str:
    kind, melody = voice_kind(reference), reference.evidence.prosody.melody
    if melody is None:
        return f"{capitalised(VOICE_NAMES[kind])} with too little pitch to give its register."
    low_hz, high_hz = REGISTER_LIMITS_HZ[kind]
    register = delivery.name_by(melody.median_hz, ((low_hz, "low"), (high_hz, "mid")), "high")
    voice = f"{VOICE_NAMES[kind]}, {register}-pitched" if kind else f"a {register}-pitched voice"
    narrow, wide = RANGE_LIMITS_SEMITONES
    if reference.activity.speaking_s >= CUT_POINTS["pitch_range"].min_speech_s:
        voice += ", staying close to one note" * (melody.range_semitones < narrow)
        voice += ", with a wide range" * (melody.range_semitones > wide)
    return f"{capitalised(voice)}."


def _emotion(reference: Utterance) -> str:
    if reference.activity.speaking_s < CUT_POINTS["arousal"].min_speech_s:
        return "Too short to judge a feeling by."
    feeling = capitalised(delivery.describe_feeling(reference.performance))
    swell = delivery.swell(reference)
    return f"{feeling}; it {swell} towards the end." if swell else f"{feeling}."


def _pacing(reference: Utterance) -> str:
    if timing.is_hidden(reference.activity):
        return "Not assessed, since the sound under the speech hides where it starts and stops."
    pace, length_s = reference.pace, reference.activity.extent.duration_s
    least, most = reference.activity.bounds or (reference.activity.speech,) * 2
    speed = f"Lasts {length_s:.1f} s"
    if pace.is_measurable:
        speed = f"{delivery.name_by(pace.relative, PACES, 'Fast')}, over {length_s:.1f} s"
    pauses = [
        f"{after_words(reference, gap.start_s + 0.05)} ({gap.duration_s:.1f} s)"
        for gap in reference.activity.gaps
        if gap.duration_s >= timing.MIN_PAUSE_S and any(map(gap.overlap_s, gaps_between(most)))
    ]
    possible = sum(gap.duration_s >= timing.MIN_PAUSE_S for gap in gaps_between(least))
    if pauses:
        hidden = "; the sound under it may hide more" * (possible > len(pauses))
        noun = "pauses" if len(pauses) > 1 else "a pause"
        return f"{speed}, with {noun} {listing(pauses)}{hidden}."
    if reference.activity.bounds:
        return f"{speed}; no pause was found, but the sound under it may hide one."
    return f"{speed}, with no pauses."


def _cue(reference: Utterance) -> str:
    if not reference.said.timed:
        return "No words could be made out."
    words, ending = delivery.stressed_words(reference), delivery.ending(reference)
    clauses = [words and f"the stress falls {words}", ending and f"the pitch {ENDINGS[ending]}"]
    return capitalised(", and ".join(filter(None, clauses)) or "no word stands out") + "."
