import asyncio

import pytest

from metaray.clients import timeouts
from metaray.clients.timeouts import PeerTimeouts


def test_a_peer_that_has_hung_is_not_waited_for_until_it_answers_again(monkeypatch):
    async def story():
        waits, wakes = PeerTimeouts(), asyncio.Event()
        monkeypatch.setattr(timeouts, "FULL_SECONDS", 0.01)
        with pytest.raises(TimeoutError):
            await waits.wait_for("stuck", wakes.wait)

        monkeypatch.setattr(timeouts, "FULL_SECONDS", 3600)
        monkeypatch.setattr(timeouts, "_SHORT_SECONDS", 0.001)
        with pytest.raises(TimeoutError):
            await waits.wait_for("stuck", wakes.wait)
        assert await waits.wait_for("other", lambda: asyncio.sleep(0.02, "slow")) == "slow"

        wakes.set()
        await asyncio.sleep(0)
        assert await waits.wait_for("stuck", lambda: asyncio.sleep(0.02, "slow")) == "slow"

    asyncio.run(story())
