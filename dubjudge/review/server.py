"""The review server: one run, on one address."""

import ipaddress
import os
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.review.access import Access
from dubjudge.review.assets import MEDIA_TYPES, page_files
from dubjudge.review.blind_routes import BlindRoutes
from dubjudge.review.handler import Handler
from dubjudge.review.replies import Fields, Reply, Routes
from dubjudge.review.review_routes import Download, ReviewRoutes
from dubjudge.store.revisions import RunFollower
from dubjudge.store.run import Run

# The same each time, so that an open page finds a restarted server and saves what it holds.
USUAL_PORT = 8740


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # on Windows it would share a port that is in use
    request_queue_size = 64

    def __init__(self, host: str, port: int, routes: Routes) -> None:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        self.address_family, *_, address = min(found, key=lambda each: each[0])  # IPv4 first
        super().__init__(address, Handler)  # type: ignore[arg-type]
        self._address, port = self.socket.getsockname()[:2]
        self.access = Access.for_server(host, self._address, port)
        self.RequestHandlerClass = partial(Handler, access=self.access, routes=routes)

    def url(self, *, for_others: bool = False) -> str:
        name = self.access.host
        if ipaddress.ip_address(self._address).is_unspecified:
            name = socket.gethostname() if for_others else "localhost"
        token = f"?token={self.access.token}" if self.access.token else ""
        return f"http://{f'[{name}]' if ':' in name else name}:{self.access.port}/{token}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no error
            super().handle_error(request, client_address)


@contextmanager
def open_server(
    run: Run, host: str, port: int | None, downloads: Mapping[str, Download]
) -> Iterator[Server]:
    """Listening, and ready for `serve_forever`. With no port: the usual one, or else any."""
    routes: Routes = {("GET", path): partial(_file, file) for path, file in page_files().items()}
    with closing(RunFollower(run.folder)) as follower:
        follower.snapshot()  # refuses a damaged run now, and spares the first page the wait
        routes |= ReviewRoutes(run, follower, downloads).table() | BlindRoutes(run).table()
        with _listen(host, port, routes) as server:
            yield server


def _listen(host: str, port: int | None, routes: Routes) -> Server:
    try:
        if port is None:
            with suppress(OSError):
                return Server(host, USUAL_PORT, routes)
        return Server(host, port or 0, routes)
    except (OSError, UnicodeError) as error:
        place = printable(host) + (f", port {port}" if port else "")
        cause = getattr(error, "strerror", None) or "not a host name"
        raise InputError(
            f"Cannot listen on {place} ({cause}); give another --host or --port."
        ) from error


def _file(file: Path, _: Fields) -> Reply:
    return Reply(file.read_bytes(), MEDIA_TYPES[file.suffix])
