"""Has Ray run `finish_requests`, repeats its reports, and ends when that has. It needs only the dashboard's port."""

from __future__ import annotations

import itertools
import json
import sys
import time
from typing import Any

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed


class Reports:
    """The hooks read the last line of our log."""

    def __init__(self) -> None:
        self.last: dict[str, Any] = {}

    def add(self, report: dict[str, Any]) -> None:
        if report and report != self.last:
            print(json.dumps(report), flush=True)
            self.last = report


def latest_report(ray: Dashboard, job_id: str) -> dict[str, Any]:
    log = parsed(ray.call("GET", f"/api/jobs/{job_id}/logs")[1]).get("logs") or ""
    lines = [line for line in log.splitlines() if line.startswith(('{"requests"', '{"error"'))]
    return parsed(lines[-1]) if lines else {}


def run_driver(ray: Dashboard, job_id: str, entrypoint: str, reports: Reports) -> bool:
    """Returns whether it has succeeded."""
    while True:
        code, text = ray.call("GET", f"/api/jobs/{job_id}")
        if code == 404:
            code, text = ray.call("POST", "/api/jobs/", {"submission_id": job_id, "entrypoint": entrypoint})
        job = parsed(text)
        if code != 200:
            reports.add({"error": f"Ray answers {code}: {text[-200:]}" if code else f"Ray does not answer: {text}"})
        elif job.get("status") == "SUCCEEDED":
            return True
        elif job.get("status") in ("FAILED", "STOPPED"):
            reports.add({"error": f"Ray's job {job_id} has ended early: {str(job.get('message'))[-200:]}"})
            return False
        else:
            reports.add(latest_report(ray, job_id))
        if reports.last.get("isFinished"):  # Ray takes seconds more to see the driver end
            return True
        time.sleep(0.5)


def await_requests(ray: Dashboard, name: str, entrypoint: str) -> None:
    reports = Reports()
    for attempt in itertools.count(1):
        if run_driver(ray, f"{name}-{attempt}", entrypoint, reports):
            return
        time.sleep(min(2 ** (attempt - 1), 60))


if __name__ == "__main__":
    end_on_sigterm()
    order = json.loads(sys.argv[1])
    await_requests(Dashboard(order["address"]), order["name"], order["entrypoint"])
