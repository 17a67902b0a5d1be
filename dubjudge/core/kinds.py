"""Every kind of finding, declared once. Other code asks this table how to treat a kind."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple, get_args

Dimension = Literal["content", "speaker", "emotion", "timing", "pronunciation", "artifacts"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


Person = Literal["actor", "adapter", "editor", "listener"]
# In `explains`: the line's own take is not there, so nothing else that is measured in it counts.
EVERYTHING = ("*",)


class Remedy(NamedTuple):
    """Who mends a fault and how, and the other kinds that would go with it."""

    goes_to: Person
    fix: str
    explains: tuple[str, ...] = ()


class Treatment(NamedTuple):
    """An effect on the whole voice. A dub should copy it, so the reference's share is excused."""

    noun: str  # as in "it shares the reference's narrow band"
    order: int  # its place in such a sentence


@dataclass(frozen=True)
class Kind:
    """One kind of finding and its traits. The defaults suit a fault that nothing excuses."""

    name: str
    dimension: Dimension | None
    _: KW_ONLY
    fix: str
    # Who acts on it in a pickup list. Only what needs a new recording goes to the actor.
    goes_to: Person
    # "line" shows in one line alone, "programme" only beside the other lines, and "track"
    # describes the whole track, so that its span points at no place.
    scope: Literal["line", "programme", "track"] = "line"

    # In a pickup list.
    # The kinds that it can cause anywhere in its line, and those that it causes only beside itself.
    explains: tuple[str, ...] = ()
    explains_nearby: tuple[str, ...] = ()
    # Where one kind covers several faults: the evidence that tells each, and its own remedy.
    cases: tuple[tuple[str, Remedy], ...] = ()
    # What is said in place of a message that needs a machine's transcript to make sense.
    in_short: str = ""

    # In one line.
    # The take is of no use in any style, so no profile may lower a critical one.
    is_gate: bool = False
    # What is heard is not the target language, and so not this dub's actor.
    is_other_language: bool = False
    # The take holds more or less than its line, so its length says nothing of its pace.
    changes_what_is_said: bool = False
    # It means something only when both clips are on one clock.
    needs_sync: bool = False
    treatment: Treatment | None = None
    # It is excused when the reference has one at about the same place.
    excused_at_same_place: bool = False
    # It hides words and voice from the models, as every treatment does.
    breaks_speech: bool = False
    # Lasting defects that can pass for this one. A stronger one of those weakens it.
    mimicked_by: tuple[str, ...] = ()
    # An effort is this by its nature: a hush is noise, and a laugh repeats itself.
    mimicked_by_efforts: bool = False

    # In a programme.
    # To a detector that expects a voice alone, music is always or sometimes this fault
    # ("mimicked"), or it hides what this fault rests on ("blurred").
    under_music: Literal["reliable", "mimicked", "sometimes_mimicked", "blurred"] = "reliable"
    # A second voice in the clip cannot cause it.
    holds_under_overlap: bool = False
    # It comes from a room, a cable or a codec, so on most lines it is one fault of the track.
    is_of_recording_chain: bool = False
    # It goes on between the words. Even a little is heard where the other lines have none.
    is_steady_background: bool = False
    # The voice model takes it for another speaker.
    disguises_voice: bool = False
    # The finding that the line's length would also give, if this one is real.
    borne_out_by: str | None = None
    # The measure by which it is excused when the programme's lines usually stray as far.
    usual_by: Literal["start", "length", "pace", "pause"] | None = None

    # In labels and prompts.
    # It ranks two performances: the better is not thereby clean, and the worse may still pass.
    is_matter_of_degree: bool = False
    # Other dimensions that a listener might hear as changed. A planted fault leaves them
    # unlabelled, and makes all the others ties.
    side_effects: tuple[Dimension, ...] = ()
    # Whether the omni judge's model may name it, given that its scope is "line".
    is_offered_to_model: bool = True

    # Under a rubric, which has no reference.
    # A rubric's prompt offers the artifacts and then, in this order, the other kinds that can be
    # heard with no script.
    order_in_rubrics: int | None = None
    # The impairment of the recording that it counts towards, in the measured scores.
    impairment: str | None = None

    @property
    def is_whole_track(self) -> bool:
        return self.scope == "track"

    def remedy(self, evidence: Collection[str]) -> Remedy:
        """For a finding with these names in its evidence."""
        usual = Remedy(self.goes_to, self.fix, self.explains)
        return next((remedy for name, remedy in self.cases if name in evidence), usual)


