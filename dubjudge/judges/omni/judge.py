"""The omni judge, and which engine it uses. Building one loads no model and calls no server."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Self

from dubjudge.audio.clip import Clip
from dubjudge.core.errors import InputError, ModelError
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.findings import Finding
from dubjudge.core.verdict import Assessment, Candidate, Verdict
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.base import Line, Take
from dubjudge.judges.omni.grammar import CheckAnswer, CompareAnswer, grammar_of
from dubjudge.judges.omni.prompt import (
    Hints,
    at_model_rate,
    check_lengths,
    check_prompt,
    compare_prompt,
    prompt_version,
    version_to_judge_with,
)
from dubjudge.judges.omni.prose import Editor
from dubjudge.judges.omni.results import LineContext, decide_assessment, decide_verdict
from dubjudge.judges.omni.voting import Reply, ask
from dubjudge.models.omni.checkpoints import (
    is_reward_checkpoint,
    model_and_adapter,
    read_training_record,
)
from dubjudge.models.omni.engine import DEFAULT_MODEL, Engine, Usage, usage_of
from dubjudge.models.omni.reward import RewardModel

MAX_VOTES = 64
_NON_COMMERCIAL = re.compile(r"omni[-_]3b", re.IGNORECASE)
ENGINES = ("vllm", "server", "transformers")
URL_VARIABLE = "DUBJUDGE_URL"
# What each local engine imports from the extra of its own name.
_EXTRAS = {"vllm": ("vllm",), "transformers": ("outlines", "qwen_omni_utils")}


class OmniJudge:
    """Judges with an audio language model, and checks its claims against measurements.

    Args:
        engine: "vllm", "server" or "transformers". By default "server" if there is a URL, else
            "vllm" if it is installed, else "transformers".
        model: A hub name or a folder; for a server, a name that it serves.
        url: An OpenAI-compatible server. Defaults to `DUBJUDGE_URL`; its key is read from
            `DUBJUDGE_API_KEY`.
        adapter: A LoRA's folder, or any result of `dubjudge train`; for a server, the name under
            which it serves a LoRA.
        votes: How many answers to sample in each order of the dubs.
        hints: Whether the model is shown the measurements.
        cache: Whether each clip's measurements are kept on disk.
        calibration: A file from `dubjudge calibrate`, by which the measurements are weighed.
        quality: As for `AcousticJudge`, for the measurements.
        device: Where the measurements run. With "auto" they leave the GPU to the language model.
    """

    def __init__(
        self,
        *,
        engine: str | None = None,
        model: str | os.PathLike[str] | None = None,
        url: str | None = None,
        adapter: str | os.PathLike[str] | None = None,
        votes: int = 1,
        hints: bool = True,
        cache: bool = True,
        calibration: str | os.PathLike[str] | None = None,
        quality: str = "standard",
        device: str = "auto",
    ) -> None:
        if type(votes) is not int or not 1 <= votes <= MAX_VOTES:
            raise InputError(f"votes must be a whole number from 1 to {MAX_VOTES}, not {votes!r}.")
        if not isinstance(hints, bool):
            raise InputError(f"hints must be True or False, not {hints!r}.")
        self.votes, self.hints = votes, hints
        self._acoustic = AcousticJudge(
            cache=cache,
            calibration=calibration,
            quality=quality,
            device="cpu" if device == "auto" else device,
        )
        model, adapter = _name(model, "model"), _name(adapter, "adapter")
        trained = read_training_record(adapter or model)
        self._prompt = version_to_judge_with(trained, has_adapter=adapter is not None)
        # A server knows the base of its own adapters, perhaps by another name.
        if not (adapter and trained and trained.kind == "lora" and _uses_server(engine, url)):
            model, adapter = model_and_adapter(model, adapter)
        if trained and hints and not trained.hints:
            _warn_once("This model was trained without hints; judge with --no-hints.")
        self._engine = _choose_engine(engine, model, _name(url, "url"), adapter)
        self._local_model = None if url or engine == "server" else model
        self._has_adapter = adapter is not None
        self._reward_model: RewardModel | None = None
        self._warm_schemas: set[str | None] = set()
        self._warming = Lock()
        _note_licence(str(model))

    def compare(self, line: Line, a: Take, b: Take) -> Verdict:
        return self._prepare_compare(line, a, b)()

    def check(self, line: Line, dub: Take) -> Assessment:
        return self._prepare_check(line, dub)()

    def track(self, clip: Clip) -> SpeechTimeline:
        return self._acoustic.track(clip)

    def quieten(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Internal: the findings under the calibration's cut points."""
        return self._acoustic.quieten(findings)

    def close(self) -> None:
        """Free the model or the connections."""
        self._engine.close()
        if self._reward_model is not None:
            self._reward_model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def concurrency(self) -> int:
        return self._engine.concurrency

    @property
    def usage(self) -> Usage | None:
        """The tokens and requests used so far. None unless the engine is a server."""
        return usage_of(self._engine)

    @property
    def measurer(self) -> Measurer:
        """Internal: what takes this judge's measurements."""
        return self._acoustic.measurer

    @property
    def acoustic_judge(self) -> AcousticJudge:
        """Internal: the judge whose verdicts are this one's hints."""
        return self._acoustic

    def reward_model(self) -> RewardModel | None:
        """Internal: the reward head, if that is what `model` names. It is not loaded yet."""
        with self._warming:
            name = self._local_model
            if self._reward_model is None and name and is_reward_checkpoint(name):
                if self._has_adapter:
                    raise InputError("A reward checkpoint takes no adapter; merge it in first.")
                self._reward_model = RewardModel(name)
            return self._reward_model

    def signature(self, line: Line) -> str:
        """Internal: what a result on this line would be signed with."""
        with self._warming:
            self._engine.warm_up(None)  # only then has a server named its model
        return self._signature(self._acoustic.signature(line))

    def prepare(self, line: Line, dubs: Sequence[Take]) -> Callable[[], Verdict | Assessment]:
        if len(dubs) == 1:
            return self._prepare_check(line, *dubs)
        return self._prepare_compare(line, *dubs)

    def ask_in_both_orders(
        self, line: Line, a: Take, b: Take, hints: Hints | None
    ) -> list[list[Reply[CompareAnswer]]]:
        """Internal: the model's own answers, unchecked, with `a` heard first and then with `b`."""
        prompts = [
            compare_prompt(line, a, b, hints, self._prompt),
            compare_prompt(line, b, a, hints.swapped() if hints else None, self._prompt),
        ]
        schema = grammar_of(CompareAnswer)
        engine = self.ready_engine(schema)
        return ask(engine, prompts, schema, CompareAnswer.model_validate_json, self.votes)

    def ask_about_one(
        self, line: Line, dub: Take, hints: Candidate | None
    ) -> list[Reply[CheckAnswer]]:
        """Internal: the model's own answers, unchecked."""
        prompt, schema = check_prompt(line, dub, hints, self._prompt), grammar_of(CheckAnswer)
        engine = self.ready_engine(schema)
        return ask(engine, [prompt], schema, CheckAnswer.model_validate_json, self.votes)[0]

    def _prepare_compare(self, line: Line, a: Take, b: Take) -> Callable[[], Verdict]:
        # Whatever can refuse a line does so before its clips are measured.
        check_lengths((line.reference.clip, a.clip, b.clip))
        self.ready_engine(grammar_of(CompareAnswer))
        measured = self._acoustic.compare(line, a, b)
        context = self._context(
            line, (a, b), (measured.candidates.a, measured.candidates.b), measured
        )
        is_same_recording = a.clip.digest == b.clip.digest
        hints = Hints.of(measured) if self.hints else None
        first, second = at_model_rate(a), at_model_rate(b)
        # The sound decides which order leads, so that swapping the dubs picks the same prose.
        if b_leads := (b.clip.digest, b.text or "") < (a.clip.digest, a.text or ""):
            first, second, hints = second, first, hints.swapped() if hints else None

        def finish() -> Verdict:
            replies = self.ask_in_both_orders(context.line, first, second, hints)
            by_order = dict(zip((b_leads, not b_leads), replies, strict=True))
            return decide_verdict(context, measured, by_order, is_same_recording=is_same_recording)

        return finish

    def _prepare_check(self, line: Line, dub: Take) -> Callable[[], Assessment]:
        check_lengths((line.reference.clip, dub.clip))
        self.ready_engine(grammar_of(CheckAnswer))
        measured = self._acoustic.check(line, dub)
        context = self._context(line, (dub,), (measured,), measured)
        heard = at_model_rate(dub)

        def finish() -> Assessment:
            replies = self.ask_about_one(context.line, heard, measured if self.hints else None)
            return decide_assessment(context, measured, replies)

        return finish

    def ready_engine(self, schema: str | None) -> Engine:
        """Internal: the engine, with its model loaded and this grammar compiled."""
        with self._warming:
            if schema not in self._warm_schemas:
                self._engine.warm_up(schema)
                self._warm_schemas.add(schema)
                _note_licence(self._engine.signature)  # only now has a server named its model
        return self._engine

    def _context(
        self,
        line: Line,
        dubs: Sequence[Take],
        candidates: Sequence[Candidate],
        measured: Verdict | Assessment,
    ) -> LineContext:
        texts = [self.measurer.reference_words(line), *(dub.text for dub in dubs)]
        return LineContext(
            line=replace(line, reference=at_model_rate(line.reference)),
            durations_s=[dub.clip.duration_s for dub in dubs],
            editor=Editor([*texts, *(candidate.transcript for candidate in candidates)]),
            signature=self._signature(measured.signature),
        )

    def _signature(self, acoustic_signature: str) -> str:
        """The acoustic judge's signature supplies the package, models, calibration and profile."""
        parts = acoustic_signature.split("|")
        shared = "|".join(part for part in parts if not part.startswith(("judge:", "prompt:")))
        return (
            f"judge:omni|engine:{self._engine.signature}|prompt:{prompt_version(self._prompt)}"
            f"|votes:{self.votes}|hints:{str(self.hints).lower()}|{shared}"
        )


