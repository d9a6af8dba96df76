"""A driver that runs one task on every node. Ray builds the job's runtime environment there first."""

from __future__ import annotations

import sys
import time
from typing import Any


def await_nodes(ray: Any, count: int) -> list[str]:
    while True:
        nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
        if len(nodes) >= count:
            return nodes
        time.sleep(0.5)


if __name__ == "__main__":
    import ray  # type: ignore[import-not-found]
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy  # type: ignore[import-not-found]

    ray.init(address="auto", log_to_driver=False, logging_level="ERROR")
    visit = ray.remote(num_cpus=0)(lambda: None)
    places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in await_nodes(ray, int(sys.argv[1]))]
    try:
        ray.get([visit.options(scheduling_strategy=place).remote() for place in places])
    except ray.exceptions.RayError as error:
        sys.exit(str(error))
