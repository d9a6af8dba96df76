"""Takes one finalizer off a RayCluster, with the rights of the pod's ServiceAccount."""

from __future__ import annotations

import json
import os
import ssl
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from metaray.agents.dashboard import end_on_sigterm, write_termination_message

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TRIES = 5
PARTIAL_CHAIN = 0x80000
"""`ssl.VERIFY_X509_PARTIAL_CHAIN`, which has no name before Python 3.10."""


def call(url: str, account: Path, patch: Any = None) -> Any:
    headers = {
        "Authorization": "Bearer " + (account / "token").read_text(),
        "Content-Type": "application/json-patch+json",
    }
    body = json.dumps(patch).encode() if patch else None
    request = urllib.request.Request(url, body, headers, method="PATCH" if patch else "GET")
    context = ssl.create_default_context(cafile=str(account / "ca.crt")) if url.startswith("https:") else None
    if context:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' authorities predate its rules
        context.verify_flags |= PARTIAL_CHAIN  # and some are not roots
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    with direct.open(request, timeout=30) as response:
        return json.load(response)


def remove(url: str, finalizer: str, account: Path = ACCOUNT) -> None:
    """The patch fails, instead of removing another's finalizer, if the list has changed since it was read."""
    for tries_left in reversed(range(TRIES)):
        try:
            finalizers = call(url, account)["metadata"].get("finalizers", [])
            if finalizer in finalizers:
                path = f"/metadata/finalizers/{finalizers.index(finalizer)}"
                call(url, account, [{"op": "test", "path": path, "value": finalizer}, {"op": "remove", "path": path}])
            return
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return
            if error.code not in (409, 422) or not tries_left:
                raise


if __name__ == "__main__":
    end_on_sigterm()
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    try:
        remove(server + sys.argv[1], sys.argv[2])
    except OSError as error:
        write_termination_message(message=f"The API server did not take the change: {error}")
        raise
