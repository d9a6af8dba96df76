"""The hooks' certificate. Each new connection gets the one that is in the files at that moment."""

import ssl
from pathlib import Path

from metaray.clients.renewed import Renewed


def renewing_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    def load() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return context

    def use_current(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = current.get()

    current, first = Renewed([certificate, key], load), load()
    first.sni_callback = use_current
    return first
