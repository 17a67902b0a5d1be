"""Every pretrained model that the acoustic judge uses."""

from dubjudge.models import entailment, frequencies, japanese, meaning, pitch, quality, vad, voice
from dubjudge.models.recogniser import RecogniserSettings
from dubjudge.models.store import FetchedModel, PackagedModel

# Only their own language needs these, so no signature names them.
DICTIONARIES = (japanese.MODEL,)
TEXT_MODELS = (meaning.MODEL, entailment.MODEL, frequencies.MODEL)


def models_for(recogniser: RecogniserSettings) -> tuple[FetchedModel | PackagedModel, ...]:
    """The models behind a result in any language, in the order of its signature."""
    return (vad.MODEL, *recogniser.models, *TEXT_MODELS, voice.MODEL, pitch.MODEL, quality.MODEL)
