"""The bearer token that Metacontroller sends."""

import secrets
from contextlib import suppress
from pathlib import Path


class CallerToken:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._token = path.read_bytes().strip()
        if not self._token:
            raise ValueError("the file is empty")

    def authenticate(self, authorization: str) -> bool:
        """Before it refuses a token it reads the file again, since the Secret may have been replaced."""
        scheme, _, offered = authorization.encode("latin-1").partition(b" ")
        if scheme.lower() != b"bearer":
            return False
        if not self._matches(offered):
            self._reload()
        return self._matches(offered)

    def _matches(self, offered: bytes) -> bool:
        return secrets.compare_digest(offered.strip(), self._token)

    def _reload(self) -> None:
        with suppress(OSError):
            self._token = self._path.read_bytes().strip() or self._token
