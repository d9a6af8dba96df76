"""`authOptions`: Ray's token, and how every container that talks to Ray comes by it."""

import base64
from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.cluster.features.base import Feature, RayPod
from metaray.cluster.ray_auth import ACCOUNT_DIRECTORY, DELEGATED, MODE, TOKEN, RayAuth
from metaray.cluster.ray_release import RayRelease
from metaray.cluster.raycluster import Cluster
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.kube import kinds, labels, names
from metaray.kube.containers import env_entry, named, variable
from metaray.kube.json import Json

_SECRET_KEY = "auth_token"
_ACCOUNT_VOLUME = {"name": "ray-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}

_SUPPORTED_FROM, _DELEGATION_FROM, _REQUIRED_FROM = RayRelease(2, 52), RayRelease(2, 55), RayRelease(2, 61)


def planned_auth(cluster: Cluster) -> RayAuth:
    """The auth of a head that is made from the present spec. What the user set in its template wins."""
    own = RayAuth.of(cluster.head.pod_spec)
    added = [entry for entry in _variables(cluster, is_users=bool(own.env)) if not named(own.env, entry["name"])]
    account = (_ACCOUNT_VOLUME, {"mountPath": ACCOUNT_DIRECTORY, "readOnly": True})
    return RayAuth([*own.env, *added], [*own.mounts, *([account] if named(added, DELEGATED) else [])])


def is_on_by_default(cluster: Cluster) -> bool:
    """Whether token auth is on although the spec does not say so."""
    options, has_own = cluster.spec.auth_options, bool(RayAuth.of(cluster.head.pod_spec).env)
    return not (options and options.mode) and variable(MODE, "token") in _variables(cluster, is_users=has_own)


def live_auth(sync: Sync, cluster: Cluster, head_pod: str) -> RayAuth:
    """The auth of the running head, which may be older than the spec."""
    pod = sync.get(kinds.POD, head_pod) if head_pod else None
    return RayAuth.of(pod["spec"]) if pod else planned_auth(cluster)


def configure(pod: RayPod) -> None:
    for container in (pod.ray, *pod.grpc_clients, *pod.sidecars):
        pod.auth.grant(pod.spec, container)


def provide_secret(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    name, options = names.tail(cluster.name), cluster.spec.auth_options
    ours = _token_variable(name) in planned_auth(cluster).env and not env_entry(cluster.head.ray_container, TOKEN)
    if not ours or (options and options.secret_name) or sync.children.has(kinds.SECRET, name):
        return None
    token = base64.b64encode(sync.random_bytes(32)).decode()
    secret = kinds.SECRET.new(name, {labels.CLUSTER: cluster.name}, stringData={_SECRET_KEY: token})
    exists = draft.provide(secret, "Ray needs a token")
    return None if exists else Wait(Cause.CREATING, "Waiting for the token's Secret")


def problems(cluster: Cluster) -> Iterator[Problem]:
    options = cluster.spec.auth_options
    if not options:
        return
    if options.mode == "token" and not cluster.declares(_SUPPORTED_FROM):
        yield Problem(("rayVersion",), "must be 2.52.0 or later for authOptions.mode token")
    if options.enable_k8s_token_auth:
        field = ("authOptions", "enableK8sTokenAuth")
        if options.mode != "token":
            yield Problem(field, "needs authOptions.mode token")
        if not cluster.declares(_DELEGATION_FROM):
            yield Problem(field, "needs rayVersion 2.55.0 or later")
        if options.secret_name:
            yield Problem(field, "cannot be combined with authOptions.secretName")
        if cluster.origin != "RayCluster":
            yield Problem(field, f"is not supported in a {cluster.origin}")


def _variables(cluster: Cluster, *, is_users: bool) -> list[Json]:
    options, release = cluster.spec.auth_options, cluster.release
    if options and options.mode == "disabled":
        return [] if release and release < _REQUIRED_FROM else [variable(MODE, "disabled")]
    if options and options.enable_k8s_token_auth:
        return [variable(MODE, "token"), variable(DELEGATED, "true")]
    if is_users and not options:
        return []
    token = _token_variable((options and options.secret_name) or names.tail(cluster.name))
    if not release:  # from 2.61 a token alone turns auth on, and earlier releases ignore it
        return [token]
    return [variable(MODE, "token"), token] if release >= (_SUPPORTED_FROM if options else _REQUIRED_FROM) else []


def _token_variable(secret: str) -> Json:
    return {"name": TOKEN, "valueFrom": {"secretKeyRef": {"name": secret, "key": _SECRET_KEY}}}


FEATURE = Feature(problems=problems, children=provide_secret, configure=configure)
