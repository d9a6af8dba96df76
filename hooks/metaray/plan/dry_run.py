"""The children that a manifest would get, found by calling the real hooks while everything goes well."""

import json
import uuid
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

from metaray.api.base import ParentStatus, timestamp
from metaray.api.causes import Cause
from metaray.api.raycronjob import RayCronJobSpec
from metaray.kinds.raycronjob.validation import schedule_of
from metaray.kube import kinds, labels
from metaray.kube.json import Json, digest, pick
from metaray.protocol.request import CompositeRequest
from metaray.protocol.response import NotOurs
from metaray.reconcile.facts import AskRay, Get, List, Query, RayReply
from metaray.reconcile.request_facts import RequestFacts
from metaray.reconcile.sync import Sync, read_spec
from metaray.routes import ROUTES
from metaray.settings import Settings

TOKEN = "<generated for each cluster>"
_ROUNDS = 60
_READY = [{"type": "Ready", "status": "True"}]
_ANY_CLUSTER = {"headGroupSpec": {"template": {"spec": {"containers": [{"name": "ray", "image": "<the head's>"}]}}}}
_READY_CLUSTER = {"state": "ready", "head": {"podName": "head"}}


class _Assumed(RequestFacts):
    """Whatever a manifest refers to exists, and Ray is up with nothing to do."""

    def __init__(self, request: CompositeRequest, clusters: dict[str, Json], jobs: Json) -> None:
        super().__init__(request)
        self._clusters, self._jobs = clusters, jobs

    def ask(self, query: Query) -> Any:
        if isinstance(query, Get) and query.kind is kinds.RAY_CLUSTER:
            return super().ask(query) or self._clusters.get(query.name)
        if isinstance(query, List) and f"{labels.SERVE}=true" in query.labels:
            return [kinds.POD.new("head", status={"phase": "Running"})]
        if isinstance(query, AskRay):
            return RayReply(200, self._serve()) if query.path.startswith("api/serve") else RayReply(404)
        return super().ask(query)

    def _serve(self) -> Json:
        """Serve runs whatever a Job was to send it."""
        for job in self._jobs.values():
            config = json.loads(job["spec"]["template"]["spec"]["containers"][0]["command"][-1])["config"]
            running = {"application": {"status": "RUNNING", "deployed_app_config": config}}
            return {**config, "applied_config_id": config["config_id"], "applications": running}
        return {}


def as_parent(manifest: Json, namespace: str) -> Json:
    """A manifest as the API server would store it, without what an export from a cluster adds."""
    metadata = {"namespace": namespace, **pick(manifest["metadata"], "name", "namespace", "labels", "annotations")}
    metadata.setdefault("name", f"{manifest['metadata'].get('generateName', '')[:58]}xxxxx")
    identity = f"{manifest['kind']}/{metadata['namespace']}/{metadata['name']}".encode(errors="replace").decode()
    metadata |= {"uid": str(uuid.uuid5(uuid.NAMESPACE_URL, identity)), "generation": 1}
    version = next(kind.api_version for kind in kinds.CHILDREN if kind.name == manifest["kind"])
    return {"apiVersion": version, "kind": manifest["kind"], "metadata": metadata, "spec": manifest.get("spec", {})}


def sync_of(parent: Json, children: dict[str, Json], settings: Settings) -> Sync:
    request = CompositeRequest.model_validate({"parent": parent, "children": children})
    now = datetime.now(UTC)
    return Sync(request.parent, request.children, request.controller, settings, now, bytes, RequestFacts(request))


