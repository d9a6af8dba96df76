"""Many running jobs, on a simulated node whose pods all lead to one stand-in for Ray's dashboard."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import workloads
from audit import AuditLog
from kube import Kube, Object, until
from kubelet import NODE, SimulatedNode

WINDOWS, WINDOW_SECONDS = 5, 12
GARBAGE = bytes(range(256)) * 4096


class Dashboard(ThreadingHTTPServer):
    """Says of every job that it has run since it was first asked about."""

    request_queue_size = 256

    def __init__(self, address: str) -> None:
        super().__init__((address, 8265), Answer)
        self.started: dict[str, int] = {}
        self.asked_at: list[float] = []
        self.fault = ""
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Answer(BaseHTTPRequestHandler):
    server: Dashboard

    def do_GET(self) -> None:
        self.server.asked_at.append(time.monotonic())
        if self.server.fault:
            with contextlib.suppress(OSError):
                self.misbehave(self.server.fault)
            return
        since = self.server.started.setdefault(self.path, int(time.time() * 1000))
        body = json.dumps({"status": "RUNNING", "message": "Running.", "start_time": since}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def misbehave(self, fault: str) -> None:
        if fault == "hangs":
            self.rfile.read()
            return
        self.send_response(200)
        self.end_headers()
        for _ in range(4096 if fault == "floods" else 1):
            self.wfile.write(GARBAGE)

    def log_message(self, *_: object) -> None:
        pass


def start_jobs(kube: Kube, namespace: str, count: int) -> tuple[Dashboard, dict[str, Object]]:
    """Returns once they all run, with the latest status of each job of the namespace."""
    address = os.environ["TESTBED_NODE_IP"]
    SimulatedNode(kube, namespace, address=address)
    dashboard, states = Dashboard(address), {}
    kube.watch("rayjobs", namespace, lambda _, job: states.update({job["metadata"]["name"]: job.get("status", {})}))
    submitter = {"spec": workloads.template("submitter", NODE)["spec"] | {"restartPolicy": "Never"}}
    fields = {"rayClusterSpec": workloads.cluster_spec(0, NODE), "submitterPodTemplate": submitter}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: kube.create(workloads.job(f"j{number}", **fields), namespace), range(count)))
    until(lambda: sum(s.get("jobStatus") == "RUNNING" for s in list(states.values())) == count, 1200, "every job", 0.5)
    return dashboard, states


def jobs(kube: Kube, namespace: str, count: int = 500) -> Object:
    """Many jobs, each with a head of its own, created at once, until all run."""
    start = time.monotonic()
    start_jobs(kube, namespace, count)
    return {"seconds": time.monotonic() - start}


def broken(kube: Kube, namespace: str, fault: str = "hangs", count: int = 20) -> Object:
    """Running jobs whose Ray `hangs`, `babbles` or `floods`: the wait for another job's status."""
    dashboard, states = start_jobs(kube, namespace, count)

    def wait_of(name: str) -> float:
        time.sleep(0.5)
        start = time.monotonic()
        kube.create(workloads.job(name, suspend=True, shutdownAfterJobFinishes=True), namespace)
        until(lambda: states.get(name, {}).get("jobDeploymentStatus") == "Suspended", 120, "a status", 0.002)
        return time.monotonic() - start

    before = [wait_of(f"before{number}") for number in range(20)]
    dashboard.fault, asked = fault, len(dashboard.asked_at)
    meanwhile = [wait_of(f"meanwhile{number}") for number in range(50)]
    return {
        "before_seconds": statistics.median(before),
        "meanwhile_seconds": statistics.median(meanwhile),
        "slowest_seconds": max(meanwhile),
        "bad_answers": len(dashboard.asked_at) - asked,
        "still_running": sum(status.get("jobDeploymentStatus") == "Running" for status in states.values()),
    }


def rest(kube: Kube, namespace: str, count: int = 500) -> Object:
    """Running jobs, each with a head of its own: the requests to Ray and the writes in a minute of rest."""
    start = time.monotonic()
    dashboard, _ = start_jobs(kube, namespace, count)
    running = time.monotonic() - start
    time.sleep(15)
    log, start = AuditLog(namespace), time.monotonic()
    time.sleep(WINDOWS * WINDOW_SECONDS)
    windows = [(moment - start) // WINDOW_SECONDS for moment in list(dashboard.asked_at)]
    rates = [windows.count(window) / WINDOW_SECONDS for window in range(WINDOWS)]
    return {
        "seconds_to_running": running,
        "requests_per_second": statistics.median(rates),
        "most_requests_per_second": max(rates),
        "writes_at_rest": log.writes().total(),
        "reads_at_rest": log.reads().total(),
    }


def queue(kube: Kube, namespace: str, count: int = 500) -> Object:
    """Jobs that wait for a full pool: the writes in half a minute of rest, and those that one job's end costs."""
    SimulatedNode(kube, namespace)
    kube.create(workloads.pool("bench", workloads.cluster_spec(0, NODE), maxClusters=1), namespace)
    start = time.monotonic()
    for number in range(count + 1):
        waiting = workloads.selecting(f"j{number:05}", {"metaray.io/pool": "bench"}, submissionMode="InteractiveMode")
        kube.create(waiting, namespace)

    def holder_with(queued: int) -> str | None:
        status = (kube.get("rayclusterpools", namespace, "bench") or {}).get("status", {})
        return next(iter(status.get("holders", {}).values()), None) if status.get("queued") == queued else None

    holder = until(lambda: holder_with(count), 600, "the queue", 0.2)
    seconds = time.monotonic() - start
    time.sleep(30)
    log = AuditLog(namespace)
    time.sleep(30)
    at_rest = {"writes_at_rest": log.writes().total(), "reads_at_rest": log.reads().total()}
    log, start = AuditLog(namespace), time.monotonic()
    kube.delete("rayjobs", namespace, holder)
    until(lambda: holder_with(count - 1), 60, "the next job", 0.1)
    handed_on = time.monotonic() - start
    time.sleep(15)
    return {
        "seconds_to_queued": seconds,
        **at_rest,
        "writes_for_an_end": log.writes().total(),
        "reads_for_an_end": log.reads().total(),
        "seconds_to_next_job": handed_on,
    }
