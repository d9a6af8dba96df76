"""Measures metaray beside `kuberay-operator` from PATH. The two take turns, since timings drift."""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from metaray.kube.json import Json
from tools import dev

BENCH = Path(__file__).resolve().parent.parent / "benchmarks/bench"
OPERATORS = {
    "metaray": [sys.executable, "-m", "tools.dev"],
    "KubeRay": [
        *("kuberay-operator", "--reconcile-concurrency=16", "--qps=1000", "--burst=2000"),
        *("--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"),
    ],
}
_START_SECONDS = 10


@contextmanager
def running(command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(_START_SECONDS)
            if process.poll() is not None:
                sys.exit(f"`{' '.join(command)}` has ended with {process.returncode}; run it to see why")
            yield process.pid
        finally:
            process.terminate()


def measure(scenario: str, command: list[str]) -> Json:
    with running(command) as pid:
        line = subprocess.check_output([sys.executable, BENCH, *scenario.split(), f"--pid={pid}"])
        clean_up()
    figures: Json = json.loads(line)
    return {name: value for name, value in figures.items() if isinstance(value, int | float)}


def clean_up() -> None:
    """Removes what a run has left, while its operator is still there to release the finalizers."""
    for namespace in dev.kubectl("get", "namespaces", "-o", "jsonpath={.items[*].metadata.name}").split():
        if namespace.startswith("bench-"):
            dev.kubectl("delete", "namespace", namespace, "--wait=false", "--ignore-not-found")
            dev.kubectl("delete", "--raw", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
            dev.kubectl("wait", "--for=delete", f"namespace/{namespace}", "--timeout=10m")


def spread(values: list[float]) -> str:
    return f"{median(values):.4g} ({min(values):.4g} to {max(values):.4g})"


def report(scenario: str, runs: dict[str, list[Json]]) -> None:
    for figure in runs["metaray"][0]:
        values = {name: [run[figure] for run in of_operator] for name, of_operator in runs.items()}
        cells = [f"{name} {spread(numbers)}" for name, numbers in values.items()]
        if all(values.get("KubeRay", [0])):
            cells.append(f"ratio {spread([a / b for a, b in zip(values['metaray'], values['KubeRay'], strict=True)])}")
        print(f"{scenario}, {figure}: {'; '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["job", "floor", "cluster", "service", "fleet", "wide", "heal"])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if not shutil.which("metacontroller"):
        sys.exit(dev.HOW_TO_GET_IT)
    operators = {name: command for name, command in OPERATORS.items() if shutil.which(command[0])}
    if len(operators) < len(OPERATORS):
        print("kuberay-operator is not on PATH, so metaray is measured alone", file=sys.stderr)
    for scenario in options.scenarios:
        runs: dict[str, list[Json]] = {}
        for _ in range(options.runs):
            for name in ["metaray"] if scenario == "floor" else operators:
                runs.setdefault(name, []).append(measure(scenario, operators[name]))
        report(scenario, runs)


if __name__ == "__main__":
    main()
