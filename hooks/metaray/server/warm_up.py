"""Readies the interpreter for requests."""

import gc
import json
import sys
from contextlib import suppress

from metaray.protocol.response import NotNow
from metaray.routes import ROUTES
from metaray.server import documentation
from metaray.server.hooks import new_sync
from metaray.settings import Settings


def warm_up(settings: Settings) -> None:
    """Models and schemas are built at their first use, which no user's request should wait for."""
    for route in ROUTES.values():
        request = route.parse(json.dumps(documentation.example(route)).encode())
        with suppress(NotNow):
            route.decide(new_sync(request, settings))
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)  # a large request makes many objects and few cycles
    sys.setswitchinterval(0.0005)  # a small request needs many turns while a large one is in a thread
