"""A running job's activity in words, for `why` and the console, and as JSON."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from metaray.api.base import timestamp
from metaray.kinds.raycluster.dashboard import Counts
from metaray.kinds.rayjob.activity.last_output import LastOutput
from metaray.kinds.rayjob.activity.nodes import NodeUse
from metaray.kinds.rayjob.activity.tasks import RunningTasks, Task
from metaray.kube.json import Json
from metaray.kube.wording import counted
from metaray.view import timeline
from metaray.view.activity import NOT_REPORTED, Activity
from metaray.view.parts import Part

T = TypeVar("T")

_TASKS_SHOWN, _NODES_SHOWN = 5, 20
_ENDED_STATES = ("FAILED", "FINISHED", "DEAD")


@dataclass(frozen=True)
class Topic:
    title: str
    words: str = ""
    rows: tuple[tuple[str, ...], ...] = ()
    gap: str = ""
    """Why it is missing, or may be out of date."""
    is_a_fault: bool = False
    """Whether that is more than a right that the user lacks, or something that this Ray does not offer."""


def topics(part: Part[Activity], now: datetime) -> list[Topic]:
    found = part.value
    if not found:
        return [_with_gap(Topic("Activity in Ray"), part)] if part.error else []
    output = _topic("Last output", found.last_output, lambda title, last: Topic(title, _since(last, now)))
    nodes = _topic("Nodes", found.nodes, _of_nodes)
    if not found.is_connected:
        return [output, Topic("Tasks and actors", "none, since the driver has not connected to Ray"), nodes]
    return [
        output,
        _topic("Tasks", found.tasks, _of_counts),
        _topic("Actors", found.actors, _of_counts),
        _topic("Oldest running tasks", found.running_tasks, lambda title, running: _of_running(title, running, now)),
        nodes,
    ]


def as_json(part: Part[Activity], now: datetime) -> Json:
    """What cannot be read has only an `error`."""

    def of_activity(found: Activity) -> Json:
        return {
            "lastOutput": _json_of(found.last_output, lambda last: _output_as_json(last, now)),
            "tasks": _json_of(found.tasks, _counts_as_json),
            "actors": _json_of(found.actors, _counts_as_json),
            "oldestRunningTasks": _json_of(found.running_tasks, _running_as_json),
            "nodes": _json_of(found.nodes, lambda nodes: {"items": [_node_as_json(node) for node in nodes]}),
        }

    return _json_of(part, of_activity)


def _topic(title: str, part: Part[T], describe: Callable[[str, T], Topic]) -> Topic:
    return _with_gap(Topic(title) if part.value is None else describe(title, part.value), part)


def _with_gap(topic: Topic, part: Part[T]) -> Topic:
    if not part.error:
        return topic
    outcome = "unknown" if part.value is None else "this may be out of date"
    return replace(topic, gap=f"{outcome} ({part.error.reason})", is_a_fault=part.error.code not in (403, NOT_REPORTED))


def _since(last: LastOutput, now: datetime) -> str:
    if not last.time:
        return "none yet"
    ago = f"{timeline.duration((now - last.time).total_seconds())} ago"
    return ago if last.is_exact else f"at least {ago}. Only Ray's own messages have followed"


def _of_counts(title: str, counts: Counts) -> Topic:
    states = sorted(counts.by_state, key=lambda state: (state in _ENDED_STATES, state != "RUNNING", state))
    listed = ", ".join(f"{counts.by_state[state]:,} {state}" for state in states)
    if counts.is_whole:
        return Topic(title, listed or "none")
    return Topic(title, f"at least {listed}. Ray's list is partial" if listed else "unknown. Ray's list is partial")


def _of_running(title: str, running: RunningTasks, now: datetime) -> Topic:
    found = running.oldest_first
    rows = tuple((task.name, _running_for(task, now)) for task in found[:_TASKS_SHOWN])
    if running.is_whole:
        return Topic(title, "" if found else "none", rows)
    if not found:
        return Topic(title, "unknown. Ray's list is partial")
    return Topic(title, f"among the {len(found):,} in Ray's list, which is partial", rows)


def _running_for(task: Task, now: datetime) -> str:
    return f"for {timeline.duration((now - task.start_time).total_seconds())}" if task.start_time else "start unknown"


def _of_nodes(title: str, nodes: list[NodeUse]) -> Topic:
    rows = tuple((node.name, _cpu(node), _memory(node), _gpus(node)) for node in nodes[:_NODES_SHOWN])
    return Topic(title, f"the first {len(rows)} of {len(nodes):,}" if len(nodes) > len(rows) else "", rows)


def _cpu(node: NodeUse) -> str:
    if node.cpu_percent is None or not node.cpus:
        return "CPU unknown"
    return f"CPU {node.cpu_percent:.0f}% of {node.cpus:g}"


def _memory(node: NodeUse) -> str:
    if node.used_memory_bytes is None or not node.memory_bytes:
        return "memory unknown"
    return f"memory {node.used_memory_bytes / 2**30:.1f} of {node.memory_bytes / 2**30:.1f} GiB"


def _gpus(node: NodeUse) -> str:
    if not node.gpus:
        return ""
    if not node.gpu_percents:
        return f"{counted(node.gpus, 'GPU')}, use unknown"
    unknown = ["unknown"] * (node.gpus - len(node.gpu_percents))
    return "GPU " + ", ".join([*(f"{percent:.0f}%" for percent in node.gpu_percents), *unknown])


def _json_of(part: Part[T], convert: Callable[[T], Json]) -> Json:
    if part.error or part.value is None:
        return {"error": part.error.reason if part.error else ""}
    return convert(part.value)


def _output_as_json(last: LastOutput, now: datetime) -> Json:
    seconds = max(int((now - last.time).total_seconds()), 0) if last.time else None
    return {"time": _time(last.time), "secondsAgo": seconds, "isExact": last.is_exact}


def _counts_as_json(counts: Counts) -> Json:
    return {"byState": counts.by_state, "isPartial": not counts.is_whole}


def _running_as_json(running: RunningTasks) -> Json:
    items = [{"name": task.name, "startTime": _time(task.start_time)} for task in running.oldest_first[:_TASKS_SHOWN]]
    return {"items": items, "isPartial": not running.is_whole}


def _node_as_json(node: NodeUse) -> Json:
    return {
        "name": node.name,
        "cpus": node.cpus,
        "cpuPercent": node.cpu_percent,
        "memoryBytes": node.memory_bytes,
        "usedMemoryBytes": node.used_memory_bytes,
        "gpus": node.gpus,
        "gpuPercents": node.gpu_percents,
    }


def _time(moment: datetime | None) -> str | None:
    return timestamp(moment) if moment else None
