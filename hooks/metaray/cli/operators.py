"""The operators that run in a cluster: KubeRay, Metacontroller and our hooks."""

from dataclasses import dataclass
from itertools import pairwise

from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.readers.blocking import DEPLOYMENT, Api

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


def find(api: Api) -> Operators:
    workloads = [Workload(kind, obj) for kind in (DEPLOYMENT, _STATEFUL_SET) for obj in api.list(kind)]
    return Operators(
        kuberay=[w for w in workloads if not w.is_ours and _is_kuberay(w)],
        metacontrollers=[
            w
            for w in workloads
            if w.runs("metacontroller") or w.labels.get("app.kubernetes.io/name") == "metacontroller"
        ],
        hooks=[w for w in workloads if w.labels.get(_COMPONENT) == "hooks"],
    )


def _is_kuberay(workload: Workload) -> bool:
    names = (workload.labels.get(f"app.kubernetes.io/{key}") for key in ("name", "component"))
    return "kuberay-operator" in names or workload.runs("kuberay/operator", "kuberay-operator")
