"""The kinds of object that metaray makes or reads."""

from dataclasses import dataclass
from functools import cached_property

from metaray.kube.json import Json, present


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    in_place: bool = False
    """Whether Metacontroller updates a child of this kind. It never touches the others after creating them."""
    optional: bool = False
    """Whether the kind comes from a CRD that a cluster may lack."""

    @cached_property
    def key(self) -> str:
        """Its name in a hook request."""
        return f"{self.name}.{self.api_version}"

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def new(self, name: str, labels: Json | None = None, annotations: Json | None = None, **body: object) -> Json:
        metadata = {"name": name, **present(labels=labels, annotations=annotations)}
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **body}


RAY_CLUSTER = Kind("ray.io/v1", "RayCluster", "rayclusters", in_place=True)
RAY_JOB = Kind("ray.io/v1", "RayJob", "rayjobs")
RAY_SERVICE = Kind("ray.io/v1", "RayService", "rayservices")
RAY_CRON_JOB = Kind("ray.io/v1", "RayCronJob", "raycronjobs")
RAY_CLUSTER_POOL = Kind("metaray.io/v1", "RayClusterPool", "rayclusterpools")
JANITOR = Kind("metaray.io/v1", "Janitor", "janitors")
RAY = (RAY_CLUSTER, RAY_JOB, RAY_SERVICE, RAY_CRON_JOB, RAY_CLUSTER_POOL)
"""The kinds that users write."""

POD = Kind("v1", "Pod", "pods")
JOB = Kind("batch/v1", "Job", "jobs")
SERVICE = Kind("v1", "Service", "services", in_place=True)
SECRET = Kind("v1", "Secret", "secrets", in_place=True)
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", in_place=True)
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles", in_place=True)
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", in_place=True)
INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses", in_place=True)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", in_place=True)
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", in_place=True)

ROUTE = Kind("route.openshift.io/v1", "Route", "routes", in_place=True, optional=True)
ISSUER = Kind("cert-manager.io/v1", "Issuer", "issuers", in_place=True, optional=True)
CERTIFICATE = Kind("cert-manager.io/v1", "Certificate", "certificates", in_place=True, optional=True)
VOLCANO_POD_GROUP = Kind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", in_place=True, optional=True)
PLUGINS_POD_GROUP = Kind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", in_place=True, optional=True)
NATIVE_POD_GROUP = Kind("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups", optional=True)
WORKLOAD = Kind("scheduling.k8s.io/v1alpha2", "Workload", "workloads", optional=True)
NATIVE_POD_GROUP_V3 = Kind("scheduling.k8s.io/v1alpha3", "PodGroup", "podgroups", in_place=True, optional=True)
WORKLOAD_V3 = Kind("scheduling.k8s.io/v1alpha3", "Workload", "workloads", in_place=True, optional=True)
GATEWAY = Kind("gateway.networking.k8s.io/v1", "Gateway", "gateways", in_place=True, optional=True)
HTTP_ROUTE = Kind("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes", in_place=True, optional=True)

ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
CONTROLLER_REVISION = Kind("apps/v1", "ControllerRevision", "controllerrevisions")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")

GANGS = (VOLCANO_POD_GROUP, PLUGINS_POD_GROUP, NATIVE_POD_GROUP, WORKLOAD, NATIVE_POD_GROUP_V3, WORKLOAD_V3)

CHILDREN: dict[Kind, tuple[Kind, ...]] = {
    RAY_CLUSTER: (
        *(POD, JOB, SERVICE, SECRET, VOLUME_CLAIM, SERVICE_ACCOUNT, ROLE, ROLE_BINDING, INGRESS, NETWORK_POLICY),
        DISRUPTION_BUDGET,
        *(ROUTE, ISSUER, CERTIFICATE, *GANGS),
    ),
    RAY_JOB: (RAY_CLUSTER, JOB, SERVICE, VOLCANO_POD_GROUP),
    RAY_SERVICE: (RAY_CLUSTER, JOB, SERVICE, SECRET, GATEWAY, HTTP_ROUTE),
    RAY_CRON_JOB: (RAY_JOB,),
    RAY_CLUSTER_POOL: (RAY_CLUSTER, JOB),
    JANITOR: (RAY_JOB, RAY_CLUSTER),
}
"""Each parent kind, with the kinds of its children."""

BY_KEY = {kind.key: kind for children in CHILDREN.values() for kind in children}


def kind_of(child: Json) -> Kind:
    return BY_KEY[f"{child['kind']}.{child['apiVersion']}"]
