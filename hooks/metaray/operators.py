"""The operators that run in a cluster: KubeRay, Metacontroller and our hooks."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePath

from metaray.clients.blocking import DEPLOYMENT, Api
from metaray.install import crds
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.kube.yaml import YamlError, embedded_mapping
from metaray.settings import Settings

_STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")


@dataclass(frozen=True)
class Workload:
    kind: Kind
    json: Json

    @property
    def namespace(self) -> str:
        return str(self.json["metadata"]["namespace"])

    @property
    def name(self) -> str:
        return f"{self.kind.name.lower()}/{self.json['metadata']['name']}"

    @property
    def labels(self) -> dict[str, str]:
        return dig(self.json, "metadata", "labels") or {}

    @property
    def is_ours(self) -> bool:
        return labels.COMPONENT in self.labels

    @property
    def watch_namespace(self) -> str:
        """For one of ours: the namespace that its installation is confined to, if any."""
        return self.labels.get(labels.WATCH_NAMESPACE, "")

    @property
    def is_running(self) -> bool:
        return bool(self.json["spec"].get("replicas", 1) or dig(self.json, "status", "replicas"))

    @property
    def pod(self) -> Json:
        spec: Json = self.json["spec"]["template"]["spec"]
        return spec

    @property
    def selector(self) -> str:
        return ",".join(f"{k}={v}" for k, v in (dig(self.json, "spec", "selector", "matchLabels") or {}).items())

    def runs(self, *images: str) -> bool:
        """Whether a container's repository ends in one of these names."""
        for container in self.pod["containers"]:
            without_digest = container.get("image", "").partition("@")[0]
            if any(f"/{image}:" in f"/{without_digest}:" for image in images):
                return True
        return False

    def flag(self, name: str) -> str | None:
        """Its value, whether that follows a `=` or is the next argument."""
        words = []
        for container in self.pod["containers"]:
            for argument in (*container.get("command", []), *container.get("args", [])):
                words += argument.split("=", 1)
        return next((value for word, value in pairwise(words) if word.lstrip("-") == name), None)


@dataclass(frozen=True)
class Operators:
    kuberay: list[Workload]
    metacontrollers: list[Workload]
    hooks: list[Workload]
    installations: list[str]
    """The `watchNamespace` of each installation of metaray. That of the whole cluster's is empty."""

    @property
    def serves_whole_cluster(self) -> bool:
        """Whether one installation of metaray does."""
        return "" in self.installations

    def serving(self, namespace: str) -> str | None:
        """The installation that serves a namespace."""
        return next((own for own in (namespace, "") if own in self.installations), None)


def find(api: Api) -> Operators:
    workloads = [Workload(kind, obj) for kind in (DEPLOYMENT, _STATEFUL_SET) for obj in api.list(kind)]
    ours = [c["metadata"] for c in api.list(crds.COMPOSITE) if c["metadata"]["name"].startswith("metaray-ray")]
    return Operators(
        installations=sorted({dig(meta, "labels", labels.WATCH_NAMESPACE) or "" for meta in ours}),
        kuberay=[w for w in workloads if not w.is_ours and _is_kuberay(w)],
        metacontrollers=[w for w in workloads if _is_metacontroller(w)],
        hooks=[w for w in workloads if w.labels.get(labels.COMPONENT) == "hooks"],
    )


def namespaces_of_kuberay(api: Api, workload: Workload) -> list[str]:
    """Those that it watches. None means all. A file of settings overrides its flags."""
    if path := workload.flag("config"):
        watched = _settings_in_file(api, workload, PurePath(path).name).get("watchNamespace")
    else:
        watched = workload.flag("watch-namespace")
    return Settings(watch_namespace=str(watched or "")).namespaces


def _settings_in_file(api: Api, workload: Workload, file_name: str) -> Json:
    """From the first of the pod's ConfigMaps that has the file."""
    for volume in workload.pod.get("volumes", []):
        name = dig(volume, "configMap", "name")
        if not name:
            continue
        if text := dig(api.get(kinds.CONFIG_MAP, workload.namespace, name), "data", file_name):
            try:
                return embedded_mapping(text)
            except YamlError:
                return {}
    return {}


def _is_metacontroller(workload: Workload) -> bool:
    return workload.runs("metacontroller") or workload.labels.get("app.kubernetes.io/name") == "metacontroller"


def _is_kuberay(workload: Workload) -> bool:
    names = (workload.labels.get(f"app.kubernetes.io/{key}") for key in ("name", "component"))
    return "kuberay-operator" in names or workload.runs("kuberay/operator", "kuberay-operator")
