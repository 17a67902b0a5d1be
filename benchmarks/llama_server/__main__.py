"""A whole verdict through a real `llama-server`, on the tiny checkpoint, with each clip heard.

    python -m benchmarks.llama_server PATH/TO/llama-server

The weights are random, so this shows that audio and grammars arrive, and nothing of quality.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import requests

import dubjudge
from benchmarks.llama_server.convert import convert
from dubjudge.audio.decode import load_clip
from dubjudge.judges.base import Take
from dubjudge.judges.omni.prompt import at_model_rate
from dubjudge.models.omni.server_engine import ServerEngine
from tests.omni import engine_contract as contract
from tests.omni.tiny import build_tiny_checkpoint

CLIPS = [Path("examples/clips") / f"keys.{name}.flac" for name in ("en", "a.es", "b.es")]
START_TIMEOUT_S = 120


@contextmanager
def serving(program: str, folder: Path) -> Iterator[str]:
    checkpoint = build_tiny_checkpoint(folder / "tiny")
    model, mmproj, log = folder / "tiny.gguf", folder / "mmproj.gguf", folder / "log"
    convert(checkpoint, model, mmproj)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program, "-m", model, "--mmproj", mmproj, "--host", "127.0.0.1", "--port", port]
    command += ["--offline", "-t", 1, "-np", 2, "-c", 32_768, "--top-k", 0, "--min-p", 0]
    # llama.cpp's grammar allows white space everywhere, and random weights fill the limit with it.
    vocabulary = json.loads((checkpoint / "tokenizer.json").read_bytes())["model"]["vocab"]
    for text, index in vocabulary.items():
        if not text.strip("ĠĊĉč"):
            command += ["--logit-bias", f"{index}-100"]
    url = f"http://127.0.0.1:{port}"
    with log.open("w") as output, requests.Session() as session:
        session.trust_env = False
        server = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not _is_ready(session, url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"The server did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            yield url
        finally:
            server.kill()
            server.wait()


def _is_ready(session: requests.Session, url: str) -> bool:
    with suppress(requests.ConnectionError):
        return session.get(f"{url}/health", timeout=10).ok
    return False


def show_that_each_clip_is_heard(engine: ServerEngine) -> None:
    clips = [at_model_rate(Take(load_clip(path))).clip.samples for path in CLIPS]
    before = contract.first_step(engine, clips)
    repeated = contract.distance(before, contract.first_step(engine, clips))
    print(f"The same clips again: {repeated:.6f} nats")
    for slot, path in enumerate(CLIPS):
        # Backwards, a clip keeps its length and its level, so only its sound can move the answer.
        changed = [clip[::-1] if i == slot else clip for i, clip in enumerate(clips)]
        moved = contract.distance(before, contract.first_step(engine, changed))
        print(f"{path.name} backwards: {moved:.6f} nats")
        if moved <= max(contract.SAME, 10 * repeated):
            raise SystemExit(f"{path.name} did not reach the model.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of llama-server")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as folder, serving(program, Path(folder)) as url:
        with closing(ServerEngine(url)) as engine:
            print(f"The server {engine.support}. It has {engine.concurrency} slots.")
            show_that_each_clip_is_heard(engine)
            before = engine.usage
            request = contract.request_for(
                contract.three_clips(), '{"enum":[true,false]}', 16, samples=3, temperature=1.0
            )
            votes = [answer.text for answer in engine.submit(request).result()]
            print(f"More votes than slots: {votes}, for {engine.usage - before}")
        short = patch(
            "dubjudge.judges.omni.judge.grammar_of", lambda _: contract.SHORT_COMPARE_SCHEMA
        )
        with short, dubjudge.OmniJudge(url=url) as judge:
            verdict = dubjudge.compare(
                *CLIPS, source_language="en", target_language="es", judge=judge
            )
        print(f"Verdict: {verdict.overall.winner}, signed {verdict.signature}")


if __name__ == "__main__":
    main()
