"""The `review` command."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.review import review_server
from dubjudge.cli.output import Exit, warn
from dubjudge.core.errors import visible


def review(
    path: Annotated[
        Path,
        Argument(
            metavar="RUN",
            help="The folder that `audit` wrote, or `batch`'s results. Any other folder gets a "
            "home page, which lists its runs and starts audits.",
        ),
    ],
    *,
    manifest: Annotated[
        Path | None,
        Option("--manifest", metavar="FILE", help="For `batch`'s results: what it judged."),
    ] = None,
    video: Annotated[
        Path | None,
        Option("--video", metavar="FILE", help="The picture, if the run has none or it has moved."),
    ] = None,
    port: Annotated[
        int | None,
        Option(
            "--port", metavar="N", min=0, max=65535, help="Default: 8740, or any if it is taken."
        ),
    ] = None,
    host: Annotated[
        str,
        Option("--host", metavar="H", help="Where to listen. Off loopback, a token is needed."),
    ] = "127.0.0.1",
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the page's address without opening it.")
    ] = False,
) -> Exit:
    """Listen to a run's findings in a browser, and decide on them."""
    with (
        review_server(path, manifest, video, host, port, warn) as (server, is_home, has_blind_page),
        suppress(KeyboardInterrupt),  # the usual way to finish
    ):
        subject = f"the runs in {path}" if is_home else path
        print(visible(f"Reviewing {subject} at {server.url(for_others=True)}"), flush=True)
        if has_blind_page:
            print(
                visible(f"Listeners vote blind at {server.url('blind', for_others=True)}"),
                flush=True,
            )
        if server.access.token:
            can = "audit the folder's files, listen and decide" if is_home else "listen and decide"
            which = "the first" if has_blind_page else "that"
            warn(f"Anyone with {which} address can {can}. The traffic is not encrypted.")
        warn("Each decision is saved as it is made. Press Ctrl-C to stop.")
        if not no_browser and _has_screen():
            # Some browsers' commands return only when the window closes.
            threading.Thread(target=webbrowser.open, args=(server.url(),), daemon=True).start()
        server.serve_forever()
    return Exit.DONE


def _has_screen() -> bool:
    """Without one, `webbrowser` would take the terminal over with a text browser."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform in ("win32", "darwin") or any(os.environ.get(name) for name in names)
