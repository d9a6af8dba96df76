"""Removes the benchmarks' namespaces, and returns once the control plane is at rest. No operator may be running.

The garbage collector and the namespace controller make only some tens of requests a second. So the objects are removed
in etcd, where no finalizer holds them either.
"""

from __future__ import annotations

import re

import cost
from etcd import Etcd
from kube import Kube, path, until
from kubelet import NODE

NAMESPACE = "bench-[a-z0-9]{5}"
KEY = re.compile(rf"/registry/(?P<folder>.+)/{NAMESPACE}/[^/]+|/registry/(?P<own>namespaces)/{NAMESPACE}")
ORDER = (
    *("namespaces", "endpointslices", "services/endpoints", "services/specs", "controllerrevisions", "secrets"),
    *("pods", "jobs", "ray.io/rayclusters"),
)
"""Without the namespace nothing is made again. The garbage collector looks into each object that outlives its owner."""


def release_what_is_real(kube: Kube, namespace: str) -> None:
    """Containers must stop, and the addresses of Services be given back."""
    real_pods = f"{path('pods', namespace)}?fieldSelector=spec.nodeName!={NODE}"
    kube.call("DELETE", f"{real_pods}&gracePeriodSeconds=1")
    until(lambda: not kube.call("GET", real_pods)["items"], 120, "the pods to go", 0.2)
    with_address = "fieldSelector=spec.clusterIP!=None,spec.type!=ExternalName"
    kube.call("DELETE", f"{path('services', namespace)}?{with_address}")


def keys_left(etcd: Etcd) -> list[str]:
    folders = {found[0]: found["folder"] or found["own"] for found in map(KEY.fullmatch, etcd.all_keys()) if found}
    rank = {folder: number for number, folder in enumerate(ORDER)}
    return sorted(folders, key=lambda key: rank.get(folders[key], len(rank)))


def main() -> None:
    kube, etcd = Kube(), Etcd()
    for namespace in kube.items("namespaces", None):
        if re.fullmatch(NAMESPACE, namespace["metadata"]["name"]):
            release_what_is_real(kube, namespace["metadata"]["name"])
    while keys := keys_left(etcd):
        for key in keys:
            etcd.delete(key)
    until(cost.control_plane_is_at_rest, 3600, "the control plane to come to rest", 0)


if __name__ == "__main__":
    main()
