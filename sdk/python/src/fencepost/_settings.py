"""Where the server is, and how to talk to it."""

import math
import os
import re
from dataclasses import dataclass, field

from ._addresses import Addresses
from .errors import ConfigurationError

DEFAULT_URL = "http://127.0.0.1:8080"


@dataclass(frozen=True)
class Settings:
    addresses: Addresses
    api_key: str = field(repr=False)
    timeout_seconds: float

    @classmethod
    def resolve(cls, url: str | None, api_key: str | None, timeout_seconds: float) -> "Settings":
        if url is None:
            url = os.environ.get("FENCEPOST_URL") or DEFAULT_URL
        if api_key is None:
            api_key = os.environ.get("FENCEPOST_API_KEY", "")
        addresses, api_key = Addresses(str(url)), _stripped_key(api_key)

        # The error never quotes the key.
        if not re.fullmatch(r"[!-~]*", api_key):
            raise ConfigurationError(
                "The API key has characters that no key has:"
                " check FENCEPOST_API_KEY or the api_key argument."
            )
        if not (hasattr(timeout_seconds, "__float__") and 0 < timeout_seconds < math.inf):
            raise ConfigurationError("timeout_seconds must be a finite number above 0.")
        return cls(addresses, api_key, float(timeout_seconds))

    def authorization(self) -> dict[str, str]:
        if not self.api_key:
            raise ConfigurationError("No API key: set FENCEPOST_API_KEY or pass api_key.")
        return {"Authorization": f"Bearer {self.api_key}"}


def _stripped_key(api_key: object) -> str:
    if not isinstance(api_key, str):
        raise ConfigurationError(f"api_key must be text, not {type(api_key).__name__}.")
    return api_key.strip()
