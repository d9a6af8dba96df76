"""The chart's values as a model, from which both values.yaml and its schema are generated."""

# ruff: noqa: RUF012 (pydantic copies a mutable default for each instance)

from typing import Annotated, Any, Literal

import yaml

from metaray.api.base import Crd, Model, Strings
from metaray.install import controllers
from metaray.install.schemas import schema_of
from metaray.kube.json import Json
from metaray.settings import GATES, Settings

Free = dict[str, Any]
INDEX_URL = "^https?://[^/@?# ]+(/[^?# ]*)?$"


class Image(Model):
    repository: str
    """The image with its registry, and without its tag."""
    tag: str = ""
    """The tag. For the hooks, empty means the chart's appVersion."""
    digest: Annotated[str, Crd(pattern="^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})?$")] = ""
    """Pins the image, as in `sha256:…`. It counts instead of the tag."""
    pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    """When the kubelet pulls it."""


class Workload(Model):
    image: Image
    """The container's image."""
    replicas: Annotated[int, Crd(minimum=0)]
    """How many pods run."""
    resources: Free
    """The container's requests and limits. docs/performance.md says what they depend on."""
    env: list[Free] = []
    """More variables for the container."""
    pod_labels: Strings = {}
    """More labels for the pods."""
    pod_annotations: Strings = {}
    """More annotations for the pods."""
    pod_security_context: Free = {
        "runAsNonRoot": True,
        "runAsUser": 65532,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    """The pods' security context. On OpenShift, set runAsUser to null."""
    image_pull_secrets: list[Free] = []
    """As in a pod spec."""
    node_selector: Strings = {}
    """As in a pod spec."""
    tolerations: list[Free] = []
    """As in a pod spec."""
    affinity: Free = {}
    """As in a pod spec."""
    priority_class_name: str = ""
    """As in a pod spec."""


class Hooks(Workload):
    log_level: Literal["info", "error"] = "info"
    """`info` logs each decision that changes something."""
    bind_address: str = "*"
    """The address to listen on. `*` is every address of IPv4 and IPv6."""
    tls_secret_name: str = ""
    """A Secret with tls.crt, tls.key and ca.crt for metaray-hooks.<namespace>.svc. It turns on HTTPS."""


class Wheel(Model):
    image: Image = Image(repository="docker.io/library/python", tag="3.11-slim")
    """Any image with `python` 3.11 or later, and pip 22.3 or later."""
    index_url: Annotated[str, Crd(pattern=INDEX_URL)] = "https://pypi.org/simple"
    """The package index from which each pod installs the dependencies. It may hold no credentials."""
    index_secret_name: str = ""
    """A Secret with the index's `username` and `password`, its `ca.crt`, or all three."""
    sha256: Annotated[str, Crd(pattern="^([0-9a-f]{64})?$")] = ""
    """The hash of the code in the ConfigMaps, which `make install` sets. Empty means `hooks.image`."""
    parts: Annotated[int, Crd(minimum=0)] = 0
    """How many ConfigMaps there are, which `make install` sets too."""


class Metacontroller(Workload):
    install: bool = True
    """False uses the Metacontroller that the cluster already has, which needs the flags below."""
    env: list[Free] = [{"name": name, "value": value} for name, value in controllers.ENVIRONMENT.items()]
    """The container's variables. Keep GOGC, which holds its memory near the size of its cache."""
    flags: Free = dict(controllers.FLAGS)
    """Its flags, without their dashes."""


class NetworkPolicy(Model):
    enabled: bool = False
    """Lets only this chart's Metacontroller reach the hooks."""
    also_from: list[Free] = []
    """More NetworkPolicy peers to admit, such as Prometheus or your own Metacontroller."""


class Proxy(Model):
    enabled: bool = True
    """Without it Metacontroller caches every pod and Secret, and takes minutes to recover from an outage."""
    image: Image = Image(repository="docker.io/library/nginx", tag="1.28")
    """Stock nginx 1.20 or later, with `sh` and `openssl`, as in its image for Debian."""
    resources: Free = {"requests": {"cpu": "50m", "memory": "16Mi"}, "limits": {"memory": "128Mi"}}
    """The container's requests and limits."""
    api_server_name: Annotated[str, Crd(pattern="^[-.a-z0-9]*$")] = ""
    """The name to verify the API server by. Empty means its host or, if that is an address, kubernetes.default.svc."""


class AdmissionPolicy(Model):
    enabled: bool = True
    """It needs Kubernetes 1.30, and is left out on earlier ones."""
    action: Literal["Warn", "Deny"] = "Warn"
    """Whether a mistake gets a warning, or is refused."""


class MonitoringObject(Model):
    enabled: bool = False
    """Creates it."""
    labels: Strings = {}
    """The labels by which your Prometheus or Grafana finds it."""


class Monitoring(Model):
    pod_monitor: MonitoringObject = MonitoringObject()
    """Has the Prometheus operator scrape the hooks and Metacontroller."""
    prometheus_rule: MonitoringObject = MonitoringObject()
    """The alerts of monitoring/alerts.yaml. They rely on the labels that the PodMonitor adds."""
    grafana_dashboard: MonitoringObject = MonitoringObject(labels={"grafana_dashboard": "1"})
    """A ConfigMap with monitoring/dashboard.json, for Grafana's sidecar."""


def _resources(cpu: str, memory: str, limit: str) -> Json:
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}}


