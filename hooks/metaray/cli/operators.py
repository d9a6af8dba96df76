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
_COMPONENT = "metaray.io/component"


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
        return _COMPONENT in self.labels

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
        repositories = (c.get("image", "").partition("@")[0] for c in self.pod["containers"])
        return any(f"/{image}:" in f"/{repository}:" for repository in repositories for image in images)

    def flag(self, name: str) -> str | None:
        words = [
            w
            for c in self.pod["containers"]
            for part in (*c.get("command", []), *c.get("args", []))
            for w in part.split("=", 1)
        ]
        return next((value for word, value in pairwise(words) if word.lstrip("-") == name), None)


@dataclass(frozen=True)
class Operators:
    kuberay: list[Workload]
    metacontrollers: list[Workload]
    hooks: list[Workload]
    installations: list[str]
    """The `watchNamespace` of each installation of metaray. That of the whole cluster's is empty."""

    def serving(self, namespace: str) -> str | None:
        """The installation that serves a namespace."""
        return next((own for own in (namespace, "") if own in self.installations), None)


def find(api: Api) -> Operators:
    workloads = [Workload(kind, obj) for kind in (DEPLOYMENT, _STATEFUL_SET) for obj in api.list(kind)]
    ours = [c["metadata"] for c in api.list(crds.COMPOSITE) if c["metadata"]["name"].startswith("metaray-ray")]
    return Operators(
        installations=sorted({dig(meta, "labels", labels.WATCH_NAMESPACE) or "" for meta in ours}),
        kuberay=[w for w in workloads if not w.is_ours and _is_kuberay(w)],
        metacontrollers=[
            w
            for w in workloads
            if w.runs("metacontroller") or w.labels.get("app.kubernetes.io/name") == "metacontroller"
        ],
        hooks=[w for w in workloads if w.labels.get(_COMPONENT) == "hooks"],
    )


def namespaces_of_kuberay(api: Api, workload: Workload) -> list[str]:
    """Those that it watches. None means all. A file of settings overrides its flags."""
    text = workload.flag("watch-namespace") or ""
    if path := workload.flag("config"):
        names = filter(None, (dig(volume, "configMap", "name") for volume in workload.pod.get("volumes", [])))
        files = (
            dig(api.get(kinds.CONFIG_MAP, workload.namespace, name), "data", PurePath(path).name) for name in names
        )
        try:
            text = str(embedded_mapping(next(filter(None, files), "")).get("watchNamespace") or "")
        except YamlError:
            text = ""
    return Settings(watch_namespace=text).namespaces


def _is_kuberay(workload: Workload) -> bool:
    names = (workload.labels.get(f"app.kubernetes.io/{key}") for key in ("name", "component"))
    return "kuberay-operator" in names or workload.runs("kuberay/operator", "kuberay-operator")
