"""The process in which an audit from the home page runs. It starts in the served folder."""

import json
import os
import signal
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from dubjudge.core.errors import describe_error

# -P keeps a delivery's own files from being imported.
COMMAND = (sys.executable, "-P", "-m", "dubjudge.api.home_worker")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Out of reach of any library that reads or prints.
    orders, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    order_json = orders.readline()
    threading.Thread(target=_end_with_the_server, args=(orders.fileno(),), daemon=True).start()
    try:
        _audit(order_json, reports)
    except Exception as error:
        _report(reports, {"error": describe_error(error)})
    else:
        _report(reports, {"error": None})


def _audit(order_json: bytes, reports: BinaryIO) -> None:
    from dubjudge.api.programme import audit
    from dubjudge.review.home.folder import Folder
    from dubjudge.review.home.order import Order

    folder = Folder(Path())

    def relative(value: object) -> object:
        """So that a report names a file as the page does, and shows nothing of this machine."""
        return value.relative_to(folder.root) if isinstance(value, Path) else value

    # Checked here too, since a link may have changed while the job waited.
    arguments = Order.model_validate_json(order_json).arguments(folder)
    arguments["dubs"] = list(map(relative, arguments["dubs"]))
    arguments = {key: relative(value) for key, value in arguments.items()}
    source, dubs = arguments.pop("source"), arguments.pop("dubs")
    audit(source, dubs, **arguments, progress=lambda step: _report(reports, asdict(step)))


def _report(reports: BinaryIO, fields: dict[str, object]) -> None:
    reports.write(f"{json.dumps(fields)}\n".encode())


def _end_with_the_server(descriptor: int) -> None:
    """However the server ends, its pipe closes. The next one must find the run unlocked."""
    while os.read(descriptor, 1):
        pass
    os._exit(1)


if __name__ == "__main__":
    main()
