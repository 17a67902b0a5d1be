"""What a route takes and returns."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from dubjudge.store.database import to_json

Fields = Mapping[str, Any]  # a GET's query, or a POST's JSON


class Reply(NamedTuple):
    body: bytes
    media_type: str
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


Routes = dict[tuple[str, str], Callable[[Fields], Reply]]  # by method and path


def json_reply(value: object) -> Reply:
    return Reply(to_json(value).encode(), "application/json")


def error_reply(status: HTTPStatus, message: str) -> Reply:
    """As plain text, since a person may meet it in the address bar."""
    return Reply(message.encode(errors="replace"), "text/plain; charset=utf-8", status)


def flac_reply(flac: bytes) -> Reply:
    return Reply(flac, "audio/flac")
