"""The one table from a check's score to a severity.

A check measures a score and asks its row here what that score is worth. The values written
here are set by hand, and those on a model's own scale come from that model's adapter.
`scripts/fit_cut_points.py` moves a row outwards wherever it would flag too many approved dubs, and
writes the result to `fitted_cut_points.json`. A profile may then raise, lower or ignore a severity.

A few rows decide no finding of their own, but when to excuse or raise another. They use the
column of the severity that the other finding then gets, or keeps.
"""

import json
import math
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from dubjudge.core.findings import Severity
from dubjudge.core.kinds import ARTIFACT_KINDS
from dubjudge.core.spans import Seconds
from dubjudge.evidence.artifacts.defect import NOTICEABLE, PLAIN
from dubjudge.models import meaning, voice
from dubjudge.models.whisper import scale as whisper

# No score reaches it, from above or from below.
NEVER = math.nan
MAX_CONFIDENCE = 0.98
FITTED_PATH = Path(__file__).with_name("fitted_cut_points.json")


@dataclass(frozen=True)
class CutPoints:
    """The scores at which one check's finding becomes minor, major and critical."""

    score: str  # what the check measures, and in what unit
    minor: float = NEVER
    major: float = NEVER
    critical: float = NEVER
    _: KW_ONLY
    lower_is_worse: bool = False
    # Confidence grows from even odds, by default at the first cut point, to its most at `certain`.
    even_odds: float = NEVER
    certain: float = NEVER
    # With less speech or text than this, the check says nothing.
    min_speech_s: Seconds = 0.0
    min_letters: int = 0
    # Nor does one that compares a programme's lines, with fewer lines to go by.
    min_lines: int = 0

    def severity(self, score: float) -> Severity | None:
        """None for a score that is no fault."""
        sign = -1 if self.lower_is_worse else 1
        cuts: dict[Severity, float] = {
            "critical": self.critical,
            "major": self.major,
            "minor": self.minor,
        }
        return next((name for name, cut in cuts.items() if sign * score >= sign * cut), None)

    def confidence(self, score: float) -> float:
        starts = (self.even_odds, self.minor, self.major, self.critical)
        start = next(each for each in starts if not math.isnan(each))
        share = (score - start) / (self.certain - start)
        return 0.5 + (MAX_CONFIDENCE - 0.5) * min(1.0, max(0.0, share))


_DEFECT = CutPoints("strength beyond the reference's, from 0 to 3", NOTICEABLE, PLAIN)

