"""The review server: it serves one run's pages and routes on one address."""

import ipaddress
import json
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from pydantic import ValidationError

from dubjudge.core.errors import DubjudgeError, InputError, describe_error
from dubjudge.core.files import printable
from dubjudge.exports.answers import MAX_SHEET_MB
from dubjudge.models.store import cache_folder
from dubjudge.review import wavesurfer
from dubjudge.review.access import Access
from dubjudge.review.blind import BlindRoutes
from dubjudge.review.responses import Fields, Response, Router, Routes, error_response
from dubjudge.review.routes import UPLOAD_PATH, ReviewRoutes
from dubjudge.store.revisions import RunFollower, StaleError
from dubjudge.store.run import Run

_STATIC = Path(__file__).parent / "static"
_PAGES = {"/": _STATIC / "review.html", "/blind": _STATIC / "blind.html"}
# Not `mimetypes`, which on Windows can give a script a type that browsers refuse.
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}

_MAX_BODY_BYTES = 100_000
_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' '{wavesurfer.STYLE_HASH}'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = (
    ("Content-Security-Policy", _POLICY),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
    ("Cache-Control", "no-store"),  # unreleased audio must not linger in a browser's cache
)

# The same each time, so that an open page finds a restarted server and saves what it holds.
USUAL_PORT = 8740


class _Handler(BaseHTTPRequestHandler):
    """One connection: checks each request, routes it, and sends the response."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def __init__(self, *arguments: Any, access: Access, routes: Router) -> None:
        self._access = access
        self._routes = routes
        super().__init__(*arguments)

    def do_GET(self) -> None:
        try:
            response = self._respond()
        except StaleError as error:
            response = error_response(HTTPStatus.CONFLICT, str(error))
        except InputError as error:
            response = error_response(HTTPStatus.BAD_REQUEST, str(error))
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            response = error_response(HTTPStatus.BAD_REQUEST, printable(cause))
        except Exception as error:  # a full disk, say: the page shows it, and tries again
            response = error_response(HTTPStatus.INTERNAL_SERVER_ERROR, describe_error(error))
        self._send(response)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses hold the token and the script's line ids, so none is logged."""

    def _respond(self) -> Response:
        path, _, query_text = self.path.partition("?")
        query, is_write = dict(parse_qsl(query_text)), self.command == "POST"
        # Under the home page, a run's pages have a prefix.
        access, is_page = self._access, path[path.rfind("/") :] in _PAGES
        if cause := access.refusal(self.headers, is_write=is_write, is_page=is_page):
            return error_response(HTTPStatus.FORBIDDEN, cause)
        if is_page and (cookie := access.cookie_for(path, query.get("token", ""))):
            # Move the token out of the address bar.
            onward = (("Set-Cookie", cookie), ("Location", path))
            return Response(b"", "text/plain", HTTPStatus.SEE_OTHER, onward)
        if not access.admits(path, self.headers):
            cause = "Open the address that `dubjudge review` printed, with its token."
            return error_response(HTTPStatus.UNAUTHORIZED, cause)
        if (route := self._routes.get((self.command, path))) is None:
            return error_response(HTTPStatus.NOT_FOUND, "There is nothing at this address.")
        if is_write and path.endswith(UPLOAD_PATH):
            return route({**query, "file": self._read(MAX_SHEET_MB * 2**20)})
        return route(self._body() if is_write else query)

    def _read(self, limit_bytes: int) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 12 or int(length) > limit_bytes:
            raise InputError(f"A request may hold up to {limit_bytes} bytes.")
        return self.rfile.read(int(length))

    def _body(self) -> Fields:
        try:
            fields = json.loads(self._read(_MAX_BODY_BYTES))
            # Half of an emoji is valid JSON, and once saved would stop every export as UTF-8.
            return json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError) as error:
            raise InputError("The request is not JSON.") from error

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("Content-Type", response.media_type)
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in (*_HEADERS, *response.headers):
            self.send_header(name, value)
        if response.status != HTTPStatus.OK:  # an unread body would pass for the next request
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(response.body)


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # on Windows it would share a port that is in use
    request_queue_size = 64

    def __init__(self, host: str, port: int, routes: Router) -> None:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        self.address_family, *_, address = min(found, key=lambda each: each[0])  # IPv4 first
        super().__init__(address, _Handler)  # type: ignore[arg-type]
        self._address, port = self.socket.getsockname()[:2]
        self.access = Access.for_server(host, self._address, port)
        self.RequestHandlerClass = partial(_Handler, access=self.access, routes=routes)

    def url(self, page: str = "", *, for_others: bool = False) -> str:
        name = self.access.host
        if ipaddress.ip_address(self._address).is_unspecified:
            name = socket.gethostname() if for_others else "localhost"
        token = self.access.listener_token() if page == "blind" else self.access.token
        query = f"?token={token}" if token else ""
        return f"http://{f'[{name}]' if ':' in name else name}:{self.access.port}/{page}{query}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no error
            super().handle_error(request, client_address)


def page_files() -> dict[str, Path]:
    """The page's files by address. No other is served, so no address leads out of their folders."""
    folders = {"static": _STATIC, "vendor": _library_folder()}
    return _PAGES | {
        f"/{prefix}/{file.name}": file
        for prefix, folder in folders.items()
        for file in folder.iterdir()
        if file.suffix in _MEDIA_TYPES and file not in _PAGES.values()
    }


@contextmanager
def open_server(
    run: Run, host: str, port: int | None, warn: Callable[[str], None], video: Path | None = None
) -> Iterator[Server]:
    """Listening, and ready for `serve_forever`. With no port: the usual one, or else any."""
    with run_routes(run, warn, video) as routes, listen(host, port, routes) as server:
        yield server


def page_routes() -> Routes:
    return {("GET", path): partial(_file, file) for path, file in page_files().items()}


@contextmanager
def run_routes(
    run: Run, warn: Callable[[str], None], video: Path | None = None, within: Path | None = None
) -> Iterator[Routes]:
    """One run's pages and requests."""
    routes = page_routes()
    with closing(RunFollower(run.folder)) as follower:
        follower.snapshot()  # refuses a damaged run now, and spares the first page the wait
        with closing(ReviewRoutes(run, follower, warn, video, within)) as review:
            yield routes | review.table() | BlindRoutes(run).table()


def _library_folder() -> Path:
    if wavesurfer.is_in(wavesurfer.SHIPPED):
        return wavesurfer.SHIPPED
    folder = cache_folder() / wavesurfer.FOLDER_NAME
    try:
        wavesurfer.fetch(folder)
    except OSError as error:
        raise DubjudgeError(
            f"The page needs wavesurfer.js {wavesurfer.VERSION}, which could not be fetched "
            f"({printable(error)}); go online or set NPM_CONFIG_REGISTRY to a mirror, "
            "and run this again."
        ) from error
    return folder


def listen(host: str, port: int | None, routes: Router) -> Server:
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


def _file(file: Path, _: Fields) -> Response:
    return Response(file.read_bytes(), _MEDIA_TYPES[file.suffix])
