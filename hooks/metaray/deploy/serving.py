"""The end of a wait for a service."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Serving:
    name: str
    namespace: str
    version: int
    url: str | None
    """Inside the cluster. There is none where a Gateway takes the requests, or the Service may not be read."""
