"""What a route takes and returns."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple, Protocol

from dubjudge.store.database import to_json

Fields = Mapping[str, Any]  # a GET's query, or a POST's JSON


class Response(NamedTuple):
    body: bytes
    media_type: str
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


Route = Callable[[Fields], Response]
Routes = dict[tuple[str, str], Route]  # by method and path


class Router(Protocol):
    """`Routes`, or something that finds a route only when it is asked for."""

    def get(self, key: tuple[str, str], /) -> Route | None: ...


def json_response(value: object) -> Response:
    return Response(to_json(value).encode(), "application/json")


def error_response(status: HTTPStatus, message: str) -> Response:
    """As plain text, since a person may meet it in the address bar."""
    return Response(message.encode(errors="replace"), "text/plain; charset=utf-8", status)


def flac_response(flac: bytes) -> Response:
    return Response(flac, "audio/flac")
