"""A GET whose answer cannot exhaust our memory."""

import httpx


class TooLarge(Exception):
    pass


async def get(client: httpx.AsyncClient, url: str, headers: dict[str, str], limit: int) -> tuple[int, bytes]:
    """The status and the body. It is never decompressed, so the limit is on what we hold."""
    async with client.stream("GET", url, headers={"Accept-Encoding": "identity", **headers}) as response:
        chunks, size = [], 0
        async for chunk in response.aiter_raw():
            size += len(chunk)
            if size > limit:
                raise TooLarge(f"its answer is over {limit // 2**20} MiB")
            chunks.append(chunk)
        return response.status_code, b"".join(chunks)
