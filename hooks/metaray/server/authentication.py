"""The bearer token that Metacontroller sends."""

import secrets
from pathlib import Path


class CallerToken:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._token = path.read_bytes().strip()
        if not self._token:
            raise ValueError("the file is empty")

    def admits(self, authorization: str) -> bool:
        scheme, _, offered = authorization.encode("latin-1").partition(b" ")
        if scheme.lower() != b"bearer":
            return False
        if not secrets.compare_digest(offered.strip(), self._token):  # the Secret may have been replaced
            try:
                self._token = self._path.read_bytes().strip() or self._token
            except OSError:
                return False
        return secrets.compare_digest(offered.strip(), self._token)