def _name(value: object, option: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{option} must be text, not {type(value).__name__}.")
    if not (text := os.fspath(value)).strip():
        raise InputError(f"{option} is empty.")
    return text


def _note_licence(model: str) -> None:
    if _NON_COMMERCIAL.search(model):
        _warn_once("Qwen2.5-Omni-3B is licensed for non-commercial use only. The 7B is Apache-2.0.")


@cache
def _warn_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _uses_server(name: str | None, url: str | None) -> bool:
    return name == "server" if name else bool(url or os.environ.get(URL_VARIABLE))


def _choose_engine(
    name: str | None, model: str | None, url: str | None, adapter: str | None
) -> Engine:
    address = url or os.environ.get(URL_VARIABLE)
    if name is None:
        name = "server" if address else "vllm" if find_spec("vllm") else "transformers"
    if name not in ENGINES:
        raise InputError(f"Unknown engine {name!r}. Use {', '.join(ENGINES)}.")
    if name == "server":
        if not address:
            raise InputError(f"The server engine needs a URL: give --url, or set {URL_VARIABLE}.")
        from dubjudge.models.omni.server_engine import ServerEngine

        return ServerEngine(address, model, adapter)

    if url:
        raise InputError(f"A URL is for the server engine, not for {name}.")
    if missing := [module for module in _EXTRAS[name] if not find_spec(module)]:
        raise ModelError(
            f"The {name} engine needs {missing[0]}: run pip install 'dubjudge[{name}]', "
            "or give the URL of a server."
        )
    if name == "vllm":
        from dubjudge.models.omni.vllm_engine import VllmEngine

        return VllmEngine(model or DEFAULT_MODEL, adapter)
    from dubjudge.models.omni.transformers_engine import TransformersEngine

    return TransformersEngine(model or DEFAULT_MODEL, adapter)
