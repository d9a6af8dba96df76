"""Label and annotation keys. Other tools read those under ray.io, and users' objects store all of them."""

CLUSTER = "ray.io/cluster"
GROUP = "ray.io/group"
NODE_TYPE = "ray.io/node-type"
IDENTIFIER = "ray.io/identifier"
IS_RAY_NODE = "ray.io/is-ray-node"
SERVE = "ray.io/serve"
ORIGIN_KIND = "ray.io/originated-from-crd"
ORIGIN_NAME = "ray.io/originated-from-cr-name"
SUBMISSION_MODE = "ray.io/job-submission-mode"
REPLICA_INDEX = "ray.io/worker-group-replica-index"
REPLICA_NAME = "ray.io/worker-group-replica-name"
HOST_INDEX = "ray.io/replica-host-index"
CRON_JOB = "ray.io/cronjob-name"
NO_HEAD_RESTART = "ray.io/disable-provisioned-head-restart"
APP_NAME = "app.kubernetes.io/name"
INSTANCE = "app.kubernetes.io/instance"
PART_OF = "app.kubernetes.io/part-of"
CREATED_BY = "app.kubernetes.io/created-by"

SERIAL = "metaray.io/serial"
TEMPLATE_HASH = "metaray.io/template-hash"
ATTEMPT = "metaray.io/attempt"
ATTEMPT_KEY = "metaray.io/attempt-key"
OWN_COMMAND = "metaray.io/own-command"
AWAITED_NODES = "metaray.io/awaited-nodes"
HELPER_OF = "metaray.io/helper-of"
RECORD = "metaray.io/record"
POOL = "metaray.io/pool"
RUNTIME_ENV = "metaray.io/runtime-env"
QUEUED_FOR = "metaray.io/queued-for"
QUEUE_PRIORITY = "metaray.io/queue-priority"
HOLDER = "metaray.io/job"
HOLDER_UID = "metaray.io/job-uid"
HANDED_OVER = "metaray.io/handed-over"
MADE_FROM = "metaray.io/made-from"
DOWNLOAD = "metaray.io/download"
NEEDS_CLEANUP = "metaray.io/needs-cleanup"
BEFORE_HEAD = "metaray.io/before-head"
SETTLED = "metaray.io/settled"
ARCHIVED = "metaray.io/archived"
EXPIRED = "metaray.io/expired"
SPEC = "metaray.io/spec"
NAME_HASH = "metaray.io/name-hash"
OWNERS_VALUES = "metaray.io/owners-values"
SUCCESSORS_VALUES = "metaray.io/successors-values"
SERVE_PROXY = "metaray.io/serve-proxy"
SERVE_PORTS = "metaray.io/serve-ports"
SERVE_OPTIONS = "metaray.io/serve-options-hash"
OFFERED_PORTS = "metaray.io/offered-ports"
VERSION = "metaray.io/version"
CONTENT_HASH = "metaray.io/content-hash"
RETRY_VERSION = "metaray.io/retry-version"
STOP = "metaray.io/stop"
RERUN_OF = "metaray.io/rerun-of"
CREATION_ID = "metaray.io/creation-id"
WATCH_NAMESPACE = "metaray.io/watch-namespace"
HOOKS_URL = "metaray.io/hooks-url"
COMPONENT = "metaray.io/component"
VARIABLE_NAMES = "metaray.io/variables"
"""On a job. Without it, a later run from the job's YAML could not say which values it lacks."""
MADE_FOR = "metaray.io/made-for"
"""On a Secret: the revision of the service that its patch applies to. Until that has passed, the patch may come."""
OWN_SERVE_SERVICE = "metaray.io/serve-service"
"""Asks a RayService's cluster for a serve Service of its own, which a route can give a weight."""

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
CONTROLLER_UID = "controller-uid"
JOB_UID = "batch.kubernetes.io/controller-uid"
LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration"

CREATED_BY_OPERATOR = {CREATED_BY: "kuberay-operator"}

_NOT_INHERITED = (CONTROLLER_UID, JOB_UID, LAST_APPLIED, "kubectl.kubernetes.io/last-applied-configuration")
_TRACKING = (
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "helm.sh/hook",
    "applyset.kubernetes.io/",
    "config.k8s.io/owning-inventory",
    "kapp.k14s.io/",
    "objectset.rio.cattle.io/",
)
_KEPT_BY_ARGO = {
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
    "argocd.argoproj.io/sync-options": "Prune=false",
}
"""Argo CD may track by `app.kubernetes.io/instance`, which people also select by. So that label stays, with these."""


def inheritable(entries: dict[str, str]) -> dict[str, str]:
    """A parent's labels or annotations, less the bookkeeping that is true of the parent alone."""
    return {
        key: value for key, value in entries.items() if key not in _NOT_INHERITED and not key.startswith("metaray.io/")
    }


def passed_down(labels: dict[str, str], annotations: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """What a child takes over from its parent. With a GitOps tool's keys it would pass for an object to prune."""
    labels, annotations = _untracked(labels), _untracked(annotations)
    if INSTANCE in labels:
        annotations |= _KEPT_BY_ARGO
    return labels, annotations


def _untracked(entries: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in inheritable(entries).items() if not key.startswith(_TRACKING)}


def origin(kind: str, name: str) -> dict[str, str]:
    return {ORIGIN_KIND: kind, ORIGIN_NAME: name}
