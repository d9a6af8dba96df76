"""`networkPolicy`: a NetworkPolicy for the head and for each worker group."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.cluster_options import NetworkPolicyOptions, NetworkRules
from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features.base import Feature, gate_problems
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels, names
from metaray.kube.json import Json, present
from metaray.kube.schema import Path
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def provide_policies(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    options = cluster.spec.network_policy
    policies = [_policy(cluster, options, group) for group in cluster.spec.groups] if options else []
    exist = [draft.provide(policy, "networkPolicy is set") for policy in policies]
    draft.drop_unwanted(kinds.NETWORK_POLICY, "the spec no longer asks for it")
    return None if all(exist) else Wait(Cause.CREATING, "Waiting for the NetworkPolicies")


def problems(cluster: Cluster) -> Iterator[Problem]:
    options = cluster.spec.network_policy
    if not options:
        return
    yield from gate_problems(cluster, "RayClusterNetworkPolicy", "networkPolicy")
    places: list[tuple[Path, NetworkRules]] = [(("head",), options.head), (("worker",), options.worker)]
    places += [(("workerGroups", index), rules) for index, rules in enumerate(options.worker_groups)]
    for path, rules in places:
        if rules.ingress_rules and options.mode == "DenyAllEgress":
            yield Problem(("networkPolicy", *path, "ingressRules"), "has no effect in the mode DenyAllEgress")
        if rules.egress_rules and options.mode == "DenyAllIngress":
            yield Problem(("networkPolicy", *path, "egressRules"), "has no effect in the mode DenyAllIngress")
    groups = [group.name for group in cluster.spec.worker_group_specs]
    for index, entry in enumerate(options.worker_groups):
        if entry.group_name not in groups:
            yield Problem(("networkPolicy", "workerGroups", index, "groupName"), "names no worker group")
    for index, name in enumerate(groups):
        if not names.is_dns_1123(name):
            yield Problem(("workerGroupSpecs", index, "groupName"), "must be a DNS label to name a NetworkPolicy")


def _policy(cluster: Cluster, options: NetworkPolicyOptions, group: GroupSpec) -> Json:
    selector = {labels.CLUSTER: cluster.name, labels.NODE_TYPE: group.node_type}
    if group.is_head:
        name, rules = child_names.network_policy(cluster.name, None), options.head
    else:
        name = child_names.network_policy(cluster.name, group.name)
        rules = next((entry for entry in options.worker_groups if entry.group_name == group.name), options.worker)
        selector[labels.GROUP] = group.name
    peers = [_pods({labels.CLUSTER: cluster.name})]
    spec: Json = {"podSelector": {"matchLabels": selector}, "policyTypes": []}
    if options.mode != "DenyAllEgress":
        helpers = [_from_helpers(cluster)] if group.is_head else []
        spec["policyTypes"].append("Ingress")
        spec["ingress"] = [{"from": peers}, *helpers, *map(_as_stored, rules.ingress_rules)]
    if options.mode != "DenyAllIngress":
        spec["policyTypes"].append("Egress")
        spec["egress"] = [{"to": peers}, *map(_as_stored, rules.egress_rules)]
    return kinds.NETWORK_POLICY.new(name, cluster.labels | {labels.GROUP: group.name}, spec=spec)


def _from_helpers(cluster: Cluster) -> Json:
    peers = [_pods({labels.HELPER_OF: cluster.name})]
    if cluster.origin == "RayJob" and cluster.meta.labels.get(labels.SUBMISSION_MODE) == "K8sJobMode":
        peers.insert(0, _pods(labels.origin("RayJob", cluster.meta.labels.get(labels.ORIGIN_NAME, ""))))
    return {"from": peers, "ports": [{"protocol": "TCP", "port": cluster.dashboard_port}]}


def _pods(match: dict[str, str]) -> Json:
    return {"podSelector": {"matchLabels": match}}


def _as_stored(rule: Json) -> Json:
    """Rules are replaced whole, so one without the API server's defaults would be written again in every sync."""
    peers = {key: [_peer(peer) for peer in rule.get(key, [])] for key in ("from", "to")}
    return present(**peers, ports=[{"protocol": "TCP", **port} for port in rule.get("ports", [])])


def _peer(peer: Json) -> Json:
    return {key: present(**value) if isinstance(value, dict) else value for key, value in peer.items()}


FEATURE = Feature(problems=problems, children=provide_policies)
