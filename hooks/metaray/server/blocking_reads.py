"""Lets a decision, which is a plain function, wait for reads that are made on the event loop."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from greenlet import getcurrent, greenlet

from metaray.decision.facts import Query, Read
from metaray.protocol.response import Answer

Decision = Callable[[Read], Answer]
AsyncRead = Callable[[Query], Coroutine[Any, Any, Any]]


async def on_the_loop(decide: Decision, read: AsyncRead) -> Answer:
    """The decision pauses at each question. A read that fails ends it."""
    step = greenlet(decide)
    result = step.switch(getcurrent().switch)
    try:
        while not step.dead:
            result = step.switch(await read(result))
    finally:
        if not step.dead:  # the garbage collector does not free one that is paused
            step.throw()
    assert isinstance(result, Answer)
    return result


async def in_a_thread(decide: Decision, read: AsyncRead) -> Answer:
    """For a decision that takes so long that other requests must get their turns meanwhile."""
    loop = asyncio.get_running_loop()
    return await asyncio.to_thread(decide, lambda query: asyncio.run_coroutine_threadsafe(read(query), loop).result())
