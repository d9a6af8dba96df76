"""A Metacontroller that the scenario itself starts and kills."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.request import urlopen

from kube import Kube

COMMAND = "BENCH_METACONTROLLER"
METRICS = "127.0.0.1:9999"
CONTROLLERS = "/apis/metacontroller.k8s.io/v1alpha1"
_CALLS = re.compile(r"^metacontroller_(?:sync|finalize|customize)_requests_total\{.*\} (\S+)$", re.MULTILINE)
_IDLE_SECONDS, _IDLE_CALLS = 2, 2


@contextmanager
def running() -> Iterator[int]:
    """Yields its process id."""
    if COMMAND not in os.environ:
        raise RuntimeError(f"this scenario starts Metacontroller, and needs its command in {COMMAND}: use `make bench`")
    command = [*shlex.split(os.environ[COMMAND]), f"--metrics-address={METRICS}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def hook_calls() -> int:
    """Since its start. The hooks count them too, but list every job when they are asked."""
    with urlopen(f"http://{METRICS}/metrics") as answer:
        return int(sum(map(float, _CALLS.findall(answer.read().decode()))))


def wait_until_idle() -> None:
    calls = hook_calls()
    while True:
        time.sleep(_IDLE_SECONDS)
        before, calls = calls, hook_calls()
        if calls - before <= _IDLE_CALLS:
            return


@contextmanager
def resync_period(kube: Kube, seconds: int) -> Iterator[None]:
    """For each controller that has one. Metacontroller starts those anew, so they sync at once and count from now."""
    periodic = {
        f"{CONTROLLERS}/{resource}/{controller['metadata']['name']}": controller
        for resource in ("compositecontrollers", "decoratorcontrollers")
        for controller in kube.call("GET", f"{CONTROLLERS}/{resource}")["items"]
        if controller["spec"].get("resyncPeriodSeconds")
    }

    def patch(url: str, **change: object) -> None:
        kube.call("PATCH", url, change, "application/merge-patch+json")

    try:
        for url in periodic:
            patch(url, spec={"resyncPeriodSeconds": seconds})
        yield
    finally:
        for url, controller in periodic.items():
            patch(url, spec={"resyncPeriodSeconds": controller["spec"]["resyncPeriodSeconds"]})
            patch(url, metadata={"managedFields": controller["metadata"]["managedFields"]})  # the field's owner too
