"""Time and memory that Outlines takes to compile the omni judge's grammars.

    pip install outlines_core mistral_common
    python benchmarks/grammar_cost.py [--max-string-length N]

Mistral's Tekken vocabulary, of 150,000 byte-level tokens, stands in for Qwen's 151,643.
"""

import argparse
import base64
import json
import multiprocessing
import resource
import time
from importlib import metadata

from dubjudge.judges.omni.grammar import CheckAnswer, CompareAnswer, grammar_of

TEKKEN = "mistral_common/data/tekken_240911.json"


def measure(name: str, schema: str) -> None:
    from outlines_core import Index, Vocabulary
    from outlines_core.json_schema import build_regex_from_schema

    entries = json.loads(metadata.distribution("mistral_common").locate_file(TEKKEN).read_text())
    tokens = {base64.b64decode(each["token_bytes"]): [each["rank"]] for each in entries["vocab"]}
    vocabulary = Vocabulary(len(tokens), tokens)

    peak_before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    started_s = time.process_time()
    Index(build_regex_from_schema(schema), vocabulary)
    took_s = time.process_time() - started_s
    added_mb = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_before_kb) / 1000
    print(f"{name:8}{len(tokens):,} tokens  {took_s:5.1f} CPU-s  {added_mb:5.0f} MB more at peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--max-string-length", type=int)
    limit = parser.parse_args().max_string_length
    print(f"outlines_core {metadata.version('outlines_core')}", flush=True)
    for name, schema in (
        ("compare", grammar_of(CompareAnswer, limit)),
        ("check", grammar_of(CheckAnswer, limit)),
    ):
        # A process each, because a peak never falls.
        worker = multiprocessing.Process(target=measure, args=(name, schema))
        worker.start()
        worker.join()


if __name__ == "__main__":
    main()
