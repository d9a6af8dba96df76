"""The head's `ray.io/serve` label, which puts it behind the serve Service while its proxy answers.

A pod's own hook cannot relabel it, so a decorator does.
"""

from metaray.kinds.raycluster.template import probes
from metaray.kube import kinds, labels
from metaray.kube.containers import main_container
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object, first_name
from metaray.protocol.pod import Pod
from metaray.protocol.response import Answer
from metaray.reconcile.facts import AskProxy
from metaray.reconcile.sync import Sync

SELECTOR = {labels.NODE_TYPE: "head", labels.SERVE: None}
_EAGER_FOR_SECONDS = 180


def decide(sync: Sync) -> Answer:
    found = sync.get(kinds.POD, sync.meta.name)
    cluster = sync.get_object(kinds.RAY_CLUSTER, sync.meta.labels.get(labels.CLUSTER, "")) if found else None
    if not found or not cluster or cluster.metadata.labels.get(labels.ORIGIN_KIND) != "RayService":
        return Answer({})
    service = sync.get_object(kinds.RAY_SERVICE, cluster.metadata.labels.get(labels.ORIGIN_NAME, ""))
    pod = Pod.model_validate(found)
    if not service or not pod.is_alive or not sync.settings.serves(sync.meta.namespace):
        return Answer({})
    was_serving = pod.metadata.labels.get(labels.SERVE) == "true"
    is_excluded = bool(service.spec.get("excludeHeadPodFromServeSvc"))
    if is_excluded:
        serves, why = False, "it is excluded"
    elif _answers(sync, pod, _serve_port(cluster, pod, found), tries=2 if was_serving else 1):
        serves, why = True, "its proxy answers"
    else:
        serves, why = False, "its proxy does not answer"
    is_young = sync.seconds_since(pod.metadata.creation_timestamp or sync.now) < _EAGER_FOR_SECONDS
    is_awaited = pod.is_ready and is_young and not serves and not is_excluded
    value = "true" if serves else "false"
    body = {"labels": {labels.SERVE: value}, "resyncAfterSeconds": 0.3 if is_awaited else 2}
    if serves == was_serving:
        return Answer(body)
    return Answer(body, [f"Set {labels.SERVE} to {value}: {why}"])


def _serve_port(cluster: Object, pod: Pod, found: Json) -> int:
    in_spec = first_name(dig(cluster.spec, "headGroupSpec", "template", "spec", "containers"))
    ray = main_container(found["spec"], pod.metadata.applied_container or in_spec)
    return probes.proxy_port(cluster.metadata, ray)


def _answers(sync: Sync, pod: Pod, port: int, tries: int) -> bool:
    """One slow answer does not take a serving head out of the Service, where it may be the only pod."""
    questions = (AskProxy(sync.meta.namespace, pod.name, pod.status.pod_ip, port, turn) for turn in range(tries))
    return bool(pod.status.pod_ip) and any(sync.facts.ask(question).code == 200 for question in questions)
