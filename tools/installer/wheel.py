"""The hooks' code in ConfigMaps, which metacontroller/wheel/install.py puts together again in each pod."""

import base64
import hashlib
import io
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from tools.installer.cluster import Cluster
from tools.installer.errors import InstallError
from tools.installer.helm import Release

_PART_BYTES = 512 * 1024
"""A ConfigMap holds 1 MiB."""
_LABEL = "metaray.io/wheel"


@dataclass(frozen=True)
class Archive:
    """A zip of the wheel and of a requirements file, which has the hash of that wheel and of each dependency."""

    content: bytes

    @classmethod
    def of(cls, wheel: Path, lock: str) -> "Archive":
        """The same files give the same bytes, so that an unchanged checkout restarts no pod."""
        built, buffer = wheel.read_bytes(), io.BytesIO()
        requirements = f"{lock}\n./{wheel.name} --hash=sha256:{hashlib.sha256(built).hexdigest()}\n"
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(zipfile.ZipInfo(wheel.name), built)
            archive.writestr(zipfile.ZipInfo("requirements.txt"), requirements)
        return cls(buffer.getvalue())

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def parts(self) -> list[bytes]:
        return [self.content[start : start + _PART_BYTES] for start in range(0, len(self.content), _PART_BYTES)]

    @property
    def values(self) -> Json:
        return {"sha256": self.sha256, "parts": len(self.parts)}

    def config_maps(self) -> list[Json]:
        return [
            kinds.CONFIG_MAP.new(
                f"metaray-wheel-{_short(self.sha256)}-{number}",
                {labels.PART_OF: "metaray", _LABEL: _short(self.sha256)},
                immutable=True,
                binaryData={str(number): base64.b64encode(part).decode()},
            )
            for number, part in enumerate(self.parts)
        ]


def build(checkout: Path) -> Archive:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"--wheel-dir={folder}", str(checkout)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if done.returncode:
            raise InstallError(f"pip could not build the wheel: {done.stderr.strip()}")
        (wheel,) = Path(folder).glob("*.whl")
        return Archive.of(wheel, (checkout / "requirements.lock").read_text())


def upload(cluster: Cluster, namespace: str, archive: Archive) -> None:
    """With `create`, since `apply` would copy each into an annotation, which holds 256 KiB."""
    present = _stored(cluster, namespace)
    if missing := [obj for obj in archive.config_maps() if obj["metadata"]["name"] not in present]:
        cluster.kubectl_in(namespace).create(missing, "name")


def prune(cluster: Cluster, release: Release) -> None:
    """Keeps the code of each revision to which Helm can roll back."""
    history = [cluster.helm.values(release, revision) for revision in cluster.helm.revisions(release)]
    needed = {_short(dig(values, "wheel", "sha256") or "") for values in history}
    stored = _stored(cluster, release.namespace)
    _delete(cluster, release.namespace, [name for name, short in stored.items() if short not in needed])


def delete_all(cluster: Cluster, namespace: str) -> None:
    _delete(cluster, namespace, list(_stored(cluster, namespace)))


def _stored(cluster: Cluster, namespace: str) -> dict[str, str]:
    """The start of each ConfigMap's hash, by its name."""
    found = cluster.api.list(kinds.CONFIG_MAP, namespace, _LABEL, metadata_only=True)
    return {obj["metadata"]["name"]: obj["metadata"]["labels"][_LABEL] for obj in found}


def _delete(cluster: Cluster, namespace: str, names: list[str]) -> None:
    if names:
        cluster.kubectl_in(namespace).run("delete", "configmaps", "--ignore-not-found", *names)


def _short(sha256: str) -> str:
    """As the chart has it."""
    return sha256[:16]
