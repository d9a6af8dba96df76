"""Keeps the values of `envFrom` out of Ray's words. For a status, `kinds/inputs/hiding.py` does the same."""

from __future__ import annotations

import io
import json
import re
import sys
from typing import Any
from urllib.parse import quote

from metaray.agents.dashboard import Dashboard, parsed

HIDDEN_NAMES = "metaray.io/hidden-variables"
"""A key of the job's metadata in Ray. So whoever reads Ray's message has with it the values to hide."""
NOTHING = "${METARAY_NOTHING}"
"""Stands after a `$` in a value that was sent. Ray replaces it with nothing."""
SHORTEST_WORD, SHORTEST_PART = 4, 8
PRINTED_ENVIRONMENT = re.compile(r"""env_vars\\*['"]: ?\{.*""")


def hidden(job: dict[str, Any], text: str) -> str:
    """The text with a name in place of each value, or line of one. `job` is a submission, or Ray's record of it."""
    variables = (job.get("runtime_env") or {}).get("env_vars") or {}
    names = (job.get("metadata") or {}).get(HIDDEN_NAMES, "").split()
    found = {form: name for name in names for form in forms_of(variables.get(name, "")) if form in text}
    if not found:
        return text
    pattern = "|".join(pattern_of(form) for form in sorted(found, key=len, reverse=True))
    return re.sub(pattern, lambda match: f"[hidden:{found[match[0]]}]", text)


def forms_of(sent: str) -> set[str]:
    values = {sent, sent.replace(NOTHING, "")}
    parts = {part.strip() for value in values for part in (value, *value.splitlines())}
    parts = {part for part in parts if len(part) >= SHORTEST_WORD}
    return {
        form
        for part in parts
        for form in (part, json.dumps(part)[1:-1], repr(part)[1:-1], quote(part, safe="", errors="replace"))
    }


def pattern_of(form: str) -> str:
    """A short value, such as `test`, counts only as a word of its own."""
    if len(form) >= SHORTEST_PART:
        return re.escape(form)
    return rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"


class HidingDashboard(Dashboard):
    """Hides the values in the job's message, which becomes the container's termination message."""

    def __init__(self, address: str, job_path: str) -> None:
        super().__init__(address)
        self.job_path = job_path

    def call(self, method: str, path: str, body: Any = None, timeout: float = 30) -> tuple[int, str]:
        code, text = super().call(method, path, body, timeout)
        job = parsed(text) if path == self.job_path else {}
        if job.get("message"):
            text = json.dumps({**job, "message": hidden(job, job["message"])})
        return code, text


class HidingOutput(io.BufferedIOBase):
    """Hides the values where a whole runtime environment is printed. All else that a driver prints stays as it is.

    An older Ray does that when the driver's `ray.init` has a runtime environment which conflicts with the job's.
    """

    def __init__(self, job: dict[str, Any]) -> None:
        self.job, self.output = job, sys.stdout.buffer

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        text = bytes(data).decode(errors="surrogateescape")
        text = PRINTED_ENVIRONMENT.sub(lambda match: hidden(self.job, match[0]), text)
        self.output.write(text.encode(errors="surrogateescape"))
        self.output.flush()
        return len(data)


def hide_in_stdout(job: dict[str, Any]) -> None:
    sys.stdout = io.TextIOWrapper(HidingOutput(job), "utf-8", "replace", write_through=True)