class Values(Model):
    watch_namespace: Annotated[str, Crd(pattern="^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$")] = ""
    """The one namespace to serve, with rights only there. Empty means the whole cluster."""
    install_crds: bool = True
    """False leaves the Ray CRDs to another installation, or to you."""
    settings: Settings = Settings(feature_gates=GATES)
    """The operator's settings. docs/settings.md describes them."""
    hooks: Hooks = Hooks(image=Image(repository="metaray"), replicas=2, resources=_resources("100m", "128Mi", "1Gi"))
    """The Deployment that decides."""
    wheel: Wheel = Wheel()
    """How the hooks run on a stock image after `make install`. An image that you name in `hooks.image` comes first."""
    metacontroller: Metacontroller = Metacontroller(
        image=Image(repository="ghcr.io/metacontroller/metacontroller", tag="v4.17.2"),
        replicas=1,
        resources=_resources("200m", "512Mi", "4Gi"),
    )
    """The Deployment that watches and applies."""
    proxy: Proxy = Proxy()
    """The nginx in Metacontroller's pod, which shows it only metaray's objects."""
    admission_policy: AdmissionPolicy = AdmissionPolicy()
    """ValidatingAdmissionPolicies, which show common mistakes at `kubectl apply`."""
    monitoring: Monitoring = Monitoring()
    """Objects for Prometheus and Grafana."""
    network_policy: NetworkPolicy = NetworkPolicy()
    """A NetworkPolicy for the hooks."""
    optional_kinds: list[str] = []
    """Kinds to manage although Helm cannot see them, as with `helm template`: cert-manager.io/v1/Certificate."""


def newer_values() -> Json:
    """The defaults of the values that the first release lacked."""
    newer = {"watch_namespace", "install_crds", "wheel", "proxy", "admission_policy", "monitoring"}
    return Values().model_dump(include=newer)


def values_yaml(model: Model | None = None, indent: str = "") -> str:
    """The defaults, each under its description."""
    model = model or Values()
    parts = []
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if isinstance(value, Model):
            body = f"{indent}{field.alias}:\n{values_yaml(value, indent + '  ')}"
        else:
            body = "".join(
                indent + line for line in yaml.safe_dump({field.alias: value}, sort_keys=False).splitlines(True)
            )
        parts.append(f"{indent}# {field.description}\n{body}")
    return ("" if indent else "\n").join(parts)


def values_schema() -> Json:
    schema = _closed(schema_of(Values))
    schema["properties"]["global"] = {"type": "object"}  # Helm adds it to a chart that is used as a dependency
    schema["properties"]["settings"]["properties"]["featureGates"]["propertyNames"] = {"enum": list(GATES)}
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema}


def _closed(schema: Json) -> Json:
    """Refuses misspelt keys. Lists of Kubernetes' own types are left to the hooks to check."""
    if schema.get("items", {}).get("type") == "object":
        return schema | {"items": {"type": "object"}}
    if "properties" not in schema:
        return schema
    properties = {key: _closed(inner) for key, inner in schema["properties"].items()}
    return schema | {"properties": properties, "additionalProperties": False}
