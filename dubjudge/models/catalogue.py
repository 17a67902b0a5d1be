"""Every pretrained model that the acoustic judge uses."""

from dubjudge.models import meaning, pitch, quality, vad, voice, whisper
from dubjudge.models.packaged import PackagedModel
from dubjudge.models.store import FetchedModel

MODELS: tuple[FetchedModel | PackagedModel, ...] = (
    vad.MODEL,
    whisper.MODEL,
    meaning.MODEL,
    voice.MODEL,
    pitch.MODEL,
    quality.MODEL,
)
