"""How common each word is in a language, from the lists of the wordfreq package."""

import gzip
from functools import cache
from pathlib import Path

from dubjudge.core.languages import without_accents
from dubjudge.models.checkpoints import PinnedPackage
from dubjudge.models.store import FetchedModel

PACKAGE = PinnedPackage(
    "wordfreq", "3.1.1", "4b1c6ecffc6198be3396d5cf871c4423ca71c907c231348d352dd54d62b97473"
)
# The lists end at one word in a million.
RAREST_ZIPF = 3.0
_LIST_OF = {"bs": "sh", "hr": "sh", "sr": "sh", "no": "nb", "tl": "fil"}


def _keep_lists(scratch: Path, folder: Path) -> None:
    PACKAGE.extract("data/small_*.msgpack.gz", scratch).rename(folder)


MODEL = FetchedModel(
    "word frequencies", "wordfreq", "CC-BY-SA-4.0", 57, "wordfreq-3.1.1", _keep_lists
)


@cache
def zipf_frequencies(language: str) -> dict[str, float]:
    """For each case-folded word, log10 of its count in a billion. Empty if there is no list."""

    def read(folder: Path) -> dict[str, float]:
        import msgpack

        path = folder / f"small_{_LIST_OF.get(language, language)}.msgpack.gz"
        # After a header, each bin is a hundredth of a power of ten rarer than the one before.
        bins = msgpack.unpackb(gzip.decompress(path.read_bytes()))[1:] if path.exists() else []
        # Scripts are often typed without accents. The commonest spelling is written last.
        return {
            spelling: 9 - rank / 100
            for rank, words in reversed(list(enumerate(bins)))
            for word in words
            for spelling in (word, without_accents(word))
        }

    return MODEL.load(read)
