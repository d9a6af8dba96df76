"""Stops a job, and waits until it has ended."""

from __future__ import annotations

import sys
import time
from urllib.parse import quote

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed


def stop(ray: Dashboard, job_id: str) -> None:
    path = "/api/jobs/" + quote(job_id, safe="")
    while True:
        code, text = ray.call("GET", path)
        if code == 404 or parsed(text).get("status") in ("SUCCEEDED", "FAILED", "STOPPED"):
            return
        ray.call("POST", path + "/stop")
        time.sleep(0.5)


if __name__ == "__main__":
    end_on_sigterm()
    stop(Dashboard(sys.argv[1]), sys.argv[2])
