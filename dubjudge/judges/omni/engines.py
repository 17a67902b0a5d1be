"""Which engine to use. Nothing here imports a model library or calls a server."""

import os
from importlib.util import find_spec

from dubjudge.core.errors import InputError, ModelError
from dubjudge.models.omni.engine import DEFAULT_MODEL, Engine

ENGINES = ("vllm", "server", "transformers")
URL_VARIABLE = "DUBJUDGE_URL"
# What each local engine imports from the extra of its own name.
_EXTRAS = {"vllm": ("vllm",), "transformers": ("outlines", "qwen_omni_utils")}


def uses_server(name: str | None, url: str | None) -> bool:
    return name == "server" if name else bool(url or os.environ.get(URL_VARIABLE))


def choose_engine(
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
