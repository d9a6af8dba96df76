"""An object and its descendants with their states, and which of them are worth a line."""

from dataclasses import dataclass
from datetime import datetime

from metaray.kube import kinds
from metaray.kube.wording import counted
from metaray.view import descendants, state, summary
from metaray.view.owner_tree import Resource
from metaray.view.state import NO_STATE, Health, State
from metaray.view.summary import Reference, Summary

_READY_PODS_SHOWN = 10


@dataclass(frozen=True)
class Branch:
    resource: Resource
    state: State
    summary: Summary | None
    """For the five kinds."""
    children: list["Branch"]
    remark: str = ""

    @property
    def trouble(self) -> str:
        """The cause, if it needs attention and the state does not name it."""
        if not self.summary or self.summary.health is not Health.ATTENTION:
            return ""
        return "" if self.summary.cause == self.state.word else self.summary.cause

    @property
    def shown(self) -> list["Branch"]:
        hidden = {branch.resource.meta.uid for branch in self._surplus_pods()}
        hidden |= {run.meta.uid for run in descendants.earlier_runs(self.resource)}
        return [child for child in self.children if child.resource.meta.uid not in hidden]

    @property
    def not_shown(self) -> str:
        if pods := self._surplus_pods():
            return f"and {counted(len(pods), 'more ready pod')}"
        if runs := descendants.earlier_runs(self.resource):
            return f"and {counted(len(runs), 'earlier run')}"
        return ""

    def summaries_of(self, kind: kinds.Kind) -> list[Summary]:
        return [child.summary for child in self.children if child.summary and child.resource.kind is kind]

    def _surplus_pods(self) -> list["Branch"]:
        pods = [child for child in self.children if child.resource.kind is kinds.POD]
        ready = [pod for pod in pods if pod.state.word == "Ready" or pod.state is state.IDLE_WORKER]
        return ready[_READY_PODS_SHOWN:]


def of(root: Resource, now: datetime) -> Branch:
    ray_objects = (resource for resource in root.with_descendants() if resource.kind in kinds.RAY)
    return _branch(root, summary.together((summary.of(each.kind, each.json) for each in ray_objects), now))


def _branch(resource: Resource, summaries: dict[Reference, Summary]) -> Branch:
    own = summaries.get(_reference(resource))
    children, idle = [], set(state.idle_workers(resource))
    for child in resource.children:
        if child.is_borrowed and own and _reference(child) not in own.needs:
            children.append(Branch(child, NO_STATE, None, [], "used earlier"))
        elif child.kind is kinds.POD and child.meta.name in idle and not child.meta.is_terminating:
            children.append(Branch(child, state.IDLE_WORKER, None, []))
        else:
            children.append(_branch(child, summaries))
    return Branch(resource, own.state if own else state.of_child(resource), own, children)


def _reference(resource: Resource) -> Reference:
    return Reference(resource.kind, resource.meta.namespace, resource.meta.name)
