"""The RBAC rules that a ServiceAccount has been granted."""

from metaray.clients.blocking import Api
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind

_CLUSTER_ROLE = Kind(kinds.ROLE.api_version, "ClusterRole", "clusterroles")
_CLUSTER_ROLE_BINDING = Kind(kinds.ROLE.api_version, "ClusterRoleBinding", "clusterrolebindings")


def to_account(api: Api, namespace: str, account: str, where: str = "") -> list[Json]:
    """Those from the bindings of the namespace `where`, or else from the cluster-wide ones."""
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}")

    def is_meant(subject: Json) -> bool:
        if subject["kind"] == "Group":
            return subject["name"] in groups
        is_account = subject["kind"] == "ServiceAccount"
        return is_account and (subject.get("namespace", where), subject["name"]) == (namespace, account)

    def rules_of(role: Json) -> list[Json]:
        if role["kind"] == kinds.ROLE.name:
            found = api.get(kinds.ROLE, where, role["name"])
        else:
            found = api.get(_CLUSTER_ROLE, "", role["name"])
        return dig(found, "rules") or []

    rules = []
    for binding in api.list(kinds.ROLE_BINDING if where else _CLUSTER_ROLE_BINDING, where):
        if any(is_meant(subject) for subject in binding.get("subjects") or []):
            rules += rules_of(binding["roleRef"])
    return rules
