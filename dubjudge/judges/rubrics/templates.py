"""A rubric's own templates. They come from users' files, so they run in a sandbox."""

import json
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NoReturn

from dubjudge.core.languages import language_name
from dubjudge.formats.rating_rows import Inputs
from dubjudge.judges.omni.prompt import AUDIO_SLOT, as_data

if TYPE_CHECKING:
    from jinja2 import Environment, Template

MAX_PROMPT_CHARACTERS = 200_000
# Others can allocate without limit, as `center` and `format` do.
_FILTERS = ("default", "lower", "upper", "trim", "length")


def fill(
    template: str, inputs: Inputs, texts: Mapping[str, str], language: str | None, *, clips: int
) -> str:
    """With `AUDIO_SLOT` for each `{{ audio }}`. Raises `ValueError` if the template is at fault.

    A template gets each text already quoted, so it cannot forget to quote one. One that the row
    lacks is empty.
    """
    values = {name: as_data(texts[name]) if name in texts else "" for name in inputs.names}
    values |= {"audio": AUDIO_SLOT, "language": language_name(language) if language else ""}
    try:
        filled = ""
        for piece in _compiled(template).generate(values):
            if len(filled := filled + piece) > MAX_PROMPT_CHARACTERS:
                raise ValueError(f"it comes to over {MAX_PROMPT_CHARACTERS} characters")
    except Exception as error:  # an expression in a template can raise anything
        line = f"line {error.lineno}: " if hasattr(error, "lineno") else ""
        raise ValueError(f"{line}{str(error).rstrip('.')}") from None
    if filled.count(AUDIO_SLOT) != clips:
        raise ValueError(f"it must hold {{{{ audio }}}} {'once' if clips == 1 else 'twice'}")
    return filled.strip()


def check_template(template: str, key: str, inputs: Inputs, *, clips: int) -> None:
    """Fill it for the fullest row and for the barest ones."""
    barest = [(*inputs.required, *group) for group in inputs.one_of or ((),)]
    try:
        fill(template, inputs, dict.fromkeys(inputs.names, "text"), "en", clips=clips)
        for names in barest:
            fill(template, inputs, dict.fromkeys(names, "text"), None, clips=clips)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


@lru_cache(maxsize=32)
def _compiled(template: str) -> "Template":
    from jinja2 import TemplateSyntaxError, nodes

    tree = _sandbox().parse(template)
    # A prompt chooses and places texts. Without these it also cannot run or grow for ever.
    barred = (nodes.For, nodes.Macro, nodes.Call, nodes.Assign, nodes.AssignBlock, nodes.With)
    for node in tree.find_all((*barred, nodes.Block, nodes.Mul, nodes.Pow, nodes.Mod)):
        raise TemplateSyntaxError("a prompt may use only its inputs, filters and if", node.lineno)
    return _sandbox().from_string(tree)


@cache
def _sandbox() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.exceptions import SecurityError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Sandbox(ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> NoReturn:
            raise SecurityError(f"a text has no attribute '{attribute}'")

    sandbox = Sandbox(undefined=StrictUndefined, trim_blocks=True)
    sandbox.globals.clear()
    sandbox.filters = {name: sandbox.filters[name] for name in _FILTERS} | {"plain": _plain}
    return sandbox


def _plain(quoted: str) -> str:
    """Unquoted, for a checkpoint that was tuned so. It stays one line, and engines defuse `<|`."""
    return " ".join(json.loads(quoted or '""').replace(AUDIO_SLOT, " ").split())
