"""Who may connect: the addresses that are this server's own, and its tokens."""

import os
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from hpvscope.errors import InputError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
TOKEN_VARIABLE = "HPVSCOPE_TOKEN"
MIN_TOKEN_LENGTH = 20


@dataclass
class Access:
    token: str
    public_origin: str | None = None
    _single_use: set[str] = field(default_factory=set)

    @classmethod
    def create(cls, public_url: str | None) -> "Access":
        token = os.environ.pop(TOKEN_VARIABLE, None) or secrets.token_hex(24)
        if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.replace("-", "").replace("_", "").isalnum()):
            raise InputError(
                f"{TOKEN_VARIABLE} must have at least {MIN_TOKEN_LENGTH} letters, digits, '-' or '_'. "
                "Set a longer one, or unset it to get a random token."
            )
        return cls(token, _https_origin(public_url) if public_url else None)

    @property
    def host_names(self) -> list[str]:
        public = host_name(self.public_origin.removeprefix("https://")) if self.public_origin else None
        return [*LOOPBACK_NAMES, *([public] if public else [])]

    def owns_host(self, host: str) -> bool:
        # Any port will do, as an SSH tunnel changes it. It is the name that a hostile site cannot choose.
        return host_name(host) in self.host_names

    def owns_origin(self, origin: str, host: str) -> bool:
        return origin == self.public_origin or (origin == f"http://{host}" and host_name(host) in LOOPBACK_NAMES)

    def single_use_token(self) -> str:
        """For starting a browser, whose command line other users of this computer can read."""
        token = secrets.token_hex(24)
        self._single_use.add(token)
        return token

    def redeem(self, token: str) -> bool:
        if token in self._single_use:
            self._single_use.remove(token)
            return True
        return secrets.compare_digest(token.encode(), self.token.encode())


def host_name(host: str) -> str | None:
    """The name in a Host header, or None if the header is more than a name and a port."""
    try:
        parts = urlsplit(f"//{host}")
        return parts.hostname if parts.netloc == host and "@" not in host and parts.port != 0 else None
    except ValueError:
        return None


def _https_origin(url: str) -> str:
    origin = url.lower().rstrip("/").removesuffix(":443")
    if not origin.startswith("https://") or not host_name(origin.removeprefix("https://")):
        raise InputError(
            f"--public-url {url} must be https:// and a host name with no path, such as https://hpv.example.org. "
            "Without https, the token and patient data would cross the network unencrypted."
        )
    return origin
