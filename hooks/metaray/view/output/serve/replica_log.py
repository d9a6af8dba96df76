"""What one replica prints, each line once.

Ray keeps a process's stdout and stderr in a file each. Serve's logger writes to stderr and to a third file, which thus
only repeats lines. But with `RAY_SERVE_LOG_TO_STDERR=0` that file alone has them, and those of `print` too.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from metaray.clients.errors import Unreadable
from metaray.kinds.inputs.hiding import without_values
from metaray.kube.json import Json
from metaray.view.output.serve.log_file import LogFile, Reading
from metaray.view.output.serve.state_api import Replica, StateApi

_RAYS_MARKS = (b":job_id:", b":actor_name:", b":task_name:")
_LEVEL_AND_DATE = re.compile(rb"[A-Z]+ \d{4}-")


@dataclass
class News:
    lines: list[bytes] = field(default_factory=list)
    is_cut: bool = False
    may_follow_a_gap: bool = False
    obstacle: Unreadable | None = None
    cost: int = 0

    @contextmanager
    def noting_an_obstacle(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.obstacle = self.obstacle or error


class ReplicaLog:
    def __init__(self, replica: Replica, tail: int | None) -> None:
        self.replica, self._tail = replica, tail
        self._stdout, self._stderr, self._serve_log = LogFile(tail), LogFile(tail), LogFile(tail)
        self._begun: set[LogFile] = set()
        self._hidden: Json | None = None
        self._serve_log_name: str | None = None
        self._logs_to_stderr = False
        self._held = Reading([])
        """From Serve's file, until stderr has shown that it does not have the same."""

    def read(self, ray: StateApi, *, is_last: bool) -> News:
        """What is new. It blocks, and raises nothing: the news have the lines that could be read, and the obstacle."""
        news = News()
        with news.noting_an_obstacle():
            if self._hidden is None:
                self._hidden = ray.hidden_variables(self.replica)
            self._add(news, self._stdout, self._read_stream(ray, self._stdout, "out", is_last=is_last))
            with news.noting_an_obstacle():
                self._hold_serve_log(ray, is_last=is_last)  # first, since Serve writes a line to stderr first
            stderr = self._read_stream(ray, self._stderr, "err", is_last=is_last)
            self._add(news, self._stderr, stderr)
            self._logs_to_stderr = self._logs_to_stderr or any(map(self._is_from_serves_logger, stderr.lines))
            if self._serve_log_name and not self._logs_to_stderr:
                self._add(news, self._serve_log, self._held)
            self._held = Reading([])
        return news

    def _read_stream(self, ray: StateApi, file: LogFile, suffix: str, *, is_last: bool) -> Reading:
        where = {"actor_id": self.replica.actor_id, "suffix": suffix}
        return file.read(partial(ray.last_lines, where), is_last=is_last)

    def _hold_serve_log(self, ray: StateApi, *, is_last: bool) -> None:
        if self._logs_to_stderr or self._held.lines:
            return
        self._serve_log_name = self._serve_log_name or ray.serve_log_name(self.replica)
        if self._serve_log_name:
            where = {"node_id": self.replica.node_id, "filename": self._serve_log_name}
            self._held = self._serve_log.read(partial(ray.last_lines, where), is_last=is_last)

    def _is_from_serves_logger(self, line: bytes) -> bool:
        return bool(_LEVEL_AND_DATE.match(line)) and self.replica.id.encode() in line

    def _add(self, news: News, file: LogFile, reading: Reading) -> None:
        lines = [line for line in reading.lines if not line.startswith(_RAYS_MARKS)]
        if file is self._serve_log:  # there `print` ends its line, and the logger ends it again
            lines = [line for before, line in pairwise([b"", *lines]) if line or not _LEVEL_AND_DATE.match(before)]
        if file not in self._begun and self._tail is not None:
            news.is_cut |= reading.is_cut or len(lines) > self._tail
            lines = lines[max(len(lines) - self._tail, 0) :]
        self._begun.add(file)
        news.may_follow_a_gap |= reading.may_follow_a_gap
        news.cost += file.cost
        if lines:
            text = without_values(self._hidden or {}, b"\n".join(lines).decode(errors="surrogateescape"))
            news.lines += text.encode(errors="surrogateescape").split(b"\n")
