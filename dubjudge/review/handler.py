"""One connection: check each request, route it, and send the reply under the page's policy."""

import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from pydantic import ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.visible import describe_error
from dubjudge.review.access import Access
from dubjudge.review.assets import PAGES
from dubjudge.review.replies import Fields, Reply, Routes, error_reply
from dubjudge.review.wavesurfer import STYLE_HASH
from dubjudge.store.revisions import StaleError

_MAX_BODY_BYTES = 100_000
_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' '{STYLE_HASH}'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = (
    ("Content-Security-Policy", _POLICY),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
    ("Cache-Control", "no-store"),  # unreleased audio must not linger in a browser's cache
)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def __init__(self, *arguments: Any, access: Access, routes: Routes) -> None:
        self._access = access
        self._routes = routes
        super().__init__(*arguments)

    def do_GET(self) -> None:
        try:
            reply = self._reply()
        except StaleError as error:
            reply = error_reply(HTTPStatus.CONFLICT, str(error))
        except InputError as error:
            reply = error_reply(HTTPStatus.BAD_REQUEST, str(error))
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            reply = error_reply(HTTPStatus.BAD_REQUEST, printable(cause))
        except Exception as error:  # a full disk, say: the page shows it, and tries again
            reply = error_reply(HTTPStatus.INTERNAL_SERVER_ERROR, describe_error(error))
        self._send(reply)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses hold the token and the script's line ids, so none is logged."""

    def _reply(self) -> Reply:
        path, _, query_text = self.path.partition("?")
        query, is_write = dict(parse_qsl(query_text)), self.command == "POST"
        access, is_page = self._access, path in PAGES
        if cause := access.refusal(self.headers, is_write=is_write, is_page=is_page):
            return error_reply(HTTPStatus.FORBIDDEN, cause)
        if is_page and access.token and access.is_token(query.get("token", "")):
            # Move the token out of the address bar.
            onward = (("Set-Cookie", access.cookie), ("Location", path))
            return Reply(b"", "text/plain", HTTPStatus.SEE_OTHER, onward)
        if not access.has_cookie(self.headers):
            cause = "Open the address that `dubjudge review` printed, with its token."
            return error_reply(HTTPStatus.UNAUTHORIZED, cause)
        if (route := self._routes.get((self.command, path))) is None:
            return error_reply(HTTPStatus.NOT_FOUND, "There is nothing at this address.")
        return route(self._body() if is_write else query)

    def _body(self) -> Fields:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= _MAX_BODY_BYTES:
                raise InputError(f"A request may hold up to {_MAX_BODY_BYTES} bytes.")
            fields = json.loads(self.rfile.read(length))
            # Half of an emoji is valid JSON, and once saved would stop every export as UTF-8.
            return json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError) as error:
            raise InputError("The request is not JSON.") from error

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.media_type)
        self.send_header("Content-Length", str(len(reply.body)))
        for name, value in (*_HEADERS, *reply.headers):
            self.send_header(name, value)
        if reply.status != HTTPStatus.OK:  # an unread body would pass for the next request
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(reply.body)
