"""How often one short word that departs from the script is found, and how often a clean take is
accused.

usage: python benchmarks/small_words.py MANIFEST [SPLIT]

Each take is checked against its own script, and every fourth against that script with one short
word put in, taken out or swapped. The script is what changes, so the take stays fluent speech, and
Whisper's sense of grammar helps more than it would with a real slip. A take's own defects are not
allowed for.
"""

import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

from dubjudge.audio.decode import load_clip
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.judges.acoustic.content.words import find_word_faults
from dubjudge.judges.acoustic.utterance import Utterance

SHORT_WORDS = {
    "de": "nicht nie sehr mein schon mit und er",
    "en": "not never very my now with and he",
    "es": "no ya muy mi más con sin su",
    "fr": "pas déjà très mon plus avec sans ne",
    "nl": "niet nog heel mijn wel met geen ook",
}
MAX_SHORT_LETTERS = 4
ALTERED_EVERY = 4


def altered_scripts(script, language, seed):
    """By what the take then seems to have done."""
    rng, words = random.Random(seed), script.split()
    if language not in SHORT_WORDS or len(words) < 3:
        return {}
    other = rng.choice([word for word in SHORT_WORDS[language].split() if word not in words])
    place = rng.randrange(1, len(words))
    altered = {"dropped": [*words[:place], other, *words[place:]]}
    pattern = re.compile(rf"[^\W\d]{{2,{MAX_SHORT_LETTERS}}}")
    if short := [index for index, word in enumerate(words) if pattern.fullmatch(word)]:
        place = rng.choice(short)
        altered["added"] = [*words[:place], *words[place + 1 :]]
        place = rng.choice(short)
        altered["swapped"] = [*words[:place], other, *words[place + 1 :]]
    return {name: " ".join(each) for name, each in altered.items()}


def measure(manifest, split):
    """For each language and case, how many takes got a major finding of words, and of how many."""
    flagged, totals, cache = Counter(), Counter(), EvidenceCache()
    rows = map(json.loads, manifest.read_text(encoding="utf-8").splitlines())
    for index, row in enumerate(row for row in rows if row["split"] == split):
        script, language = row["target_text"], row["target_language"]
        altered = {} if index % ALTERED_EVERY else altered_scripts(script, language, row["id"])
        evidence = ClipEvidence(load_clip(manifest.parent / row["a"]), cache)
        if not evidence.has_speech:
            continue
        for case, text in {"clean": script, **altered}.items():
            faults = find_word_faults(Utterance(evidence, language, text), 0.0)
            for key in (f"{language} {case}", f"all {case}"):
                totals[key] += 1
                flagged[key] += any(fault.severity != "minor" for fault in faults)
    return {key: f"{flagged[key]} of {totals[key]}" for key in sorted(totals)}


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    print(json.dumps(measure(Path(sys.argv[1]), (*sys.argv, "test")[2]), indent=1))
