"""A worker's preStop hook: has Ray send this node no more work, and waits until it has finished what it has."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import time
from pathlib import Path


def words_of(process: Path) -> list[str]:
    """Its command line, which is empty once it has ended."""
    with contextlib.suppress(OSError):
        return (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
    return [""]


def drain(seconds: str, processes: Path = Path("/proc")) -> None:
    raylet = next((p for p in processes.glob("[0-9]*") if words_of(p)[0].endswith("/raylet")), None)
    if not raylet:
        return
    flags = dict(word.partition("=")[::2] for word in words_of(raylet))
    command = ["ray", "drain-node", "--address", flags["--gcs-address"], "--node-id", flags["--node_id"]]
    command += ["--reason", "DRAIN_NODE_REASON_PREEMPTION", "--reason-message", "The pod is terminating"]
    subprocess.run([*command, "--deadline-remaining-seconds", seconds], check=True)
    while words_of(raylet)[0]:  # a draining raylet exits once it is idle
        time.sleep(0.3)


if __name__ == "__main__":
    drain(sys.argv[1])
