"""What it costs to start many jobs from Python. The jobs wait for a closed pool, so no Ray starts."""

from __future__ import annotations

import json
import random
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import workloads
from kube import Kube, Object, path, until

_MODULES, _LINES = 40, 150


def sweep(kube: Kube, namespace: str, jobs: int = 100) -> Object:
    """Jobs from one git folder: by a loop of `Client.run`, by `run_many`, and the same objects by `kubectl create`."""
    from metaray.client import Client
    from metaray.run import archive

    kube.create(workloads.pool("closed", workloads.cluster_spec(0), spare=0, maxClusters=0), namespace)
    commands = [["python", "train.py", f"--seed={seed}"] for seed in range(jobs)]
    with TemporaryDirectory() as folder:
        _write_project(Path(folder))
        options = {"pool": "closed", "working_dir": folder, "labels": {"sweep": "bench"}}
        planner = Client(namespace)
        objects = [obj for command in commands for obj in planner.dry_run(command, **options)]
        manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).encode()

        def by_kubectl() -> None:
            command = ["kubectl", "create", "--validate=false", "-n", namespace, "-f", "-"]
            subprocess.run(command, input=manifests, check=True, capture_output=True)

        def in_a_loop() -> None:
            with Client(namespace) as client:
                for command in commands:
                    client.run(command, **options)

        def as_a_batch() -> None:
            with Client(namespace) as client:
                client.run_many(commands, **options)

        figures: Object = {"kubectl_create_seconds": _timed(kube, namespace, jobs, by_kubectl)}
        for name, start in (("loop", in_a_loop), ("batch", as_a_batch)):
            with mock.patch.object(archive, "archives", wraps=archive.archives) as packing:
                seconds = _timed(kube, namespace, jobs, start)
            ratio = seconds / figures["kubectl_create_seconds"]
            figures |= {f"{name}_seconds": seconds, f"{name}_ratio": ratio, f"{name}_packings": packing.call_count}
    return figures


def _write_project(folder: Path) -> None:
    numbers = random.Random(0)
    for module in range(_MODULES):
        lines = (f"weight_{line} = {numbers.random()}\n" for line in range(_LINES))
        (folder / f"module_{module}.py").write_text("".join(lines))
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run(["git", "-C", folder, "add", "."], check=True)


def _timed(kube: Kube, namespace: str, jobs: int, start: Callable[[], None]) -> float:
    """Each way meets an operator that is at rest."""
    began = time.monotonic()
    start()
    seconds = time.monotonic() - began
    assert len(kube.items("rayjobs", namespace)) == jobs
    for resource in ("rayjobs", "secrets"):
        kube.call("DELETE", path(resource, namespace))
    until(lambda: not kube.items("rayjobs", namespace), 120, "the jobs to go", 0.5)
    time.sleep(workloads.SETTLE_SECONDS)
    return seconds
