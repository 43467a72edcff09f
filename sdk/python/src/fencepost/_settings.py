"""Where the server is, and how to talk to it."""

import math
import os
import re
from dataclasses import dataclass, field

import httpx

from .errors import ConfigurationError

DEFAULT_URL = "http://127.0.0.1:8080"

# No cap on connections, or calls waiting in a queue could keep a renewal from being sent.
# Idle ones are dropped well before the server closes them, at 10 s.
POOL_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=5)


@dataclass(frozen=True)
class Settings:
    url: str
    api_key: str = field(repr=False)
    timeout_seconds: float

    @classmethod
    def resolve(cls, url: str | None, api_key: str | None, timeout_seconds: float) -> "Settings":
        if url is None:
            url = os.environ.get("FENCEPOST_URL") or DEFAULT_URL
        if api_key is None:
            api_key = os.environ.get("FENCEPOST_API_KEY", "")
        url, api_key = url.strip().rstrip("/"), api_key.strip()

        # Neither value is echoed: one may have been pasted in place of the other.
        if not _is_server_url(url):
            raise ConfigurationError(
                "The URL must look like https://host[:port], with no user or query:"
                " check FENCEPOST_URL or the url argument."
            )
        if not re.fullmatch(r"[!-~]*", api_key):
            raise ConfigurationError(
                "The API key has characters that no key has:"
                " check FENCEPOST_API_KEY or the api_key argument."
            )
        if not 0 < timeout_seconds < math.inf:
            raise ConfigurationError("timeout_seconds must be a finite number above 0.")
        return cls(url, api_key, timeout_seconds)

    def authorization(self) -> dict[str, str]:
        if not self.api_key:
            raise ConfigurationError("No API key: set FENCEPOST_API_KEY or pass api_key.")
        return {"Authorization": f"Bearer {self.api_key}"}


def _is_server_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    extras = url.userinfo or url.query or url.fragment
    in_range = (url.port or 0) <= 65535
    return url.scheme in ("http", "https") and bool(url.host) and in_range and not extras
