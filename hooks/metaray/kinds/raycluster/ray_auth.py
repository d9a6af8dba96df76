"""How a head authenticates, read from its pod, so that every container that talks to it can do the same."""

import base64
import binascii
from dataclasses import dataclass
from pathlib import PurePosixPath

from metaray.kube import containers, kinds
from metaray.kube.containers import named, value_of
from metaray.kube.json import Json, dig, pick
from metaray.reconcile.lookup import Lookup

MODE, TOKEN, TOKEN_PATH = "RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"
DELEGATED = "RAY_ENABLE_K8S_TOKEN_AUTH"
ACCOUNT_DIRECTORY = "/var/run/secrets/ray.io/serviceaccount"


@dataclass(frozen=True)
class RayAuth:
    """The variables and mounts with which the head authenticates."""

    env: list[Json]
    mounts: list[tuple[Json, Json]]
    """Each volume with its mount."""

    @classmethod
    def of(cls, pod_spec: Json, ray_container: str = "") -> "RayAuth":
        ray = containers.main_container(pod_spec, ray_container)
        env = [entry for entry in ray.get("env", []) if entry["name"].startswith(("RAY_AUTH_", DELEGATED))]
        files = [PurePosixPath(ACCOUNT_DIRECTORY, "token"), PurePosixPath(value_of(env, TOKEN_PATH))]
        mounts = []
        for mount in ray.get("volumeMounts", []):
            if not any(file.is_relative_to(mount["mountPath"]) for file in files):
                continue
            if volume := named(pod_spec.get("volumes", []), mount["name"]):
                mounts.append((volume, mount))
        last_of_each_name = {entry["name"]: entry for entry in env}
        return cls(list(last_of_each_name.values()), mounts)

    @property
    def is_delegated(self) -> bool:
        """Whether Kubernetes checks callers, so that the cluster has no token of its own."""
        return value_of(self.env, DELEGATED).lower() in ("true", "1")

    @property
    def sets_a_mode(self) -> bool:
        """Whether these variables decide how callers are checked. `RAY_AUTH_SKIP_METRICS` alone does not."""
        return any(named(self.env, name) for name in (MODE, TOKEN, TOKEN_PATH, DELEGATED))

    @property
    def has_token(self) -> bool:
        mode = value_of(self.env, MODE).lower()
        return mode == "token" or (mode != "disabled" and self.sets_a_mode)

    def grant(self, pod_spec: Json, container: Json) -> None:
        containers.append_absent(container, "env", *self.env)
        for volume, mount in self.mounts:
            containers.mount(pod_spec, container, volume, mount["mountPath"], **pick(mount, "readOnly", "subPath"))

    def token(self, sync: Lookup) -> str:
        entry = named(self.env, TOKEN) or {}
        reference = dig(entry, "valueFrom", "secretKeyRef") or self._mounted_secret()
        if "value" in entry or not reference.get("name"):
            return str(entry.get("value", "")).strip()
        encoded = dig(sync.get(kinds.SECRET, reference["name"]), "data", reference["key"]) or ""
        try:
            return base64.b64decode(encoded).decode().strip()
        except (binascii.Error, UnicodeError):
            return ""

    def _mounted_secret(self) -> Json:
        path = PurePosixPath(value_of(self.env, TOKEN_PATH))
        for volume, mount in self.mounts:
            if "secret" in volume and path.is_relative_to(mount["mountPath"]):
                file = mount.get("subPath") or str(path.relative_to(mount["mountPath"]))
                key = next((item["key"] for item in volume["secret"].get("items", []) if item["path"] == file), file)
                return {"name": volume["secret"].get("secretName"), "key": key}
        return {}
