"""Every pretrained model that the acoustic judge uses."""

from dubjudge.models import meaning, pitch, quality, vad, voice
from dubjudge.models.hearing import Hearing
from dubjudge.models.packaged import PackagedModel
from dubjudge.models.store import FetchedModel


def models_for(hearing: Hearing) -> tuple[FetchedModel | PackagedModel, ...]:
    return (vad.MODEL, *hearing.models, meaning.MODEL, voice.MODEL, pitch.MODEL, quality.MODEL)
