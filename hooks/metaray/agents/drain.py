"""A worker's preStop hook: has Ray send this node no more work, and waits until it has finished what it has."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import time
from pathlib import Path

MESSAGE = "The pod is terminating"
ALIVE = 0


def words_of(process: Path) -> list[str]:
    """Its command line, which is empty once it has ended."""
    with contextlib.suppress(OSError):
        return (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
    return [""]


def drain_early_release(address: str, node_name: str) -> None:
    """Ray 2.9 has no command for it, and its raylet does not show the node's id."""
    from ray._raylet import GcsClient  # type: ignore[import-not-found]
    from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION  # type: ignore[import-not-found]

    gcs = GcsClient(address=address)
    for node_id, node in gcs.get_all_node_info().items():
        if node["node_name"] == node_name.encode() and node["state"] == ALIVE:
            request = node_id.hex().encode(), DRAIN_NODE_REASON_PREEMPTION, MESSAGE.encode()
            try:
                gcs.drain_node(*request)
            except TypeError:  # later releases want a deadline too
                gcs.drain_node(*request, 0)


def drain(seconds: str, processes: Path = Path("/proc")) -> None:
    raylet = next((p for p in processes.glob("[0-9]*") if words_of(p)[0].endswith("/raylet")), None)
    if not raylet:
        return
    flags = dict(word.partition("=")[::2] for word in words_of(raylet))
    if "--node_id" in flags:
        command = ["ray", "drain-node", "--address", flags["--gcs-address"], "--node-id", flags["--node_id"]]
        command += ["--reason", "DRAIN_NODE_REASON_PREEMPTION", "--reason-message", MESSAGE]
        subprocess.run([*command, "--deadline-remaining-seconds", seconds], check=True)
    else:
        drain_early_release(flags["--gcs-address"], flags.get("--node-name") or flags["--node_ip_address"])
    while words_of(raylet)[0]:  # a draining raylet exits once it is idle
        time.sleep(0.3)


if __name__ == "__main__":
    drain(sys.argv[1])
