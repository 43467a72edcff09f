"""The nodes that a URL lists, and which of them the client is using."""

import ipaddress
import re
from dataclasses import dataclass

import httpx

from .errors import ConfigurationError

MAX_ADDRESSES = 16
# A comma that no scheme follows may be part of a path.
_SEPARATOR = re.compile(r"[,\s]+(?=https?://)", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    url: str

    @property
    def origin(self) -> str:
        url = httpx.URL(self.url)
        return f"{url.scheme}://{url.netloc.decode()}"

    @property
    def is_loopback(self) -> bool:
        """A loopback server is reached directly, whatever the proxy variables say."""
        host = httpx.URL(self.url).host
        try:
            ip = ipaddress.ip_address(host)
        except ValueError:
            return host.rstrip(".") == "localhost"
        return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


class Addresses:
    def __init__(self, text: str) -> None:
        self.all = [Address(url) for url in _urls(text)]
        self._moves = 0

    def current(self) -> tuple[Address, int]:
        """The address to use, and the count of moves so far, to pass to `move_on`."""
        moves = self._moves
        return self.all[moves % len(self.all)], moves

    def move_on(self, moves: int) -> None:
        """Moves to the next address, unless another call has moved on since `current`."""
        # No lock, since another thread could hold it during a fork. A race costs only one attempt.
        if self._moves == moves:
            self._moves = moves + 1


def _urls(text: str) -> list[str]:
    parts = _SEPARATOR.split(re.sub(r"^[,\s]+|[,\s]+$", "", text))
    urls = list(dict.fromkeys(part.rstrip("/") for part in parts))
    # Errors never quote the text, because a key may have been pasted in its place.
    check = "check FENCEPOST_URL or the url argument."
    if not all(map(_is_server_url, urls)):
        each = ", and each address needs its own http:// or https://" if "," in text else ""
        raise ConfigurationError(
            f"The URL must look like https://host[:port], with no user or query{each}: {check}"
        )
    if len(urls) > MAX_ADDRESSES:
        raise ConfigurationError(f"The URL can list at most {MAX_ADDRESSES} addresses: {check}")
    return urls


def _is_server_url(text: str) -> bool:
    if not re.match(r"https?://[^/,\s]+(/|$)", text, re.IGNORECASE):
        return False
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    extras = url.userinfo or url.query or url.fragment
    return bool(url.host) and (url.port or 0) <= 65535 and not extras
