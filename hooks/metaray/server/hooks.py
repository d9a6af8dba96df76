"""One call of a hook: read, decide, answer."""

import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

from fastapi import Response

from metaray.api.base import Problem
from metaray.clients.errors import Unreadable
from metaray.clients.live import Live
from metaray.kube.json import Json
from metaray.kube.schema import dotted
from metaray.protocol.request import CompositeRequest
from metaray.protocol.response import Answer, NotNow
from metaray.reconcile.facts import Facts, Query, Read
from metaray.reconcile.request_facts import RequestFacts
from metaray.reconcile.sync import Sync
from metaray.routes import Route
from metaray.server import logs
from metaray.server.metrics import Metrics
from metaray.server.pace import Pace
from metaray.settings import Settings

READ_SECONDS = 12
"""All reads of a request share this, which is below the timeout that Metacontroller is given."""
_OUTAGE_RETRY_SECONDS = 5
"""After an error, Metacontroller would double the object's wait each time, up to 17 minutes."""
_PROBLEMS_SHOWN = 20
_THREADS = ThreadPoolExecutor(128)
"""A decision's thread waits while a fact is read, so there are far more threads than cores."""


def json_response(body: Json, code: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(body, separators=(",", ":")), code, headers, "application/json")


def _not_now(detail: str, seconds: int) -> Response:
    return json_response({"detail": detail}, 429, {"Retry-After": str(seconds)})


def bad_request(problems: list[Problem]) -> Response:
    errors = [{"field": dotted(p.path) or "body", "message": p.complaint} for p in problems[:_PROBLEMS_SHOWN]]
    return json_response({"detail": "; ".join(f"{e['field']}: {e['message']}" for e in errors), "errors": errors}, 422)


def new_sync(request: CompositeRequest, settings: Settings, read: Read | None = None) -> Sync:
    now = datetime.now(UTC)
    facts = Facts(read) if read else RequestFacts(request)
    parts = request.parent, request.children, request.controller
    return Sync(*parts, settings, now, secrets.token_bytes, facts, related=request.related)


@dataclass(frozen=True)
class Hooks:
    settings: Settings
    live: Live | None
    metrics: Metrics
    pace: Pace = field(default_factory=Pace)
    background_turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def call(self, route: Route, request: CompositeRequest) -> Response:
        parent = request.parent.metadata
        try:
            answer = await self._decide(route, request)
        except NotNow as refusal:
            return _not_now(str(refusal), refusal.retry_after)
        except (Unreadable, TimeoutError) as error:
            why = str(error) or f"no answer within {READ_SECONDS} s"
            detail = f"Kubernetes cannot be read: {why}"
            logs.problem(route, parent, detail)
            self.metrics.count_unreadable(route.path)
            return _not_now(detail, _OUTAGE_RETRY_SECONDS)
        except Exception:
            logs.problem(route, parent, "unexpected error", with_traceback=True)
            return json_response({"detail": "unexpected error; nothing was changed"}, 500)
        logs.decision(route, parent, answer.changes)
        return json_response(answer.body)

    async def _decide(self, route: Route, request: CompositeRequest) -> Answer:
        """A decision is a plain function. It runs in a thread, and waits there for reads that the event loop makes."""
        loop = asyncio.get_running_loop()
        live, deadline = self.live, loop.time() + READ_SECONDS

        async def read(query: Query) -> object:
            assert live
            async with asyncio.timeout_at(deadline):
                return await live.answer(query)

        def wait_for(query: Query) -> object:
            return asyncio.run_coroutine_threadsafe(read(query), loop).result()

        sync = new_sync(request, self.settings, wait_for if live else None)
        if route.is_background:
            async with self.background_turn:
                return await loop.run_in_executor(_THREADS, route.decide, sync)
        sync.load = self.pace.count_call(loop.time())
        return await loop.run_in_executor(_THREADS, route.decide, sync)
