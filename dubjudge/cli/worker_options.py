"""The options that spread a command's work over processes or a cluster."""

from typing import Annotated

from dubjudge.cli.options import text_option

Workers = Annotated[
    int | None,
    text_option("--workers", "N", "How many processes share the work."),
]
RayAddress = Annotated[
    str | None, text_option("--ray", "ADDRESS", "Work on a Ray cluster: auto or HOST:PORT.")
]
