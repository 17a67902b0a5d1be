"""Rows per second through vLLM: batched against one at a time, and constrained against free.

    python benchmarks/omni_throughput.py --model Qwen/Qwen2.5-Omni-7B
    python benchmarks/omni_throughput.py --url http://127.0.0.1:8000
    PYTHONPATH=. "$(scripts/build_vllm_for_tests.sh)/bin/python" benchmarks/omni_throughput.py

The last runs the tests' tiny checkpoint on the CPU. A row is the judge's prompt on three clips, in
both orders. The acoustic analysis is left out. Every answer is cut at `--tokens`, so that free and
constrained answers do the same work; the table shows their lengths in case some end sooner.
"""

import argparse
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from dubjudge.audio.decode import load_clip
from dubjudge.judges.base import Line, Take
from dubjudge.judges.omni.grammar import CompareAnswer, grammar_of
from dubjudge.judges.omni.prompt import at_model_rate, compare_prompt
from dubjudge.judges.profiles import load_profile
from dubjudge.models.omni.engine import Engine, Request
from dubjudge.models.omni.server_engine import ServerEngine
from dubjudge.models.omni.vllm_engine import VllmEngine

CLIPS = Path(__file__).resolve().parent.parent / "examples" / "clips"
NOISE = np.random.default_rng(0)


def new_row(takes: list[Take], schema: str | None, tokens: int) -> list[Request]:
    """Faint noise makes each row's clips new to vLLM's caches, as a real batch's are."""

    def renewed(take: Take) -> Take:
        noise = NOISE.normal(0, 1e-3, len(take.clip.samples)).astype(np.float32)
        return Take(replace(take.clip, samples=take.clip.samples + noise))

    reference, a, b = map(renewed, takes)
    line = Line(reference, load_profile("dub"), "en", "es")
    prompts = (compare_prompt(line, a, b, None), compare_prompt(line, b, a, None))
    return [Request(prompt.system, prompt.parts, schema, tokens) for prompt in prompts]


def measure(engine: Engine, rows: list[list[Request]], rows_at_once: int) -> tuple[float, float]:
    """Rows per second, and the mean number of tokens in an answer."""
    lengths = []
    started = time.perf_counter()
    for first in range(0, len(rows), rows_at_once):
        batch = rows[first : first + rows_at_once]
        futures = [engine.submit(request) for row in batch for request in row]
        lengths += [len(future.result()[0].tokens) for future in futures]
    return len(rows) / (time.perf_counter() - started), float(np.mean(lengths))


def report(engine: Engine, row_count: int, tokens: int) -> None:
    names = ("keys.en.flac", "keys.a.es.flac", "keys.b.es.flac")
    takes = [at_model_rate(Take(load_clip(CLIPS / name))) for name in names]
    schema = grammar_of(CompareAnswer)
    engine.warm_up(schema)
    measure(engine, [new_row(takes, schema, tokens)], 1)

    print(f"{engine.signature}; {row_count} rows\n")
    print(f"{'':28}{'rows/s':>8}{'tokens':>8}")
    rates = []
    for name, grammar, rows_at_once in (
        ("one at a time, constrained", schema, 1),
        ("batched, constrained", schema, row_count),
        ("batched, free", None, row_count),
    ):
        rows = [new_row(takes, grammar, tokens) for _ in range(row_count)]
        rows_per_s, mean_tokens = measure(engine, rows, rows_at_once)
        rates.append(rows_per_s)
        print(f"{name:28}{rows_per_s:8.2f}{mean_tokens:8.0f}")
    print(f"\nbatched over one at a time  {rates[1] / rates[0]:8.2f}")
    print(f"constrained over free       {rates[1] / rates[2]:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", help="a hub name or a folder; by default, the tiny checkpoint")
    parser.add_argument("--url", help="a server to measure instead of vLLM in this process")
    parser.add_argument("--rows", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.url:
            engine = ServerEngine(options.url, options.model, concurrency=2 * options.rows)
        elif options.model:
            engine = VllmEngine(options.model)
        else:
            from tests.omni.tiny import build_tiny_checkpoint

            engine = VllmEngine(build_tiny_checkpoint(scratch))
        with closing(engine):
            report(engine, options.rows, options.tokens)


if __name__ == "__main__":
    main()
