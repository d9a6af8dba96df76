"""`authOptions`: Ray's token, and how every container that talks to Ray comes by it."""

import base64
from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.cluster_options import AuthOptions
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features.base import Feature, RayPod
from metaray.kinds.raycluster.ray_auth import ACCOUNT_DIRECTORY, DELEGATED, MODE, TOKEN, TOKEN_PATH, RayAuth
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels, names
from metaray.kube.containers import env_entry, literal, named, variable
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.lookup import Lookup
from metaray.reconcile.sync import Sync

_SECRET_KEY = "auth_token"
_SOURCE_POLL_SECONDS = 2
_ACCOUNT_VOLUME = {"name": "ray-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}

SUPPORTED_FROM, _DELEGATION_FROM, _REQUIRED_FROM = RayRelease(2, 52), RayRelease(2, 55), RayRelease(2, 61)
_HEAD_ALONE_FROM = RayRelease(2, 59)


def planned_auth(cluster: Cluster, secret: str = "", sync: Sync | None = None) -> RayAuth:
    """The auth of a head that is made from the present spec. What the user set in its template wins.

    With a `sync` to read its sources, that includes what the head takes from `envFrom`.
    """
    own = RayAuth.of(cluster.head.pod_spec)
    if sync:
        sourced = [entry for entry in _from_sources(sync, cluster) if not named(own.env, entry["name"])]
        own = RayAuth([*sourced, *own.env], own.mounts)
    added = [entry for entry in _variables(cluster, own, secret) if not named(own.env, entry["name"])]
    mounts = list(own.mounts)
    if named(added, DELEGATED):
        mounts.append((_ACCOUNT_VOLUME, {"mountPath": ACCOUNT_DIRECTORY, "readOnly": True}))
    return RayAuth([*own.env, *added], mounts)


def is_left_to_default(cluster: Cluster) -> bool:
    """Whether the spec leaves it to the operator if the cluster has a token."""
    options = cluster.spec.auth_options
    return not (options and options.mode) and not RayAuth.of(cluster.head.pod_spec).sets_a_mode


def with_token_where_possible(written: Json) -> Json:
    """A spec whose cluster gets a token if its Ray has tokens, unless it or the operator's setting says no."""
    pod_spec = dig(written, "headGroupSpec", "template", "spec") or {}
    if "authOptions" in written or RayAuth.of(pod_spec).sets_a_mode:
        return written
    return written | {"authOptions": {}}


def of_live_pod(cluster: Cluster, pod: Json) -> RayAuth:
    meta = Meta.model_validate(pod["metadata"])
    group = next((g for g in cluster.spec.groups if g.name == meta.labels.get(labels.GROUP)), cluster.head)
    return RayAuth.of(pod["spec"], meta.applied_container or group.ray_container.get("name", ""))


def live_auth(sync: Lookup, cluster: Cluster, pod_name: str) -> RayAuth:
    """The auth of a running pod, which may be older than the spec."""
    pod = sync.get(kinds.POD, pod_name) if pod_name else None
    return of_live_pod(cluster, pod) if pod else planned_auth(cluster)


def for_new_pods(sync: Sync, cluster: Cluster, head: Pod | None, worker: Pod | None) -> RayAuth:
    """New workers follow the running head. A new head follows the workers, where only a default could have changed."""
    leader = head
    if not head and is_left_to_default(cluster):
        leader = worker
    if leader:
        applied = dig(leader.metadata.last_applied, "spec")
        if isinstance(applied, dict):
            return RayAuth.of(applied)
        if live := sync.get(kinds.POD, leader.name):
            return of_live_pod(cluster, live)
    return planned_auth(cluster, _own_secret(sync, cluster) or "", sync)


def provide_secret(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    if missing := _wait_for_sources(sync, draft, cluster):
        return missing
    name = _own_secret(sync, cluster)
    if not name or sync.children.has(kinds.SECRET, name):
        return None
    token = base64.b64encode(sync.random_bytes(32)).decode()
    secret = kinds.SECRET.new(name, {labels.CLUSTER: cluster.name}, stringData={_SECRET_KEY: token})
    if draft.provide(secret, "Ray needs a token") or _follows_at_once(sync, cluster, name):
        return None
    return Wait(Cause.CREATING, "Waiting for the token's Secret")


def has_lost_its_secret(sync: Sync, cluster: Cluster, pod: Pod) -> bool:
    """Whether the pod was created ahead of the token's Secret, whose name somebody else then took."""
    usual, other = child_names.token_secrets(cluster.name)
    if not sync.children.has(kinds.SECRET, other):
        return False
    applied = dig(pod.metadata.last_applied, "spec")
    return isinstance(applied, dict) and _token_variable(usual) in RayAuth.of(applied).env


def _follows_at_once(sync: Sync, cluster: Cluster, secret: str) -> bool:
    """Whether a new cluster's Secret will be there before a kubelet looks for it. It is created just after the pods."""
    has_had_pods = sync.children.pods or sync.parent.status.get("podSerials")
    may_share_the_name = len(cluster.name) >= names.TAIL
    if has_had_pods or may_share_the_name or not sync.facts.writes_can_fail:
        return False
    return sync.is_missing(kinds.SECRET, secret) and not sync.is_under_a_quota()


def configure(pod: RayPod) -> None:
    for container in (pod.ray, *pod.grpc_clients, *pod.sidecars):
        pod.auth.grant(pod.spec, container)


def problems(cluster: Cluster) -> Iterator[Problem]:
    options = cluster.spec.auth_options
    if not options:
        return
    if options.mode == "token" and not cluster.declares(SUPPORTED_FROM):
        yield Problem(("rayVersion",), "must be 2.52.0 or later for authOptions.mode token")
    if options.enable_k8s_token_auth:
        field = ("authOptions", "enableK8sTokenAuth")
        if options.mode != "token":
            yield Problem(field, "needs authOptions.mode token")
        if not cluster.declares(_DELEGATION_FROM):
            yield Problem(field, "needs rayVersion 2.55.0 or later")
        if options.secret_name:
            yield Problem(field, "cannot be combined with authOptions.secretName")
        if cluster.maker:
            yield Problem(field, f"is not supported in a {cluster.maker}")


def _sources(sync: Sync, cluster: Cluster) -> Iterator[tuple[Kind, Json, Json | None]]:
    """Each entry of the head's `envFrom`, with its kind and the object that it names."""
    for source in cluster.head.ray_container.get("envFrom", []):
        for key, kind in (("configMapRef", kinds.CONFIG_MAP), ("secretRef", kinds.SECRET)):
            if name := dig(source, key, "name"):
                yield kind, source[key] | {"prefix": source.get("prefix", "")}, sync.get(kind, name)


def _from_sources(sync: Sync, cluster: Cluster) -> list[Json]:
    """As variables of their own, which every container that talks to Ray can get."""
    found = {}
    for kind, source, obj in _sources(sync, cluster):
        for key, value in (dig(obj, "data") or {}).items():
            name = source["prefix"] + key
            if name not in (MODE, TOKEN, TOKEN_PATH, DELEGATED):
                continue
            reference = {"name": name, "valueFrom": {"secretKeyRef": {"name": source["name"], "key": key}}}
            found[name] = reference if kind is kinds.SECRET else variable(name, literal(value))
    return list(found.values())


def _wait_for_sources(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    """A missing one may turn out to have the token. The head could not start without it anyway."""
    if sync.children.pods or cluster.spec.is_suspended:
        return None
    for kind, source, _ in _sources(sync, cluster):
        if not source.get("optional") and sync.is_missing(kind, source["name"]):
            draft.poll_after(_SOURCE_POLL_SECONDS)
            message = f"{kind.name} {source['name']}, which the head's envFrom names, does not exist"
            return Wait(Cause.CONTAINER_CONFIG_ERROR, message)
    return None


def _own_secret(sync: Sync, cluster: Cluster) -> str | None:
    """The name of the token's Secret, unless there is none or the spec names it.

    It is KubeRay's name, unless a Secret of that name holds no token or holds another cluster's.
    """
    usual, other = child_names.token_secrets(cluster.name)
    options = cluster.spec.auth_options
    is_named = (options and options.secret_name) or env_entry(cluster.head.ray_container, TOKEN)
    if is_named or _token_variable(usual) not in planned_auth(cluster).env:
        return None
    for name in (other, usual):
        if sync.children.has(kinds.SECRET, name):
            return name
    if named(_from_sources(sync, cluster), TOKEN):
        return None
    live = sync.get(kinds.SECRET, usual)
    if not live:
        return usual
    meta = Meta.model_validate(live["metadata"])
    is_anothers = meta.labels.get(labels.CLUSTER, cluster.name) != cluster.name
    return other if is_anothers or not dig(live, "data", _SECRET_KEY) else usual


def _variables(cluster: Cluster, own: RayAuth, secret: str) -> list[Json]:
    """Those that we would give the head. `own` has those that the user has given it."""
    has_options, release = cluster.spec.auth_options is not None, cluster.release
    options = cluster.spec.auth_options or AuthOptions()
    mode = options.mode or cluster.settings.default_auth_mode
    asks_for_a_mode = bool(options.mode) or (has_options and mode == "token")
    if own.sets_a_mode and not asks_for_a_mode:
        # Given only a token, these releases turn auth on in the head alone.
        is_split = release and _HEAD_ALONE_FROM <= release < _REQUIRED_FROM and own.has_token
        return [variable(MODE, "token")] if is_split else []
    if mode == "disabled":
        return [] if release and release < _HEAD_ALONE_FROM else [variable(MODE, "disabled")]
    if options.enable_k8s_token_auth:
        return [variable(MODE, "token"), variable(DELEGATED, "true")]
    first_with_a_token = SUPPORTED_FROM if has_options else _REQUIRED_FROM
    if release and release < first_with_a_token:
        return []
    # For an unknown release too: only a mode makes head and workers agree, and a Ray without auth ignores both.
    name = options.secret_name or secret or names.tail(cluster.name)
    return [variable(MODE, "token"), _token_variable(name)]


def _token_variable(secret: str) -> Json:
    return {"name": TOKEN, "valueFrom": {"secretKeyRef": {"name": secret, "key": _SECRET_KEY}}}


FEATURE = Feature(problems=problems, children=provide_secret, configure=configure)
