"""Whether a model's folder is whole: quickly by its files' sizes, or surely by opening them."""

import gzip
import json
import shlex
from contextlib import suppress
from pathlib import Path

# Models that release 1 fetched have none.
_SIZES_FILE = "dubjudge-sizes.json"


def record_sizes(folder: Path) -> None:
    sizes = {path.name: path.stat().st_size for path in _files(folder)}
    (folder / _SIZES_FILE).write_text(json.dumps(sizes), "utf-8")


def wrong_size(folder: Path) -> str | None:
    """Says which file is gone, or is not as long as it was written."""
    sizes: dict[str, int] = {}
    with suppress(OSError, ValueError, TypeError):
        sizes = dict(json.loads((folder / _SIZES_FILE).read_bytes()))
    for name, wanted in sizes.items():
        try:
            size = (folder / name).stat().st_size
        except OSError:
            return f"{name} is missing"
        if size != wanted:
            return f"{name} has {size:,} bytes in place of {wanted:,}"
    return None


def unreadable(folder: Path) -> str | None:
    """Says which file its own library refuses."""
    if not (files := _files(folder)):
        return "its folder is empty"
    return next((f"{path.name} cannot be read" for path in files if not opens(path)), None)


def opens(path: Path) -> bool:
    """A file of no known format, such as a licence, is taken on trust."""
    try:
        _open(path)
    except (ImportError, MemoryError):  # these say nothing about the file
        return True
    except Exception:  # each library has its own way to say that a file is damaged
        return False
    return True


def _open(path: Path) -> None:
    match path.suffix:
        case ".onnx":
            import onnx

            if not onnx.load(path, load_external_data=False).opset_import:  # it is written last
                raise EOFError
        case ".safetensors":
            from safetensors import safe_open

            safe_open(path, framework="numpy")
        case ".model":
            from sentencepiece import SentencePieceProcessor

            SentencePieceProcessor().LoadFromSerializedProto(path.read_bytes())
        case ".dic":  # MeCab checks the size of each of a dictionary's files
            import fugashi

            fugashi.Tagger(
                shlex.join(["-r", str(path.with_name("mecabrc")), "-d", str(path.parent)])
            )
        case ".json":
            json.loads(path.read_bytes())
        case ".gz":
            if not gzip.decompress(path.read_bytes()):
                raise EOFError


def _files(folder: Path) -> list[Path]:
    """Without the hidden ones that downloaders and file browsers leave."""
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())
