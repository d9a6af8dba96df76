"""Stops a job, and waits until it has ended."""

from __future__ import annotations

import sys
import time
from urllib.parse import quote

from metaray.agents.dashboard import Dashboard, end_on_sigterm, parsed, write_termination_message


def stop(ray: Dashboard, job_id: str) -> None:
    path = "/api/jobs/" + quote(job_id, safe="")
    while True:
        code, text = ray.call("GET", path)
        status = parsed(text).get("status")
        if code == 404 or status in ("SUCCEEDED", "FAILED", "STOPPED"):
            write_termination_message(status=status)
            return
        ray.call("POST", path + "/stop")
        time.sleep(0.5)


if __name__ == "__main__":
    end_on_sigterm()
    stop(Dashboard(sys.argv[1]), sys.argv[2])
