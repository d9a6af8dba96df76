"""Has a spare's Ray build a runtime environment on every node, by a job that it then removes from Ray's list."""

from __future__ import annotations

import json
import sys
import time
from typing import Any, NoReturn

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed, write_termination_message

JOB_ID = "metaray-pool-environment"
JOB = "/api/jobs/" + JOB_ID
SILENCE_SECONDS = 120
MONITOR_SECONDS = 3
"""Ray watches a job for up to two seconds after its end. If the record goes sooner, Ray writes a new one as FAILED."""


def fail(message: str) -> NoReturn:
    write_termination_message(message=message)
    sys.exit(message)


def ask(ray: Dashboard, method: str, path: str, body: Any = None) -> tuple[int, str]:
    """Repeats a request while Ray cannot answer it."""
    began = time.monotonic()
    while True:
        code, text = ray.call(method, path, body)
        if 0 < code < 500 or time.monotonic() - began > SILENCE_SECONDS:
            return code, text
        if method == "POST" and ray.call("GET", JOB)[0] == 200:  # only the answer was lost
            return 200, ""
        time.sleep(1)


def await_end(ray: Dashboard) -> dict[str, Any]:
    """Ray's record of the job. It is empty if there is none."""
    while True:
        code, text = ask(ray, "GET", JOB)
        if code == 404:
            return {}
        if code != 200:
            fail(f"Ray cannot be asked ({code or 'no answer'}): {text}")
        job = parsed(text)
        if job.get("status") in ("SUCCEEDED", "FAILED", "STOPPED"):
            return job
        time.sleep(0.3)


def remove(ray: Dashboard) -> None:
    time.sleep(MONITOR_SECONDS)
    ask(ray, "DELETE", JOB)


def build(ray: Dashboard, job: dict[str, Any]) -> None:
    if await_end(ray):  # an earlier pod's, which knew nothing of the nodes that have come since
        remove(ray)
    code, text = ask(ray, "POST", "/api/jobs/", {**job, "submission_id": JOB_ID})
    if code != 200:
        fail(f"Ray did not take it ({code or 'no answer'}): {text}")
    ended = await_end(ray)
    if ended.get("status") != "SUCCEEDED":
        fail(ended.get("message") or "Ray has lost the job that builds it")
    remove(ray)


if __name__ == "__main__":
    end_on_sigterm()
    order = json.loads(sys.argv[1])
    build(Dashboard(order["address"]), order["job"])
