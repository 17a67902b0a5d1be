"""Every pretrained model that the acoustic judge uses."""

from dubjudge.models import meaning, pitch, quality, vad, voice
from dubjudge.models.recogniser import RecogniserSettings
from dubjudge.models.store import FetchedModel, PackagedModel


def models_for(recogniser: RecogniserSettings) -> tuple[FetchedModel | PackagedModel, ...]:
    return (vad.MODEL, *recogniser.models, meaning.MODEL, voice.MODEL, pitch.MODEL, quality.MODEL)