# What the models make of words that are damaged, and of a voice that is.
_MISHEARD = ("unclear", "meaning", "unassessed")
_OTHER_WORDS = ("missing_words", "added_words", "wrong_number", "mispronounced_word", "glossary")
_DISGUISED = (*_MISHEARD, "mispronounced_word", "voice_mismatch", "voice_change")
# A pace is the script's syllables over the take's time, so it moves with the length.
_SHORTENED = ("too_short", "rushed", "missing_pause")
_LENGTHENED = ("too_long", "dragged", "overlapping_lines")
_OTHER_TAKE = Remedy(
    "editor", "Lay in this line's own take. If there is none, ask for a retake.", EVERYTHING
)
_ORIGINAL_UNDER_DUB = Remedy(
    "editor",
    "Take the original voice out of the mix.",
    (*_DISGUISED, *_OTHER_WORDS, *_LENGTHENED, "early_start", "accent", "missing_pause"),
)


# In the order of prompts and reports.
_TABLE = (
    Kind(
        "silent",
        "content",
        fix="Record the line, unless its take was only left out of the edit.",
        goes_to="actor",
        explains=EVERYTHING,
        is_gate=True,
        holds_under_overlap=True,
        side_effects=DIMENSIONS,
    ),
    Kind(
        "wrong_language",
        "content",
        fix="Record the line in the target language.",
        goes_to="actor",
        explains=EVERYTHING,
        is_gate=True,
        is_other_language=True,
        changes_what_is_said=True,
        holds_under_overlap=True,
        side_effects=DIMENSIONS,
    ),
    Kind(
        "source_leak",
        "content",
        fix="Record the line, to replace the original audio.",
        goes_to="actor",
        explains=EVERYTHING,
        cases=(("under_dub_db", _ORIGINAL_UNDER_DUB),),
        is_gate=True,
        is_other_language=True,
        holds_under_overlap=True,
        side_effects=DIMENSIONS,
    ),
    Kind(
        "missing_words",
        "content",
        fix="Retake the whole line, or correct the script if the cut was meant.",
        goes_to="actor",
        explains=(*_SHORTENED, *_MISHEARD),
        explains_nearby=("late_start", "added_pause", "mispronounced_word", "glossary"),
        in_short="Words are missing or changed",
        changes_what_is_said=True,
        borne_out_by="too_short",
        side_effects=("timing", "artifacts"),
    ),
    Kind(
        "added_words",
        "content",
        fix="Edit the words out, or correct the script if they were meant.",
        goes_to="editor",
        explains=(*_LENGTHENED, *_MISHEARD),
        explains_nearby=("early_start",),
        in_short="Has words that are not in the script",
        changes_what_is_said=True,
        borne_out_by="too_long",
        side_effects=("timing", "artifacts"),
    ),
    Kind(
        "repeated_words",
        "content",
        fix="Edit the repeat out.",
        goes_to="editor",
        explains=(*_LENGTHENED, *_MISHEARD),
        explains_nearby=("added_words", "added_pause", "click"),
        in_short="Words are said twice",
        changes_what_is_said=True,
        borne_out_by="too_long",
        side_effects=("timing", "artifacts"),
        impairment="breaks",
    ),
    Kind(
        "wrong_number",
        "content",
        fix="Correct the number in the translation.",
        goes_to="adapter",
        cases=(("surprise_nats", Remedy("actor", "Retake with the script's number.")),),
        in_short="A number seems to be wrong",
        side_effects=("timing", "pronunciation", "artifacts"),
    ),
    Kind(
        "meaning",
        "content",
        fix="Correct the translation, unless the change was meant.",
        goes_to="adapter",
        explains=("too_short", "too_long"),
        cases=(
            ("script_excess_nats", _OTHER_TAKE),
            ("script_surprise_nats_per_letter", _OTHER_TAKE),
            ("subtitle_spelling", _OTHER_TAKE),
            ("letter_error", Remedy("listener", "Listen, and check it against the script.")),
        ),
        in_short="Does not seem to say what the original does",
        is_gate=True,
        changes_what_is_said=True,
        side_effects=("speaker", "emotion", "timing", "pronunciation", "artifacts"),
    ),
    Kind(
        "glossary",
        "content",
        fix="Use the agreed term.",
        goes_to="adapter",
        in_short="Departs from the glossary",
        is_offered_to_model=False,
    ),
    Kind(
        "voice_mismatch",
        "speaker",
        fix="Check the casting, or the voice that was cloned.",
        goes_to="actor",
        is_matter_of_degree=True,
        side_effects=("emotion", "pronunciation", "artifacts"),
    ),
    Kind(
        "voice_change",
        "speaker",
        fix="Retake with the character's usual voice.",
        goes_to="actor",
        explains=("voice_mismatch",),
    ),
    Kind(
        "flat",
        "emotion",
        fix="Retake with more energy.",
        goes_to="actor",
        explains=("emotion_mismatch",),
        under_music="blurred",
        side_effects=("speaker", "pronunciation", "artifacts"),
    ),
    Kind(
        "overacted",
        "emotion",
        fix="Retake with less force.",
        goes_to="actor",
        explains=("emotion_mismatch",),
        under_music="blurred",
        side_effects=("speaker", "pronunciation", "artifacts"),
    ),
    Kind(
        "emotion_mismatch",
        "emotion",
        fix="Play the reference to the actor, and retake.",
        goes_to="actor",
        under_music="blurred",
        is_matter_of_degree=True,
    ),
    Kind(
        "too_long",
        "timing",
        fix="Shorten the translation.",
        goes_to="adapter",
        explains=("rushed", "overlapping_lines"),
        usual_by="length",
        side_effects=("emotion", "artifacts"),
    ),
    Kind(
        "too_short",
        "timing",
        fix="Lengthen the translation.",
        goes_to="adapter",
        explains=("dragged",),
        usual_by="length",
        side_effects=("emotion", "pronunciation", "artifacts"),
    ),
    Kind(
        "early_start",
        "timing",
        fix="Move the take later.",
        goes_to="editor",
        needs_sync=True,
        usual_by="start",
    ),
    Kind(
        "late_start",
        "timing",
        fix="Move the take earlier.",
        goes_to="editor",
        explains=("overlapping_lines",),
        needs_sync=True,
        usual_by="start",
    ),
    Kind(
        "rushed",
        "timing",
        fix="Retake more slowly.",
        goes_to="actor",
        explains=("too_short", "unclear"),
        usual_by="pace",
        side_effects=("emotion", "pronunciation", "artifacts"),
        order_in_rubrics=2,
    ),
    Kind(
        "dragged",
        "timing",
        fix="Retake at a natural pace.",
        goes_to="actor",
        explains=("too_long", "overlapping_lines"),
        usual_by="pace",
        side_effects=("emotion", "artifacts"),
        order_in_rubrics=3,
    ),
    Kind(
        "missing_pause",
        "timing",
        fix="Open the pause in the edit.",
        goes_to="editor",
        in_short="A pause of the original is missing",
        under_music="blurred",
        usual_by="pause",
    ),
    Kind(
        "added_pause",
        "timing",
        fix="Close the gap in the edit.",
        goes_to="editor",
        explains=_LENGTHENED,
        in_short="Has a pause where the original has none",
        usual_by="pause",
        side_effects=("artifacts",),
        order_in_rubrics=1,
    ),
    Kind(
        "accent",
        "pronunciation",
        fix="Have a native speaker listen; retake if she hears the accent.",
        goes_to="actor",
        explains=("mispronounced_word", "unclear"),
        under_music="blurred",
        is_matter_of_degree=True,
        side_effects=("speaker", "emotion", "timing"),
    ),
    Kind(
        "mispronounced_word",
        "pronunciation",
        fix="Listen to the word, and retake it if it is wrong.",
        goes_to="actor",
        in_short="A word may be mispronounced",
        under_music="blurred",
        side_effects=("content", "speaker", "artifacts"),
    ),
    Kind(
        "unclear",
        "pronunciation",
        fix="Retake with clearer diction.",
        goes_to="actor",
        under_music="blurred",
        side_effects=("content", "speaker", "emotion", "timing", "artifacts"),
        order_in_rubrics=4,
    ),
    Kind(
        "click",
        "artifacts",
        fix="De-click it, or redraw the samples.",
        goes_to="editor",
        under_music="sometimes_mimicked",
        holds_under_overlap=True,
        impairment="clicks",
    ),
    Kind(
        "dropout",
        "artifacts",
        fix="Render the file again, or patch it from another take.",
        goes_to="editor",
        explains=_MISHEARD,
        explains_nearby=(*_OTHER_WORDS, "added_pause", "late_start", "click", "cut_off"),
        breaks_speech=True,
        holds_under_overlap=True,
        side_effects=("content", "pronunciation"),
        impairment="breaks",
    ),
    Kind(
        "clipping",
        "artifacts",
        fix="Go back to the unclipped recording, or de-clip it.",
        goes_to="editor",
        explains=(
            *_DISGUISED,
            "overacted",
            "emotion_mismatch",
            "accent",
            "synthetic",
            "level_jump",
        ),
        explains_nearby=(*_OTHER_WORDS, "click"),
        treatment=Treatment("distortion", 6),
        holds_under_overlap=True,
        disguises_voice=True,
        impairment="clipping",
    ),
    Kind(
        "hum",
        "artifacts",
        fix="De-hum it, and check the recording chain.",
        goes_to="editor",
        explains=_DISGUISED,
        treatment=Treatment("hum", 4),
        under_music="mimicked",
        holds_under_overlap=True,
        is_of_recording_chain=True,
        is_steady_background=True,
        disguises_voice=True,
        impairment="hum",
    ),
    Kind(
        "noise",
        "artifacts",
        fix="De-noise it.",
        goes_to="editor",
        explains=_DISGUISED,
        treatment=Treatment("background noise", 3),
        mimicked_by=("hum", "reverb", "synthetic"),
        mimicked_by_efforts=True,
        under_music="sometimes_mimicked",
        is_of_recording_chain=True,
        is_steady_background=True,
        disguises_voice=True,
        impairment="noise",
    ),
    Kind(
        "reverb",
        "artifacts",
        fix="Use the dry recording, and match the reference's room in the mix.",
        goes_to="editor",
        explains=_DISGUISED,
        treatment=Treatment("reverb", 1),
        mimicked_by=("noise", "synthetic"),
        under_music="mimicked",
        is_of_recording_chain=True,
        disguises_voice=True,
        impairment="reverb",
    ),
    Kind(
        "band_limited",
        "artifacts",
        fix="Deliver it from the full-band master.",
        goes_to="editor",
        explains=_DISGUISED,
        treatment=Treatment("narrow band", 2),
        under_music="sometimes_mimicked",
        is_of_recording_chain=True,
        disguises_voice=True,
    ),
    Kind(
        "stutter",
        "artifacts",
        fix="Render the file again, or edit the loop out.",
        goes_to="editor",
        explains=(*_LENGTHENED, *_MISHEARD),
        explains_nearby=(*_OTHER_WORDS, "repeated_words", "click"),
        mimicked_by_efforts=True,
        changes_what_is_said=True,
        excused_at_same_place=True,
        breaks_speech=True,
        under_music="sometimes_mimicked",
        holds_under_overlap=True,
        borne_out_by="too_long",
        side_effects=("content", "timing"),
        impairment="breaks",
    ),
    Kind(
        "cut_off",
        "artifacts",
        fix="Extend the edit to take in the whole line.",
        goes_to="editor",
        explains=(*_SHORTENED, *_MISHEARD),
        explains_nearby=(*_OTHER_WORDS, "late_start", "click"),
        changes_what_is_said=True,
        excused_at_same_place=True,
        under_music="mimicked",
        borne_out_by="too_short",
        side_effects=("content", "timing"),
        impairment="breaks",
    ),
    Kind(
        "vocalization",
        "artifacts",
        fix="Listen, and edit it out unless the scene calls for it.",
        goes_to="editor",
        explains=_LENGTHENED,
        explains_nearby=("added_words", "early_start"),
        mimicked_by_efforts=True,
        changes_what_is_said=True,
        excused_at_same_place=True,
        under_music="mimicked",
        side_effects=("emotion", "timing"),
    ),
    Kind(
        "synthetic",
        "artifacts",
        fix="Render it again with a better vocoder or a higher bit rate.",
        goes_to="editor",
        explains=_DISGUISED,
        treatment=Treatment("processed sound", 5),
        mimicked_by=("hum", "noise", "reverb"),
        under_music="mimicked",
        is_of_recording_chain=True,
        side_effects=("speaker", "emotion", "pronunciation"),
        impairment="processing",
    ),
    Kind(
        "uncued_speech",
        "content",
        fix="Edit it out, or add its cue to the script.",
        goes_to="editor",
        scope="programme",
    ),
    Kind(
        "level_jump",
        "artifacts",
        fix="Match its level to the lines around it.",
        goes_to="editor",
        scope="programme",
    ),
    Kind(
        "overlapping_lines",
        "timing",
        fix="Move or tighten the take, so that it ends before the next line starts.",
        goes_to="editor",
        scope="programme",
    ),
    Kind(
        "shared_voice",
        "speaker",
        fix="Cast another voice for one of the characters.",
        goes_to="actor",
        scope="track",
    ),
    Kind(
        "missing_bed",
        None,
        fix="Put the music and effects back under the dialogue.",
        goes_to="editor",
        scope="programme",
    ),
    Kind(
        "sync_break",
        None,
        fix="Find the edit or the reel change here, and conform the track to the picture.",
        goes_to="editor",
        scope="programme",
    ),
    Kind(
        "offset",
        None,
        fix="Move the whole track, and check its start against the picture.",
        goes_to="editor",
        scope="track",
    ),
    Kind(
        "drift",
        None,
        fix="Conform the track to the picture's frame rate.",
        goes_to="editor",
        scope="track",
    ),
    Kind(
        "loudness", None, fix="Adjust the level of the whole mix.", goes_to="editor", scope="track"
    ),
    Kind(
        "true_peak",
        None,
        fix="Limit the mix to the ceiling, with a true-peak limiter.",
        goes_to="editor",
        scope="track",
    ),
    Kind("phase", None, fix="Invert the polarity of one channel.", goes_to="editor", scope="track"),
    Kind("unassessed", None, fix="Listen to it.", goes_to="listener", scope="programme"),
)

KINDS = {kind.name: kind for kind in _TABLE}
# Of the kinds that show in one line alone.
DIMENSION_OF_KIND: dict[str, Dimension] = {
    kind.name: kind.dimension for kind in _TABLE if kind.dimension and kind.scope == "line"
}
ARTIFACT_KINDS = tuple(name for name, each in DIMENSION_OF_KIND.items() if each == "artifacts")


def kind_of(name: str) -> Kind:
    """The traits of a kind. One that a later release or a label file names gets the defaults."""
    return KINDS.get(name) or Kind(name, None, fix="", goes_to="actor")
