"""Serve a run for review, or a folder of runs with its home page."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dubjudge.api.batch_runs import open_reviewable
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.encodings import current_reading

if TYPE_CHECKING:
    from dubjudge.review.server import Server


class Served(NamedTuple):
    server: "Server"  # listening, and ready for `serve_forever`
    is_home: bool = False
    has_blind_page: bool = False


@contextmanager
def review_server(
    path: Path,
    manifest: Path | None,
    video: Path | None,
    host: str,
    port: int | None,
    warn: Callable[[str], None],
) -> Iterator[Served]:
    from dubjudge.review.home.folder import is_run
    from dubjudge.review.server import open_server

    if os.path.isdir(path) and not is_run(path):  # noqa: PTH112 - it answers for any name at all
        from dubjudge.api.home_worker import COMMAND
        from dubjudge.review.home.routes import open_home

        if manifest or video or current_reading().encoding:
            flag = "--manifest" if manifest else "--video" if video else "--encoding"
            raise InputError(f"{printable(path)} is not a run, and {flag} is for a single one.")
        with open_home(path, COMMAND, host, port, warn) as server:
            yield Served(server, is_home=True)
        return
    with (
        open_reviewable(path, manifest, warn) as run,
        open_server(run, host, port, warn, video) as server,
    ):
        yield Served(server, has_blind_page=len(run.dub_names()) > 1)
