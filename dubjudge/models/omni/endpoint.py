"""JSON over HTTP to one server: retries, causes in one line, and secrets kept out of them."""

import base64
import ipaddress
import json
import random
import re
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import requests

from dubjudge.core.errors import InputError, ModelError
from dubjudge.models.omni.engine import GenerationError, is_out_of_memory, one_line

MAX_WAIT_S = 60.0
_CONNECT_TIMEOUT_S = 10.0
# Each of these has already cost a whole timeout.
_MAX_TIMEOUTS = 2
# What a proxy says when the server behind it has gone.
_GATEWAY_STATUSES = (502, 503, 504)
# What a server says of a page that it lacks, or that this key may not read.
_ABSENT_STATUSES = (403, 404, 405, 501)
# llama.cpp says so with a 500, which would otherwise be waited out.
_UNSUPPORTED = re.compile(r"\b(not |un)supported\b", re.IGNORECASE)


class RefusalError(GenerationError):
    """The server will not take this request, though it might take one that asks for less."""


@dataclass(frozen=True)
class _Retryable:
    """A failure that another attempt might not meet."""

    cause: str
    is_server_gone: bool
    is_timeout: bool = False
    retry_after_s: float = 0.0


class Endpoint:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        *,
        connections: int,
        timeout_s: float,
        attempts: int,
        backoff_s: float,
    ) -> None:
        self.url, host, user, password = _parse(url)
        self.is_remote = not _is_loopback(host)
        self.timeout_s = timeout_s
        self._attempts = attempts
        self._backoff_s = backoff_s
        self._is_server_gone = False
        self._closed = threading.Event()

        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise InputError("The API key has a character that an HTTP header cannot carry.")
        login = base64.b64encode(f"{user}:{password}".encode()).decode() if user or password else ""
        self._authorization = f"Bearer {api_key}" if api_key else login and f"Basic {login}"
        # With no password, the user's name is the secret.
        self._secrets = _spellings(api_key, password or user, login)

        self._session = requests.Session()
        self._session.trust_env = self.is_remote
        self._session.auth = self._authorize  # this also stops requests from reading ~/.netrc
        self._session.mount(self.url, requests.adapters.HTTPAdapter(pool_maxsize=connections))

    def call(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        """GET, or POST the body. Raises `ModelError` if no other request could do better.

        A page that is not there to GET is empty.
        """
        attempts = timeouts = 0
        while not self._closed.is_set():
            outcome = self._attempt(path, body)
            if isinstance(outcome, bytes):
                return outcome
            attempts += 1
            timeouts += outcome.is_timeout
            # Once one request has waited in vain, the rest try once each until the server is back.
            is_hopeless = self._is_server_gone and outcome.is_server_gone
            if is_hopeless or attempts >= self._attempts or timeouts >= _MAX_TIMEOUTS:
                self._is_server_gone = outcome.is_server_gone
                tries = "once" if attempts == 1 else f"{attempts} times"
                raise GenerationError(f"The server at {self.url} {outcome.cause} (tried {tries}).")
            backoff_s = self._backoff_s * 2 ** (attempts - 1) * random.uniform(0.5, 1.0)
            self._wait(min(outcome.retry_after_s + backoff_s, MAX_WAIT_S))
        raise ModelError("The engine is closed.")

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def close(self) -> None:
        self._closed.set()
        self._session.close()

    def _wait(self, duration_s: float) -> None:
        self._closed.wait(duration_s)

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._authorization:
            request.headers["Authorization"] = self._authorization
        return request

    def _attempt(self, path: str, body: dict[str, Any] | None) -> bytes | _Retryable:
        try:
            response = self._session.request(
                "GET" if body is None else "POST",
                f"{self.url}/{path}",
                json=body,
                timeout=(min(_CONNECT_TIMEOUT_S, self.timeout_s), self.timeout_s),
                allow_redirects=False,
            )
        except (OSError, ValueError) as error:  # requests' own errors are OSErrors
            return self._broken_connection(error)
        status = response.status_code
        if status not in _GATEWAY_STATUSES:
            self._is_server_gone = False
        if status == 200:
            return response.content
        if body is None and status in _ABSENT_STATUSES:
            return b""
        return self._refusal(response)

    def _broken_connection(self, error: BaseException) -> _Retryable:
        is_unreachable = isinstance(error, requests.ConnectTimeout)
        while (inner := error.__cause__ or error.__context__) is not None:
            error = inner
        if isinstance(error, TimeoutError) and not is_unreachable:
            return _Retryable(f"gave no answer in {self.timeout_s:g} s", True, is_timeout=True)
        cause = one_line(self.redact(getattr(error, "strerror", None) or str(error)))
        return _Retryable(
            f"is unreachable or dropped the connection: {cause}", True, is_unreachable
        )

    def _refusal(self, response: requests.Response) -> _Retryable:
        status = response.status_code
        words = self.redact(error_words(response.content) or response.reason or "no cause given")
        said = f"(HTTP {status}): {one_line(words)}"
        server = f"The server at {self.url}"
        if status < 400:
            raise ModelError(f"{server} sent HTTP {status}; redirects are not followed.")
        if status in (401, 403):
            raise ModelError(f"{server} refused access {said}. Check DUBJUDGE_API_KEY.")
        if status == 404:
            raise ModelError(f"{server} has no such model or path {said}.")
        if status == 402 or b"insufficient_quota" in response.content:
            raise ModelError(f"{server} wants payment {said}.")
        is_passing = status in (408, 429) or (status >= 500 and not _UNSUPPORTED.search(words))
        what = "is too busy" if status == 429 else "failed" if is_passing else "refused the request"
        if is_out_of_memory(words):
            what = "ran out of memory"
        if not is_passing:
            raise RefusalError(f"{server} {what} {said}.")
        return _Retryable(
            f"{what} {said}",
            is_server_gone=status in _GATEWAY_STATUSES,
            retry_after_s=_retry_after_s(response.headers.get("Retry-After", "")),
        )


def error_words(content: bytes) -> str:
    """The message in an error's body, wherever this kind of server puts it."""
    text = content.decode(errors="replace")
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return text.strip()
    if isinstance(found, list) and found:  # as Gemini's are
        found = found[0]
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)


def _parse(url: str) -> tuple[str, str, str, str]:
    """The API's root with no login in it, then the host, the user and the password."""
    # The URL is not quoted back: one that does not parse may have its password anywhere.
    refusal = InputError(
        "The server's URL must look like http://HOST:PORT or https://HOST/v1, with no query."
    )
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        raise refusal from None
    if not (is_usable and parts.hostname) or parts.query or parts.fragment or "@" in parts.path:
        raise refusal
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    if not re.search(r"/v\d\w*(/|$)", path):
        path += "/v1"
    root = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    return root, parts.hostname, unquote(parts.username or ""), unquote(parts.password or "")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address


def _spellings(*secrets: str) -> list[str]:
    """Each secret as a server might echo it, longest first."""
    found = {s for x in secrets if x for s in (x, quote(x, safe=""), json.dumps(x)[1:-1])}
    return sorted(found, key=len, reverse=True)


def _retry_after_s(header: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return float(header)
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0.0
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return max(0.0, (moment - datetime.now(UTC)).total_seconds())
