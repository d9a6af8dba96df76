"""Measures metaray beside `kuberay-operator` from PATH. The two take turns, since timings drift."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from metaray.kube import kinds
from metaray.kube.json import Json
from tools import dev

BENCH = Path(__file__).resolve().parent.parent / "benchmarks/bench"
KUBERAY = [
    *("kuberay-operator", "--reconcile-concurrency=16", "--qps=1000", "--burst=2000"),
    *("--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"),
]
SCENARIOS = [
    "job",
    "cluster",
    "shared",
    "pool",
    "packages",
    "run",
    "service",
    "fleet",
    "wide",
    "heal",
    "heal 0 1000",
    "rest",
    "sync",
]
_FLOORS = {"job": "floor", "cluster": "cluster_floor", "pool": "pool_floor"}
_OURS_ALONE = ("sync", "broken", "pool", "packages", "run", "queue", "history")
_RESTARTING = ("history",)
_ALSO_BARE = ("fleet", "wide", "heal")
_PORT = 8000


@contextmanager
def running(operator: str, *, lends_metacontroller: bool) -> Iterator[tuple[list[int], dict[str, str]]]:
    """An operator's processes, once it has shown that it works, and the variables for the scenario.

    A scenario that restarts Metacontroller gets its command, and none that runs.
    """
    with ExitStack() as stack:

        def start(command: list[str]) -> subprocess.Popen[bytes]:
            quiet = subprocess.DEVNULL
            process = stack.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
            stack.callback(process.terminate)
            return process

        parts = stack.enter_context(dev.commands(_PORT))
        if operator == "bare":
            stack.callback(dev.install, parts.url)
            dev.kubectl("delete", "decoratorcontroller/metaray-raycluster-label")
        others = {"KubeRay": KUBERAY, "bare": [sys.executable, "-m", "tools.bare_hook", str(_PORT)]}
        processes = [start(others.get(operator, parts.hooks))]
        if operator != "KubeRay":
            if parts.proxy:
                processes.append(start(parts.proxy))
            dev.wait_until_listening(processes[0], _PORT)
            if lends_metacontroller:
                yield [process.pid for process in processes], {"BENCH_METACONTROLLER": shlex.join(parts.metacontroller)}
                return
            processes.append(start(parts.metacontroller))
        _see_it_work()
        yield [process.pid for process in processes], {}


def _see_it_work() -> None:
    head = {"template": {"spec": {"containers": [{"name": "ray", "image": "none"}]}}}
    cluster = kinds.RAY_CLUSTER.new("warm-up", spec={"suspend": True, "headGroupSpec": head})
    dev.kubectl("apply", "-f", "-", objects=[cluster])
    dev.kubectl("wait", "--for=jsonpath={.status.state}=suspended", "raycluster/warm-up", "--timeout=1m")
    dev.kubectl("delete", "raycluster/warm-up")
    time.sleep(1)


def measure(scenario: str, operator: str) -> Json:
    try:
        with running(operator, lends_metacontroller=scenario.startswith(_RESTARTING)) as (pids, variables):
            command = [sys.executable, str(BENCH), *scenario.split(), *(f"--pid={pid}" for pid in pids)]
            line = subprocess.check_output(command, env=os.environ | variables)
            print(operator, line.decode().strip(), file=sys.stderr, flush=True)
    finally:
        clean_up()
    figures: Json = json.loads(line)
    return {name: value for name, value in figures.items() if isinstance(value, int | float)}


def clean_up() -> None:
    subprocess.run([sys.executable, BENCH.with_name("clean_up.py")], check=True)


def spread(values: list[float]) -> str:
    return f"{median(values):.4g} ({min(values):.4g} to {max(values):.4g})"


def report(scenario: str, runs: dict[str, list[Json]]) -> None:
    for figure in runs["metaray"][0]:
        values = {name: [run[figure] for run in own] for name, own in runs.items() if figure in own[0]}
        cells = [f"{name} {spread(numbers)}" for name, numbers in values.items()]
        theirs = values.pop("KubeRay", [0])
        if all(theirs):
            for name, numbers in values.items():
                ratios = [own / other for own, other in zip(numbers, theirs, strict=True)]
                cells.append(f"{name} to KubeRay {spread(ratios)}")
        print(f"{scenario}, {figure}: {'; '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="leave KubeRay out")
    parser.add_argument("--bare", action="store_true", help="also measure Metacontroller with the least possible hook")
    options = parser.parse_args()
    if not shutil.which("metacontroller"):
        sys.exit(dev.HOW_TO_GET_IT)
    operators = ["metaray", "KubeRay"] if shutil.which(KUBERAY[0]) and not options.alone else ["metaray"]
    if len(operators) == 1 and not options.alone:
        print("kuberay-operator is not on PATH, so metaray is measured alone", file=sys.stderr)
    with dev.commands(_PORT) as parts:
        dev.install(parts.url)
    clean_up()
    for scenario in options.scenarios:
        runs: dict[str, list[Json]] = {}
        bare = ["bare"] if options.bare and scenario.startswith(_ALSO_BARE) else []
        measured = ["metaray"] if scenario.startswith(_OURS_ALONE) else [*operators, *bare]
        for _ in range(options.runs):
            for name in measured:
                runs.setdefault(name, []).append(measure(scenario, name))
            if scenario in _FLOORS:
                runs.setdefault("floor", []).append(measure(_FLOORS[scenario], "metaray"))
        report(scenario, runs)


if __name__ == "__main__":
    main()