SET_BY_HAND = {
    # Content: is the take this line at all?
    "source_copy": CutPoints(
        "correlation of the dub's fine spectral change with the reference's",
        critical=0.7,
        even_odds=0.5,
        certain=0.85,
    ),
    "source_leak": CutPoints(
        "decibels by which the original voice lies under the dub's",
        major=23.0,
        lower_is_worse=True,
        even_odds=30.0,
        certain=15.0,
    ),
    "source_words": CutPoints(
        "share of the source's letters that the dub does not say",
        major=0.3,
        lower_is_worse=True,
        min_letters=12,
    ),
    # Whisper names the language of a word or two almost at random.
    "other_language": CutPoints(
        "probability of another language",
        major=whisper.PROBABLE_LANGUAGE,
        critical=whisper.SURE_LANGUAGE,
        certain=1.0,
        min_letters=12,
    ),
    "other_language_despite_script": CutPoints(
        "probability of another language, where the script fits or there is none",
        major=whisper.SURE_LANGUAGE,
        critical=0.97,
    ),
    "other_words": CutPoints("share of the script's letters that were not heard", major=0.62),
    "unmatched_script": CutPoints(
        "share of the script's letters that were not heard, in a poor transcript", major=0.7
    ),
    "other_line": CutPoints(
        "nats by which the script fits worse than the transcript",
        major=whisper.OTHER_LINE_NATS[0],
        critical=whisper.OTHER_LINE_NATS[1],
    ),
    "script_misfit": CutPoints(
        "nats per letter by which the script fits worse than the transcript",
        major=whisper.OTHER_LINE_NLL[0],
        certain=whisper.WORST_NLL,
    ),
    "wordless": CutPoints(
        "the script's nats per letter, where no word was made out",
        critical=whisper.OTHER_LINE_NLL[0],
        certain=whisper.WORST_NLL,
        min_speech_s=1.0,
        min_letters=20,
    ),
    "words_for_effort": CutPoints(
        "the transcript's nats per letter, where the line has no words",
        major=whisper.FLUENT_NLL,
        lower_is_worse=True,
        certain=0.0,
        min_letters=4,
    ),
    # Content: single words.
    "missing_words": CutPoints(
        "nats by which the script fits better without some words, or with another short one",
        *whisper.RIVAL_NATS,
        certain=20,
    ),
    "swapped_words": CutPoints(
        "nats by which it fits better with other long words",
        *whisper.MISSING_WORDS_NATS,
        certain=25,
    ),
    "squeezed_words": CutPoints(
        "nats that words cost which find no time in the take",
        *whisper.MISSING_WORDS_NATS,
        certain=30,
        min_letters=7,
    ),
    "lost_script": CutPoints("share of the script that was surely left out", critical=0.5),
    "lost_sentence": CutPoints("share of one sentence of it", critical=0.8, min_letters=8),
    "added_words": CutPoints(
        "letters added, plus the nats by which the script fits better with them", 6, 8, certain=25
    ),
    # Whisper was taught to tidy repeats away, so it gains little by one that it plainly hears.
    "repeated_words": CutPoints("the same, of letters said twice", 3.0, 4.0, certain=20),
    "wrong_number": CutPoints(
        "nats by which the number that was heard fits better than the script's",
        major=whisper.WRONG_NUMBER_NATS,
        certain=12,
    ),
    "read_aloud": CutPoints(
        "likeness of spare words to a label or a tag", major=0.75, min_letters=3
    ),
    # Content: a take against its subtitle.
    # A take is of another line only if it is far by all three of these.
    "gist_sense": CutPoints(
        "similarity of the transcript to the subtitle",
        major=0.4,
        lower_is_worse=True,
        certain=-0.1,
        min_letters=14,
    ),
    "gist_of_source": CutPoints(
        "similarity of the transcript to the source", major=0.5, lower_is_worse=True
    ),
    "gist_spelling": CutPoints(
        "share of the subtitle's letter triples that were heard", major=0.3, lower_is_worse=True
    ),
    "gist_spelling_alone": CutPoints(
        "share of the subtitle's letter triples that were heard, where sense cannot be compared",
        major=0.08,
        lower_is_worse=True,
        certain=-0.3,
        min_letters=24,
    ),
    # A paraphrase loses as many letters as a cut does, so the take must be short as well.
    "lost_subtitle": CutPoints(
        "share of the subtitle's letters that were not heard",
        major=0.28,
        certain=0.9,
        min_letters=12,
    ),
    "short_speech": CutPoints("speaking time over the source's", major=0.68, lower_is_worse=True),
    "few_letters": CutPoints(
        "letters of a clear transcript over the subtitle's",
        major=0.62,
        lower_is_worse=True,
        min_letters=24,
    ),
    # Content: the translation. A short line is an idiom as often as not, and the longer a line
    # is, the less a good translation can stray.
    "meaning": CutPoints(
        "similarity of the translation to the source",
        meaning.FREE_SIMILARITY,
        meaning.DISTANT_SIMILARITY,
        meaning.UNRELATED_SIMILARITY,
        lower_is_worse=True,
        certain=-0.1,
        min_letters=14,
    ),
    "meaning_of_long_line": CutPoints(
        "similarity of the translation to the source",
        minor=meaning.FREE_SIMILARITY,
        critical=meaning.DISTANT_SIMILARITY,
        lower_is_worse=True,
        certain=-0.1,
        min_letters=32,
    ),
    "meaning_of_poor_transcript": CutPoints(
        "similarity of the translation to the source",
        minor=meaning.DISTANT_SIMILARITY,
        lower_is_worse=True,
        even_odds=meaning.FREE_SIMILARITY,
        certain=-1.1,
        min_letters=14,
    ),
    # An idiom shares no subject with its source, and still follows from it.
    "idiom": CutPoints("probability that either text follows from the other", minor=0.9),
    # These are fitted: `scripts/fit_mistranslation.py` prints the share of released dialogue that
    # each would flag. A look at a script costs little. A recorded line has already been read by a
    # director, and doubting it costs more. A transcript adds errors of its own.
    "mistranslation": CutPoints("log-odds of a mistranslation", major=0.6, even_odds=0, certain=9),
    "mistranslation_as_recorded": CutPoints("the same", 1.5, 2.5, certain=12),
    "mistranslation_as_heard": CutPoints("the same", 2.0, 3.0, certain=20),
    "moved_words": CutPoints("the same, of the line that words may have gone to", minor=-1.5),
    "untranslated": CutPoints(
        "powers of ten by which a copied word is commoner in the source's language",
        major=1.0,
        certain=3.0,
    ),
    # Whisper spells a loanword as its lender does: "click" for the Romanian "clic".
    "untranslated_as_heard": CutPoints("the same", major=1.0, certain=3.0),
    # Speaker.
    "voice_mismatch": CutPoints(
        "distance from the reference's voice, with pitch counted in",
        *voice.OTHER_VOICE_DISTANCE,
        certain=voice.CERTAIN_DISTANCE,
        min_speech_s=voice.MIN_SPEECH_S,
    ),
    # A voice of another kind is the gravest mismatch. It needs both of these rows.
    "casting": CutPoints(
        "how plainly the less plain of the two voices is a man's, or is not",
        critical=0.35,
        even_odds=0.2,
        certain=0.8,
        min_speech_s=0.4,
    ),
    "casting_register": CutPoints("semitones by which the man's voice is the lower", critical=3.0),
    # Emotion. Arousal runs from -1 to 1.
    "arousal": CutPoints("gap in arousal", 0.7, 1.0, certain=1.8, min_speech_s=0.5),
    "lost_feeling": CutPoints("how much of the reference's feeling is gone", 0.6, 0.8, certain=1.3),
    # A word or two may rightly be said on one note.
    "pitch_range": CutPoints(
        "log of the ratio of the two pitch ranges", 0.65, 1.1, certain=2.0, min_speech_s=1.0
    ),
    # Timing. Professional dubs often miss their source's length by a fifth, so a fault of length
    # must pass both the ratio and the seconds.
    "length_ratio": CutPoints("the longer line over the shorter", 1.22, 1.36, certain=1.6),
    "length_gap": CutPoints("seconds between the two lengths", 0.3, 0.5),
    "pace": CutPoints("ratio by which the dub is hurried or drawn out", 1.2, 1.28, certain=1.6),
    "crammed": CutPoints(
        "pace over the faster of the reference's and the language's usual", 1.55, 1.65, certain=2.1
    ),
    "stretched": CutPoints("the slower of those two over the dub's pace", 1.45, 1.6, certain=2.1),
    # Of 511 released lines, 12 were spoken at 1.3 times the usual pace, and none at 1.5.
    "slot": CutPoints("pace that a line needs, over the usual pace", 1.3, 1.5, certain=2.0),
    "added_pause": CutPoints("seconds of pause beyond the reference's", 0.6, 1.1, certain=1.2),
    "broken_phrase": CutPoints("seconds of pause inside a phrase", 0.4, 0.55, certain=1.2),
    "missing_pause": CutPoints("seconds of the reference's pause lost", 0.4, 1.2, certain=1.2),
    "start": CutPoints("seconds early or late", 0.25, 0.5, certain=0.6),
    # For speech that has no reference.
    "unnatural_pause": CutPoints("seconds past an ordinary pause", 0.15, 0.6, certain=1.2),
    # Pronunciation.
    "accent": CutPoints(
        "mean of the accent head and the doubt about the language, from 0 to 1",
        0.5,
        0.75,
        certain=1.2,
        min_speech_s=1.2,
    ),
    "unclear": CutPoints(
        "the transcript's nats per letter",
        *whisper.UNCLEAR_NLL,
        certain=whisper.WORST_NLL,
        min_letters=15,
    ),
    "mispronounced_word": CutPoints(
        "nats that one word of the script costs",
        minor=whisper.MISPRONOUNCED_NATS,
        certain=30,
        min_letters=4,
    ),
    "polyphone": CutPoints(
        "nats by which a word's wrong sound fits better than its right one",
        *whisper.POLYPHONE_NATS,
        certain=20,
    ),
    "mandarin_kanji": CutPoints("the same", major=whisper.MANDARIN_KANJI_NATS, certain=25),
    # A question was read as a statement only if both of these say so.
    "unasked_question": CutPoints(
        "nats by which a full stop fits better than the question mark",
        major=whisper.STATEMENT_NATS,
        certain=8,
        min_letters=10,
    ),
    "final_fall": CutPoints("semitones by which the pitch falls at the end", major=4.0),
    # Artifacts. Each detector gives its own confidence.
    # A dub's defect has its kind's row. "defect" serves where there is no reference to excuse one.
    "defect": _DEFECT,
    **dict.fromkeys(ARTIFACT_KINDS, _DEFECT),
    "shared_voice": CutPoints(
        "how much less alike two characters' dubbed lines are than each character's own",
        major=voice.ONE_VOICE_SEPARATION,
        lower_is_worse=True,
        certain=0.0,
        min_speech_s=voice.MIN_SPEECH_S,
        min_lines=3,
    ),
    # A briefer gap may be the closure of a stop. Music hides a gap in one track and not the other.
    "overlap": CutPoints(
        "seconds of the source's pause that the dub speaks through", major=0.1, certain=0.5
    ),
    "overlap_under_music": CutPoints("the same", major=0.18, certain=1.0),
    "missing_bed": CutPoints(
        "decibels by which the dub is quieter than the source between the words",
        major=10.0,
        certain=25.0,
    ),
    # A programme's outliers. Each of these rows is the reach of a usual range, in robust standard
    # deviations. Lengths scatter widely even in a tight dub, and starts do not.
    "unusual_length": CutPoints(
        "spreads from the usual difference of length", major=2.2, min_lines=6
    ),
    "unusual_start": CutPoints("spreads from the usual lateness", major=3.5),
    "unusual_level": CutPoints("spreads from a level that the source explains", major=3.0),
    "unusual_voice": CutPoints("spreads past the usual distance from a line's peers", major=4.0),
    # Past this, a whole dub's leaning is no habit but a fault of every line.
    "leaning": CutPoints("median seconds or log ratio of a measure of timing", major=0.15),
    "level_jump": CutPoints(
        "decibels past both the usual range and the profile's limit",
        major=0.0,
        certain=3.84,
        min_speech_s=0.4,
        min_lines=3,
    ),
    "voice_change": CutPoints(
        "distance past the usual range",
        major=0.0,
        certain=voice.CERTAIN_CHANGE_EXCESS,
        min_speech_s=voice.MIN_SPEECH_S,
        min_lines=3,
    ),
    # Whether a cue sheet is a script.
    # A subtitler leaves a short line as it is.
    "condensed_cue": CutPoints("letters heard over the cue's", major=1.12, min_letters=22),
    "reworded_cue": CutPoints(
        "share of a clear transcript's letters that the cue lacks", major=0.3
    ),
    # Words that were really added take time that the source's line does not have.
    "overlong_take": CutPoints("speaking time over the source's", major=1.35),
    "not_a_script": CutPoints(
        "chance that so many of a script's lines would depart", major=0.01, lower_is_worse=True
    ),
    # Under this, the sheet is of some other programme.
    "unrelated_cue": CutPoints(
        "share of a cue's letter triples that were heard", major=0.25, lower_is_worse=True
    ),
    "bilingual_sheet": CutPoints(
        "share of the cues of several rows that hold both tracks' words", major=0.5, min_lines=2
    ),
    # How much of a programme has a fault. Some music passes for one, and then does so often.
    "common_under_music": CutPoints("share of the lines under music that have it", minor=0.04),
    "rare_sign": CutPoints(
        "share of the other lines that have a weak sign",
        major=0.05,
        lower_is_worse=True,
        min_lines=10,
    ),
    "track_wide_fault": CutPoints("share of the spoken lines that have it", major=0.5, min_lines=6),
    "noise_throughout": CutPoints("share of a line's speech that a steady noise covers", minor=0.8),
    # Whisper gets a short line this wrong too often for it to mean much.
    "unheard_script": CutPoints(
        "share of a passing line's letters that were not heard", major=0.75, min_letters=15
    ),
    # The glossary. From its cut point, words are taken to be an attempt at the term. Whisper spells
    # a name that it does not know by ear.
    "misspelt_term": CutPoints("likeness of the script's words to a term", major=0.75),
    "misheard_term": CutPoints("likeness of a transcript to a term, with no script", minor=0.6),
    "term_as_heard": CutPoints("likeness of a transcript to a term in the script", minor=0.8),
}


def _with_fitted(rows: dict[str, CutPoints]) -> dict[str, CutPoints]:
    fitted = json.loads(FITTED_PATH.read_text(encoding="utf-8"))["rows"]
    return {
        name: replace(row, **fitted[name]["moved"]) if name in fitted else row
        for name, row in rows.items()
    }


CUT_POINTS = _with_fitted(SET_BY_HAND)
