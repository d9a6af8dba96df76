"""What an operator spent: its requests to the API server, and its processes' time and memory."""

from __future__ import annotations

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import audit
from audit import AuditLog
from kube import Object

CONTROL_PLANE = ("kube-apiserver", "etcd", "kube-controller")
RESTING_CORES, RESTING_SECONDS = 0.15, 1
RESTING_LOG_BYTES = 5000
"""A few requests, such as heartbeats. A controller that works off a queue makes twenty a second."""


def read_with_descendants(pids: list[int], name: str) -> list[str]:
    """That file of each one's folder in /proc. A thread or a descendant that ends meanwhile is left out."""
    texts = []
    for pid in pids:
        texts.append(Path(f"/proc/{pid}/{name}").read_text())
        for child in _children(pid):
            with suppress(FileNotFoundError, ProcessLookupError):
                texts += read_with_descendants([child], name)
    return texts


def _children(pid: int) -> list[int]:
    children = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            children += [int(number) for number in (thread / "children").read_text().split()]
    return children


def cpu_seconds(pids: list[int]) -> float:
    stats = (text.rpartition(")")[2].split() for text in read_with_descendants(pids, "stat"))
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(pids: list[int]) -> float:
    lines = (line for text in read_with_descendants(pids, "status") for line in text.splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def machine_ticks() -> tuple[int, int]:
    """The CPU time that this machine has used, and that which it wanted while its hypervisor ran others."""
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + irq + softirq, steal


def name_of(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()


def control_plane() -> list[int]:
    """Its processes, which `testbed exec` can see."""
    found = subprocess.run(["pgrep", "--exact", "|".join(CONTROL_PLANE)], capture_output=True, check=False)
    return [int(pid) for pid in found.stdout.split()]


def control_plane_is_at_rest() -> bool:
    processes = control_plane()
    cpu, logged = cpu_seconds(processes), audit.size()
    time.sleep(RESTING_SECONDS)
    return cpu_seconds(processes) - cpu < RESTING_CORES * RESTING_SECONDS and audit.size() - logged < RESTING_LOG_BYTES


def requests(log: AuditLog) -> Object:
    writes, reads = log.writes(), log.reads()
    return {
        "writes": writes.total(),
        "by_kind": {f"{verb} {resource} {code}": count for (_, verb, resource, code), count in writes.most_common()},
        "reads": reads.total(),
        "reads_by_hooks": sum(count for request, count in reads.items() if request.client == "hooks"),
        "reads_by_kind": {" ".join(map(str, request)): count for request, count in reads.most_common()},
    }


class Meter:
    def __init__(self, namespace: str, pids: list[int]) -> None:
        self._log, self._pids, self._ticks = AuditLog(namespace), pids, machine_ticks()
        self._cpu = {pid: cpu_seconds([pid]) for pid in (*pids, *control_plane())}

    def read(self) -> Object:
        used, stolen = (now - before for now, before in zip(machine_ticks(), self._ticks, strict=True))
        cpu = {pid: cpu_seconds([pid]) - before for pid, before in self._cpu.items()}
        figures = requests(self._log) | {"stolen_share": stolen / (used + stolen)}
        if self._pids:
            figures |= {"cpu_seconds": sum(cpu[pid] for pid in self._pids), "peak_mib": peak_mebibytes(self._pids)}
        if len(self._pids) > 1:
            figures |= {f"peak_mib_{name_of(pid)}": peak_mebibytes([pid]) for pid in self._pids}
        return figures | {f"cpu_seconds_{name_of(pid)}": seconds for pid, seconds in cpu.items()}
