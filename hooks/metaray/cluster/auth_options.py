"""`authOptions`: Ray's token, and how every container that talks to Ray comes by it."""

import base64
import binascii
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from metaray.api.base import Problem
from metaray.cluster.view import Cluster
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.kube import containers, kinds, labels, names
from metaray.kube.containers import env_entry, named, variable
from metaray.kube.json import Json, dig, pick

_MODE, _TOKEN, _TOKEN_PATH = "RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"
_DELEGATED = "RAY_ENABLE_K8S_TOKEN_AUTH"
_SECRET_KEY = "auth_token"
_ACCOUNT_DIRECTORY = "/var/run/secrets/ray.io/serviceaccount"
_ACCOUNT_VOLUME = {"name": "ray-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}

_SUPPORTED_FROM, _DELEGATION_FROM, _REQUIRED_FROM = (2, 52), (2, 55), (2, 61)


@dataclass(frozen=True)
class Access:
    """The variables and mounts with which the head authenticates."""

    env: list[Json]
    mounts: list[tuple[Json, Json]]
    """Each volume with its mount."""

    @classmethod
    def of(cls, pod_spec: Json) -> "Access":
        ray = pod_spec["containers"][0]
        env = [entry for entry in ray.get("env", []) if entry["name"].startswith(("RAY_AUTH_", _DELEGATED))]
        files = [f"{_ACCOUNT_DIRECTORY}/token", (named(env, _TOKEN_PATH) or {}).get("value", "")]
        mounts = [
            (volume, mount)
            for mount in ray.get("volumeMounts", [])
            if any(PurePosixPath(file).is_relative_to(mount["mountPath"]) for file in files)
            and (volume := named(pod_spec.get("volumes", []), mount["name"]))
        ]
        return cls(list({entry["name"]: entry for entry in env}.values()), mounts)

    @property
    def is_delegated(self) -> bool:
        """Whether Kubernetes checks callers, so that the cluster has no token of its own."""
        return (named(self.env, _DELEGATED) or {}).get("value", "").lower() in ("true", "1")

    def grant(self, pod_spec: Json, container: Json) -> None:
        containers.append_absent(container, "env", *self.env)
        for volume, mount in self.mounts:
            containers.mount(pod_spec, container, volume, mount["mountPath"], **pick(mount, "readOnly", "subPath"))

    def token(self, sync: Sync) -> str:
        entry = named(self.env, _TOKEN) or {}
        reference = dig(entry, "valueFrom", "secretKeyRef") or self._mounted_secret()
        if "value" in entry or not reference.get("name"):
            return str(entry.get("value", "")).strip()
        encoded = dig(sync.get(kinds.SECRET, reference["name"]), "data", reference["key"]) or ""
        try:
            return base64.b64decode(encoded).decode().strip()
        except (binascii.Error, UnicodeError):
            return ""

    def _mounted_secret(self) -> Json:
        path = PurePosixPath((named(self.env, _TOKEN_PATH) or {}).get("value", ""))
        for volume, mount in self.mounts:
            if "secret" in volume and path.is_relative_to(mount["mountPath"]):
                file = mount.get("subPath") or str(path.relative_to(mount["mountPath"]))
                key = next((item["key"] for item in volume["secret"].get("items", []) if item["path"] == file), file)
                return {"name": volume["secret"].get("secretName"), "key": key}
        return {}


def planned_access(cluster: Cluster) -> Access:
    """The access of a head that is made from the present spec. What the user set in its template wins."""
    own = Access.of(cluster.head.pod_spec)
    added = [entry for entry in _variables(cluster, is_users=bool(own.env)) if not named(own.env, entry["name"])]
    account = (_ACCOUNT_VOLUME, {"mountPath": _ACCOUNT_DIRECTORY, "readOnly": True})
    return Access([*own.env, *added], [*own.mounts, *([account] if named(added, _DELEGATED) else [])])


def is_on_by_default(cluster: Cluster) -> bool:
    """Whether token auth is on although the spec does not say so."""
    options, has_own = cluster.spec.auth_options, bool(Access.of(cluster.head.pod_spec).env)
    return not (options and options.mode) and variable(_MODE, "token") in _variables(cluster, is_users=has_own)


def live_access(sync: Sync, cluster: Cluster, head_pod: str) -> Access:
    """The access of the running head, which may be older than the spec."""
    pod = sync.get(kinds.POD, head_pod) if head_pod else None
    return Access.of(pod["spec"]) if pod else planned_access(cluster)


def provide_secret(sync: Sync, draft: Draft, cluster: Cluster) -> bool:
    """Says whether the token's Secret exists, or is not ours to make."""
    name, options = names.tail(cluster.name), cluster.spec.auth_options
    ours = _token_variable(name) in planned_access(cluster).env and not env_entry(cluster.head.ray_container, _TOKEN)
    if not ours or (options and options.secret_name) or sync.children.has(kinds.SECRET, name):
        return True
    token = base64.b64encode(sync.random_bytes(32)).decode()
    secret = kinds.SECRET.new(name, {labels.CLUSTER: cluster.name}, stringData={_SECRET_KEY: token})
    return draft.provide(secret, "Ray needs a token")


def problems(cluster: Cluster) -> Iterator[Problem]:
    options, version = cluster.spec.auth_options, cluster.declared_version or (0, 0)
    if not options:
        return
    if options.mode == "token" and version < _SUPPORTED_FROM:
        yield Problem(("rayVersion",), "must be 2.52.0 or later for authOptions.mode token")
    if options.enable_k8s_token_auth:
        field = ("authOptions", "enableK8sTokenAuth")
        if options.mode != "token":
            yield Problem(field, "needs authOptions.mode token")
        if version < _DELEGATION_FROM:
            yield Problem(field, "needs rayVersion 2.55.0 or later")
        if options.secret_name:
            yield Problem(field, "cannot be combined with authOptions.secretName")
        if cluster.origin != "RayCluster":
            yield Problem(field, f"is not supported in a {cluster.origin}")


def _variables(cluster: Cluster, *, is_users: bool) -> list[Json]:
    options, version = cluster.spec.auth_options, cluster.version
    if options and options.mode == "disabled":
        return [] if version and version < _REQUIRED_FROM else [variable(_MODE, "disabled")]
    if options and options.enable_k8s_token_auth:
        return [variable(_MODE, "token"), variable(_DELEGATED, "true")]
    if is_users and not options:
        return []
    token = _token_variable((options and options.secret_name) or names.tail(cluster.name))
    if not version:  # from 2.61 a token alone turns auth on, and earlier releases ignore it
        return [token]
    return [variable(_MODE, "token"), token] if version >= (_SUPPORTED_FROM if options else _REQUIRED_FROM) else []


def _token_variable(secret: str) -> Json:
    return {"name": _TOKEN, "valueFrom": {"secretKeyRef": {"name": secret, "key": _SECRET_KEY}}}
