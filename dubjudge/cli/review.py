"""`dubjudge review`."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.cli.exits import Exit
from dubjudge.cli.export_formats import FORMATS, Request
from dubjudge.cli.output import warn
from dubjudge.core.visible import visible
from dubjudge.formats.timecode import Clock
from dubjudge.store.run import Run

# The exports that need no option, and so can be a link on the page.
_DOWNLOADS = {
    "xlsx": ("QC report, as a workbook", "qc-report.xlsx"),
    "html": ("Report for a studio, with audio", "report.html"),
    "pickups": ("Pickup list", "pickups.txt"),
    "csv": ("Every finding, as CSV", "findings.csv"),
    "jsonl": ("Everything, as JSON Lines", "audit.jsonl"),
}


def review(
    path: Annotated[
        Path, Argument(metavar="RUN", help="The folder that `audit` wrote, or `batch`'s results.")
    ],
    *,
    manifest: Annotated[
        Path | None,
        Option("--manifest", metavar="FILE", help="For `batch`'s results: what it judged."),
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
    from dubjudge.review.batch_run import open_reviewable
    from dubjudge.review.review_routes import Download
    from dubjudge.review.server import open_server

    downloads = {
        name: Download(title, file_name, partial(_export, name))
        for name, (title, file_name) in _DOWNLOADS.items()
    }
    with (
        open_reviewable(path, manifest, warn) as run,
        open_server(run, host, port, downloads) as server,
        suppress(KeyboardInterrupt),  # the usual way to finish
    ):
        print(visible(f"Reviewing {path} at {server.url(for_others=True)}"), flush=True)
        if server.access.token:
            warn("Anyone with that address can listen and decide. The traffic is not encrypted.")
        warn("Each decision is saved as it is made. Press Ctrl-C to stop.")
        if not no_browser and _has_screen():
            # Some browsers' commands return only when the window closes.
            threading.Thread(target=webbrowser.open, args=(server.url(),), daemon=True).start()
        server.serve_forever()
    return Exit.DONE


def _export(name: str, run: Run) -> bytes:
    clock = Clock.from_json(run.setting("clock") or {})
    return FORMATS[name].write(Request(run, run.audits(), clock, with_minor=False, out=None))


def _has_screen() -> bool:
    """Without one, `webbrowser` would take the terminal over with a text browser."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform in ("win32", "darwin") or any(os.environ.get(name) for name in names)
