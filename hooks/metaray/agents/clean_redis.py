"""Removes a cluster's keys from Redis, with the routine that Ray has for it."""

from __future__ import annotations

import os
import sys
from typing import Any, Mapping
from urllib.parse import unquote, urlsplit


def arguments(env: Mapping[str, str]) -> dict[str, Any]:
    address = env["RAY_REDIS_ADDRESS"].split(",")[0].strip()
    url = urlsplit(address if "://" in address else "redis://" + address)
    found = {
        "host": url.hostname,
        "port": url.port or 6379,
        "password": env.get("REDIS_PASSWORD", unquote(url.password or "")),
        "use_ssl": url.scheme == "rediss",
        "storage_namespace": env["RAY_external_storage_namespace"],
    }
    return {**found, "username": env["REDIS_USERNAME"]} if "REDIS_USERNAME" in env else found  # older Ray has none


if __name__ == "__main__":
    from ray._private.gcs_utils import cleanup_redis_storage  # type: ignore[import-not-found]

    sys.exit(0 if cleanup_redis_storage(**arguments(os.environ)) else 1)
