"""Serve a run for review."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dubjudge.api.batch_runs import open_reviewable

if TYPE_CHECKING:
    from dubjudge.review.server import Server


@contextmanager
def review_server(
    path: Path, manifest: Path | None, host: str, port: int | None, warn: Callable[[str], None]
) -> Iterator["Server"]:
    """A server for the run's review page, listening and ready for `serve_forever`."""
    from dubjudge.review.server import open_server

    with open_reviewable(path, manifest, warn) as run, open_server(run, host, port, warn) as server:
        yield server
