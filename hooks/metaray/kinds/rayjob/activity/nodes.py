"""What each node of a cluster uses. A figure that Ray does not report is None."""

import math
from dataclasses import dataclass

from metaray.kinds.raycluster.dashboard import Dashboard
from metaray.kube.json import Json, dig
from metaray.protocol.objects import mappings


@dataclass(frozen=True)
class NodeUse:
    id: str
    name: str
    is_head: bool
    cpus: float | None
    cpu_percent: float | None
    memory_bytes: float | None
    used_memory_bytes: float | None
    gpus: int
    """How many Ray hands out."""
    gpu_percents: list[float]
    """Of the devices whose use Ray reports. A container may see more or fewer than it was given."""

    def idle_among(self, held: float) -> int:
        """How many of the GPUs that a job holds here are idle, whichever devices those are."""
        devices = max(self.gpus, len(self.gpu_percents))
        others = devices - self.gpu_percents.count(0)
        return max(math.ceil(min(held, self.gpus)) - others, 0)


def alive(ray: Dashboard) -> list[NodeUse] | None:
    """The head is first. None where Ray does not say."""
    summaries = ray.node_summaries() or []
    found = [_of(summary) for summary in summaries if dig(summary, "raylet", "state") == "ALIVE"]
    return sorted(found, key=lambda node: (not node.is_head, node.name)) or None


def number(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e30 else None


def _of(summary: Json) -> NodeUse:
    raylet = summary["raylet"]
    cpus, memory = _entry(summary.get("cpus"), 0), summary.get("mem")
    percents = (number(gpu.get("utilizationGpu")) for gpu in mappings(summary.get("gpus")))
    return NodeUse(
        id=str(raylet.get("nodeId")),
        name=str(summary.get("hostname") or raylet.get("nodeManagerHostname") or raylet.get("nodeId")),
        is_head=bool(raylet.get("isHeadNode")),
        cpus=cpus or None,
        cpu_percent=number(summary.get("cpu")) if cpus else None,  # with less than one CPU, Ray always says 0
        memory_bytes=_entry(memory, 0),
        used_memory_bytes=_entry(memory, 3),
        gpus=math.ceil(number(dig(raylet, "resourcesTotal", "GPU")) or 0),
        gpu_percents=[percent for percent in percents if percent is not None],
    )


def _entry(values: object, index: int) -> float | None:
    return number(values[index]) if isinstance(values, list) and index < len(values) else None
