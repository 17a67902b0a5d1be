"""Which requests the server answers."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from email.message import Message
from urllib.parse import urlsplit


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

    def is_token(self, offered: str) -> bool:
        return self.token is None or secrets.compare_digest(offered.encode(), self.token.encode())

    def has_cookie(self, headers: Message) -> bool:
        pairs = (part.strip().partition("=") for part in headers.get("Cookie", "").split(";"))
        return self.is_token(next((v for name, _, v in pairs if name == self._cookie_name), ""))

    @property
    def cookie(self) -> str:
        return f"{self._cookie_name}={self.token}; Path=/; HttpOnly; SameSite=Lax"

    @property
    def _cookie_name(self) -> str:
        return f"dubjudge_{self.port}"  # a host's ports share their cookies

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
