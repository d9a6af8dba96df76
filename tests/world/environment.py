"""What a container sees of its variables and its token, resolved as the kubelet and Ray do."""

import base64
from pathlib import PurePosixPath

from metaray.kube import kinds


def variables(store, container):
    found = {}
    for source in container.get("envFrom", []):
        data = _data(store, kinds.SECRET, source.get("secretRef"))
        data |= _data(store, kinds.CONFIG_MAP, source.get("configMapRef"))
        found |= {source.get("prefix", "") + key: value for key, value in data.items()}
    for entry in container.get("env", []):
        found[entry["name"]] = entry.get("value", "").replace("$$", "$")
        for key, kind in (("secretKeyRef", kinds.SECRET), ("configMapKeyRef", kinds.CONFIG_MAP)):
            if reference := entry.get("valueFrom", {}).get(key):
                found[entry["name"]] = _data(store, kind, reference).get(reference["key"], "")
    return found


def token(store, pod_spec, container):
    found = variables(store, container)
    if "RAY_AUTH_TOKEN" in found:
        return found["RAY_AUTH_TOKEN"].strip()
    return _files(store, pod_spec, container).get(found.get("RAY_AUTH_TOKEN_PATH"), "").strip()


def _files(store, pod_spec, container):
    """Those that come from Secrets, by their path."""
    secrets = {volume["name"]: volume["secret"] for volume in pod_spec.get("volumes", []) if "secret" in volume}
    files = {}
    for mount in (mount for mount in container.get("volumeMounts", []) if mount["name"] in secrets):
        volume = secrets[mount["name"]]
        data = _data(store, kinds.SECRET, {"name": volume["secretName"]})
        if "items" in volume:
            data = {item["path"]: data.get(item["key"], "") for item in volume["items"]}
        if "subPath" in mount:
            files[mount["mountPath"]] = data.get(mount["subPath"], "")
        else:
            files |= {str(PurePosixPath(mount["mountPath"], name)): text for name, text in data.items()}
    return files


def _data(store, kind, reference):
    obj = store.get(kind, reference["name"]) if reference else None
    data = obj.get("data", {}) if obj else {}
    return {key: base64.b64decode(text).decode() for key, text in data.items()} if kind is kinds.SECRET else data
