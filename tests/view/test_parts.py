"""A part that is slow or fails."""

import asyncio

from metaray.clients.errors import Unreadable
from metaray.view.parts import PartReader


def test_a_slow_request_is_made_once_and_its_answer_serves_the_next_reading():
    async def story():
        parts, answers, asked = PartReader(0.01), asyncio.Queue(), []

        async def request():
            asked.append(1)
            return await answers.get()

        for _ in range(2):
            assert (await parts.read("log", request)).value is None
        assert len(asked) == 1
        answers.put_nowait("lines")
        await asyncio.sleep(0)
        late = await parts.read("log", request)
        parts.close()
        return late.value, late.error.reason

    assert asyncio.run(story()) == ("lines", "there was no answer within 0.01 seconds")


def test_a_value_outlasts_a_fault_but_not_the_right_to_read_it():
    async def story():
        parts = PartReader(5)

        async def read(code):
            async def request():
                if code:
                    raise Unreadable("no", code)
                return "lines"

            return (await parts.read("log", request)).value

        return [await read(code) for code in (None, 500, 401, 403, 500)]

    assert asyncio.run(story()) == ["lines", "lines", "lines", None, None]
