"""Which requests the server answers."""

import hmac
import ipaddress
import re
import secrets
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from urllib.parse import unquote, urlsplit

# A run's blind page and all that it asks for. Under the home page, they have a prefix.
_FOR_LISTENERS = re.compile(
    r"(?P<scope>/runs/(?P<run>[^/;]+))?/(blind|(api/blind|static|vendor)/[^/]+)"
)


@dataclass(frozen=True)
class Access:
    host: str  # as the user gave it
    port: int
    token: str | None  # None on loopback

    @classmethod
    def for_server(cls, host: str, address: str, port: int) -> "Access":
        is_private = ipaddress.ip_address(address).is_loopback
        return cls(host, port, None if is_private else secrets.token_urlsafe(24))

    def refusal(self, headers: Message, *, is_write: bool, is_page: bool) -> str | None:
        """Why the request may come from another site's page, if it may."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not self._is_our_name(host):
            return "This server does not answer to that host name."
        if (origin or is_write) and origin not in (f"http://{host}", f"https://{host}"):
            return "This server answers only its own page."
        # Another site may link to a page. It may not embed the audio, which sends no Origin.
        if not is_page and headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            return "This server answers only its own page."
        return None

    def listener_token(self, run: str = "") -> str | None:
        """Opens one run's blind page, and nothing else. `run` is its name under the home page."""
        if self.token is None:
            return None
        return hmac.new(self.token.encode(), ascii(run).encode(), "sha256").hexdigest()[:32]

    def cookie_for(self, path: str, token: str) -> str | None:
        """The cookie that takes the place of a token, if that token opens the path."""
        for name, wanted, scope in self._passes(path):
            if _is_same(token, wanted):
                return f"{name}={wanted}; Path={scope}/; HttpOnly; SameSite=Lax"
        return None

    def admits(self, path: str, headers: Message) -> bool:
        pairs = [part.strip().partition("=") for part in headers.get("Cookie", "").split(";")]
        return self.token is None or any(
            name == key and _is_same(value, wanted)
            for name, wanted, _ in self._passes(path)
            for key, _, value in pairs
        )

    def _passes(self, path: str) -> Iterator[tuple[str, str, str]]:
        """For each token that opens the path: its cookie's name, itself, and the cookie's scope."""
        name = f"dubjudge_{self.port}"  # a host's ports share their cookies
        if self.token:
            yield name, self.token, ""
        if blind := _FOR_LISTENERS.fullmatch(path):
            run = unquote(blind["run"] or "", errors="surrogateescape")
            if token := self.listener_token(run):
                yield f"{name}_listener", token, blind["scope"] or ""

    def _is_our_name(self, host_header: str) -> bool:
        """A stranger can point his own name at this machine. Any port will do, for tunnels."""
        try:
            name = urlsplit(f"//{host_header}").hostname
        except ValueError:
            return False
        if name is None or "@" in host_header:
            return False
        if name in ("localhost", self.host.lower()):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or self.token is not None
        except ValueError:
            machine = socket.gethostname().lower()
            return self.token is not None and name in (machine, f"{machine}.local")


def _is_same(offered: str, token: str) -> bool:
    return secrets.compare_digest(offered.encode(), token.encode())
