"""The end of a file on an HTTP server, with the file's size and age."""

from email.utils import parsedate_to_datetime
from http import HTTPStatus

from metaray.clients import http
from metaray.reconcile.facts import RayReply

CODES = (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
"""Those of a server that has the file. It may send all of it, and of an empty one it has no range to send."""


def headers(last_bytes: int) -> dict[str, str]:
    return {"Range": f"bytes=-{last_bytes}"}


def reply(response: http.Response, content: bytes) -> RayReply:
    """For a response with one of `CODES`."""
    try:
        is_all = response.code == HTTPStatus.OK
        size = len(content) if is_all else int(response.headers["Content-Range"].rpartition("/")[2])
        if not size:
            return RayReply(200, {"content": b"", "size": 0})
        now, changed = (parsedate_to_datetime(response.headers[name]) for name in ("Date", "Last-Modified"))
        return RayReply(200, {"content": content, "size": size, "age": max((now - changed).total_seconds(), 0)})
    except (KeyError, ValueError, TypeError, OverflowError):
        return RayReply(error="its answer lacks the file's size or time")
