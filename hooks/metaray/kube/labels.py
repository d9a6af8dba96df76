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
CREATED_BY = "app.kubernetes.io/created-by"

SERIAL = "metaray.io/serial"
TEMPLATE_HASH = "metaray.io/template-hash"
ATTEMPT = "metaray.io/attempt"
AWAITED_NODES = "metaray.io/awaited-nodes"
HELPER_OF = "metaray.io/helper-of"
RECORD = "metaray.io/record"
EXPIRED = "metaray.io/expired"
SPEC = "metaray.io/spec"
NAME_HASH = "metaray.io/name-hash"
OWNERS_VALUES = "metaray.io/owners-values"
SERVE_PROXY = "metaray.io/serve-proxy"

CONTROLLER_UID = "controller-uid"
LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration"

CREATED_BY_OPERATOR = {CREATED_BY: "kuberay-operator"}

_NOT_INHERITED = (CONTROLLER_UID, LAST_APPLIED, "kubectl.kubernetes.io/last-applied-configuration")


def inheritable(entries: dict[str, str]) -> dict[str, str]:
    """A parent's labels or annotations, less the bookkeeping that is true of the parent alone."""
    return {
        key: value for key, value in entries.items() if key not in _NOT_INHERITED and not key.startswith("metaray.io/")
    }


def origin(kind: str, name: str) -> dict[str, str]:
    return {ORIGIN_KIND: kind, ORIGIN_NAME: name}
