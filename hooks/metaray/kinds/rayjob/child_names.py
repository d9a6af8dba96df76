"""The names that we, or KubeRay, give to a job's children. Whatever has another name is the user's."""

from metaray.kinds.raycluster.child_names import head_service, volcano_pod_group
from metaray.kube import kinds, labels, names
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.request import Parent


def outcome(job: str) -> str:
    """That of a Service while the job ends, and of a ControllerRevision afterwards."""
    return f"{job}-outcome"


def fixed(parent: str) -> dict[Kind, tuple[str, ...]]:
    """Those that are the same for every attempt."""
    return {
        kinds.JOB: (parent, f"{parent}-submit", f"{parent}-stop"),
        kinds.SERVICE: (head_service(parent), outcome(parent)),
        kinds.VOLCANO_POD_GROUP: (volcano_pod_group(parent),),
    }


def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
    name = parent.name
    if kind is kinds.RAY_CLUSTER and labels.POOL in child.labels:
        return child.has_own_name_hash and child.labels.get(labels.HOLDER) == name
    if kind is kinds.RAY_CLUSTER:
        return names.has_suffix(child.name, name) or child.name == parent.status.get("rayClusterName")
    return child.name in fixed(name).get(kind, ())
