"""Every pretrained model that the acoustic judge uses."""

from dubjudge.models import entailment, frequencies, japanese, meaning, pitch, quality, vad, voice
from dubjudge.models.recogniser import Device, RecogniserSettings
from dubjudge.models.store import FetchedModel, PackagedModel

# Only their own language needs these, so no signature names them.
DICTIONARIES = (japanese.MODEL,)
TEXT_MODELS = (meaning.MODEL, entailment.MODEL, frequencies.MODEL)


def models_for(recogniser: RecogniserSettings) -> tuple[FetchedModel | PackagedModel, ...]:
    """The models behind a result in any language, in the order of its signature."""
    return (vad.MODEL, *recogniser.models, *TEXT_MODELS, voice.MODEL, pitch.MODEL, quality.MODEL)


def models_to_keep(quality: str, device: Device) -> tuple[FetchedModel | PackagedModel, ...]:
    """All that judging with no network needs.

    Beside a GPU that includes the CPU's Whisper, with which the omni judge measures.
    """
    on_cpu = RecogniserSettings(quality, "cpu")
    # These are first, since the CPU's can be made from them.
    on_gpu = () if device == "cpu" else on_cpu.models_on(device)
    return (*on_gpu, *models_for(on_cpu), *DICTIONARIES)
