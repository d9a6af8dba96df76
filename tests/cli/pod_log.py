"""A submitter's pod, with its log as a kubelet serves it."""

import threading
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qsl, urlsplit

from metaray.api.base import timestamp
from metaray.kube.kinds import JOB, POD
from tests.servers import Cut

NODES_ZONE = timezone(timedelta(hours=8))
OWN = "[metaray submitter] "


class PodLog:
    """It has three lines a second. Every stream breaks in the middle of its sixth line."""

    def __init__(self, world, api, lines, container="ray-job-submitter"):
        self.lines, self.start, self.asked = lines, world.store.now, threading.Semaphore(0)
        self.rotated = self.failures = 0
        """How many lines a rotation has taken, and how many of the next requests fail."""
        self.name = f"job-pod{len(api.extra)}"
        marks = {"job-name": "job", **world.store.get(JOB, "job")["spec"]["template"]["metadata"].get("labels", {})}
        state = {"name": container, "state": {"running": {"startedAt": timestamp(self.start)}}}
        pod = POD.new(self.name, marks, spec={"containers": []}, status={"containerStatuses": [state]})
        pod["metadata"] |= {"namespace": "team", "uid": self.name, "creationTimestamp": timestamp(self.start)}
        api.extra.append(pod)
        api.special[f"/api/v1/namespaces/team/pods/{self.name}/log"] = self

    def __call__(self, request):
        if self.failures:
            self.failures -= 1
            return 500, {"message": "the kubelet is restarting"}
        query = dict(parse_qsl(urlsplit(request.path).query))
        since = datetime.fromisoformat(query.get("sinceTime", timestamp(self.start)))
        stamped = [(self.start.astimezone(NODES_ZONE) + timedelta(seconds=n / 3), x) for n, x in enumerate(self.lines)]
        kept = stamped[self.rotated :][-int(query.get("tailLines", 0)) :]
        lines = [f"{at.isoformat()} {line}\n" for at, line in kept if at >= since]
        is_cut = query["follow"] == "true" and len(lines) > 5
        self.asked.release()
        return 200, Cut(("".join(lines[:5]) + lines[5][:-2]).encode()) if is_cut else "".join(lines).encode()