class DryRun:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._clusters: dict[str, Json] = {}
        self.too_large = ""
        """A sentence on the first child that could not be created for its size."""

    def children_of(self, parent: Json) -> list[Json]:
        """Each child as it is first asked for, followed by its own children."""
        created = datetime.now(UTC)
        parent["metadata"]["creationTimestamp"] = timestamp(created)
        now = self._time_of_first_child(parent, created)
        observed = self._provide_selected(parent)
        planned: list[Json] = []
        for _ in range(_ROUNDS):
            try:
                answer = self._sync(parent, observed, now)
            except NotOurs:
                break
            new = [child for child in answer["children"] if _is_new(child, observed)]
            if not new and answer["status"] == parent.get("status"):
                break
            parent["status"] = answer["status"]
            for child in new:
                stored, descendants = self._create(child)
                observed.setdefault(kinds.kind_of(child).key, {})[child["metadata"]["name"]] = stored
                planned += [_for_reading(child), *descendants]
        wait = ParentStatus.from_stored(parent.get("status", {})).wait
        if wait and wait.cause is Cause.CHILD_TOO_LARGE and not self.too_large:
            self.too_large = wait.message
        if parent["kind"] == kinds.RAY_CLUSTER.name:
            self._clusters[parent["metadata"]["name"]] = parent
        return planned

    def _time_of_first_child(self, parent: Json, created: datetime) -> datetime:
        """A cron job has none before its first tick."""
        if parent["kind"] != kinds.RAY_CRON_JOB.name:
            return created
        spec = read_spec(RayCronJobSpec, parent["spec"], {}).model
        if not spec:
            return created
        return schedule_of(spec, self._settings).next(created.replace(microsecond=0)) or created

    def _provide_selected(self, parent: Json) -> dict[str, Json]:
        """Has the cluster that a job selects exist. Returns the job's first children: the cluster from its pool."""
        selector = parent["spec"].get("clusterSelector", {})
        if name := selector.get(labels.CLUSTER):
            self._clusters.setdefault(name, kinds.RAY_CLUSTER.new(name, spec=_ANY_CLUSTER, status=_READY_CLUSTER))
        if parent["kind"] != kinds.RAY_JOB.name or not selector.get(labels.POOL):
            return {}
        handed = self._from_pool(selector[labels.POOL], parent["metadata"]["name"])
        return {kinds.RAY_CLUSTER.key: {handed["metadata"]["name"]: handed}}

    def _sync(self, parent: Json, observed: dict[str, Json], now: datetime) -> Json:
        request = CompositeRequest.model_validate({"parent": parent, "children": observed})
        facts = _Assumed(request, self._clusters, observed.get(kinds.JOB.key, {}))
        sync = Sync(request.parent, request.children, request.controller, self._settings, now, bytes, facts)
        return ROUTES[f"/{parent['kind'].lower()}/sync"].decide(sync).body

    def _from_pool(self, pool: str, job: str) -> Json:
        """A spare of that pool if it is among the manifests, and otherwise a stand-in."""
        spares = (c for c in self._clusters.values() if c["metadata"].get("labels", {}).get(labels.POOL) == pool)
        name = f"{pool}-xxxxx"
        label_set = {labels.POOL: pool, labels.HOLDER: job, labels.ATTEMPT: "1"}
        spare = next(spares, kinds.RAY_CLUSTER.new(name, spec=_ANY_CLUSTER))
        annotations = pick(spare["metadata"].get("annotations", {}), labels.RUNTIME_ENV)
        annotations[labels.NAME_HASH] = digest(name)
        cluster = kinds.RAY_CLUSTER.new(name, label_set, annotations, spec=spare["spec"], status=_READY_CLUSTER)
        self._clusters[name] = cluster
        return cluster

    def _create(self, child: Json) -> tuple[Json, list[Json]]:
        if child["apiVersion"] == "ray.io/v1":
            stored = as_parent(child, child["metadata"]["namespace"])
            return stored, self.children_of(stored)
        stored = {**child, "status": {"phase": "Running", "conditions": _READY}}
        if kinds.kind_of(child).in_place:
            stored["metadata"] = {**child["metadata"], "annotations": {labels.LAST_APPLIED: json.dumps(child)}}
        return stored, []


def _is_new(child: Json, observed: dict[str, Json]) -> bool:
    if child["kind"] == kinds.EVENT.name:
        return False
    return child["metadata"]["name"] not in observed.get(kinds.kind_of(child).key, {})


def _for_reading(child: Json) -> Json:
    child = deepcopy(child)
    del child["metadata"]["labels"][labels.CONTROLLER_UID]
    child["metadata"].get("annotations", {}).pop(labels.RECORD, None)  # it holds the time
    if "stringData" in child:
        child["stringData"] = dict.fromkeys(child["stringData"], TOKEN)
    return child
