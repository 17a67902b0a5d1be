"""Random damage that leaves enough of a file for its reader to get far into it."""

import json
import re

AWKWARD_TEXT = (
    *("", " ", "-1", "0", "-0", "1e999", "1e-999", "9" * 30, "9" * 400, "9" * 5000, "nan", "inf"),
    *("1/0", "0 0", "1,5", "1.2.3", "²", "٣", "½", "99:99:99", "00:00:00:99", "00:01:00;00", "1f"),
    *("\0", "\r", "\n", "\n\n", "\t", "\x1b[2J", "\u2028", "\ufeff", "İ", "ß", "\\", "\\ud800"),
    *('"', "'", ",", ";", "|", "{", "}", "[", "]", "<", ">", "&", "-->", "../", "#N/A", "[" * 2000),
    *("null", "true", "[]", "{}", "[[]]", "[{}]", "{{", "{%", "%s", "a" * 300),
)
AWKWARD_VALUES = (
    *(None, True, -1, 0, 0.5, 1e308, 10**400, float("nan"), float("inf"), "\ud800"),
    *([], {}, [[]], [{}], [None], {"": None}, [1, "a"], {"a": []}),
    *AWKWARD_TEXT,
)
_TOKEN = re.compile(r"\d+|[^\W\d]+|.", re.DOTALL)
_EDGES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x01\0\0\0", b"\0\0\0\x01")


def damaged_text(text, rng):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.randint(1, 3)):
        words = [index for index, token in enumerate(tokens) if token.isalnum()]
        at = rng.choice(words) if words and rng.random() < 0.7 else rng.randrange(len(tokens))
        tokens[at] = rng.choice(
            [*rng.sample(AWKWARD_TEXT, 4), "", rng.choice(tokens), "".join(tokens[at : at + 9])]
        )
    return "".join(tokens[: rng.randrange(len(tokens))] if rng.random() < 0.05 else tokens)


def damaged_json_lines(text, rng):
    """Still JSON, with one value replaced or left out."""
    rows = list(map(json.loads, text.splitlines()))
    holder, key = rng.choice(list(_places(rows)))
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = rng.choice(AWKWARD_VALUES)
    return "".join(json.dumps(row) + "\n" for row in rows)


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


def damaged_bytes(data, rng):
    """Mostly near its ends, where a container keeps its headers."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        near = min(len(data) - 1, int(rng.expovariate(1 / 150)))
        at = rng.choice([near, near, len(data) - 1 - near, rng.randrange(len(data))])
        patch = rng.choice([rng.randbytes(1), rng.choice(_EDGES)])
        data[at : at + len(patch)] = patch
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.1 else data)
