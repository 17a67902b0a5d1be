"""Every pretrained model that the acoustic judge uses."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Thread

from dubjudge.core.errors import ModelError
from dubjudge.models import entailment, frequencies, japanese, meaning, pitch, quality, vad, voice
from dubjudge.models.recogniser import Device, RecogniserSettings
from dubjudge.models.sessions import usable_cores
from dubjudge.models.store import FetchedModel, PackagedModel
from dubjudge.models.whisper.on_cpu import CpuNetwork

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


@cache
def load_ahead(recogniser: RecogniserSettings) -> None:
    """Opens the slow models on a spare core, while the first clip is prepared. Fetches nothing."""
    slow = (*recogniser.models, meaning.MODEL, entailment.MODEL)
    if usable_cores() == 1 or not all(model.is_ready() for model in slow):
        return
    network = recogniser.words_network
    whisper = network.sessions.values() if isinstance(network, CpuNetwork) else ()

    def load_each(*loaders: Callable[[], object]) -> None:
        with suppress(ModelError):  # which the model's first use raises again
            for load in loaders:
                load()

    Thread(target=load_each, args=(*whisper, meaning.runtime, entailment.runtime)).start()
