"""What one take is like in itself, for comparing the lines of a programme with each other."""

from dubjudge.core.excerpts import PlacedWord
from dubjudge.core.record import Record
from dubjudge.core.spans import Decibels, Hertz, Span
from dubjudge.evidence.reading import Reading
from dubjudge.judges.acoustic.part import Part

VOICE_DECIMALS = 4


class Facts(Record):
    """Times are in seconds into the clip. With no speech, all the rest is empty."""

    speech: tuple[Span, ...] = ()
    level_dbfs: Decibels | None = None
    voice: tuple[float, ...] = ()
    pitch_hz: Hertz | None = None
    language: str | None = None
    # The script where the sound bears it out, else the transcript.
    text: str = ""
    words: tuple[PlacedWord, ...] = ()
    # How much Whisper was guessing at `text`, in nats per letter.
    surprise: float = 0.0


def gather_facts(part: Part) -> Facts:
    evidence = part.evidence
    if not evidence.has_speech:
        return Facts()
    melody, said = evidence.prosody.melody, part.said
    return Facts(
        speech=evidence.track.speech,
        level_dbfs=part.activity.level_dbfs,
        voice=tuple(round(value, VOICE_DECIMALS) for value in evidence.voiceprint()),
        pitch_hz=melody.median_hz if melody else None,
        language=part.language,
        text=said.text,
        words=_placed(said, part.activity.offset_s),
        surprise=said.surprise_per_letter,
    )


def _placed(reading: Reading, offset_s: float) -> tuple[PlacedWord, ...]:
    return tuple(
        PlacedWord(
            text=timed.word.text,
            start_s=round(timed.span.start_s + offset_s, 2),
            end_s=round(timed.span.end_s + offset_s, 2),
        )
        for timed in reading.timed
    )
