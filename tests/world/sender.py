"""What a Job that sends a Serve config finds in its volumes, read by the real program."""

import base64
import io
import tempfile
import zipfile
from pathlib import Path

from metaray.agents.serve_inputs import ServeInputs
from metaray.kube import kinds


def inputs_of(store, job, order):
    """None while a volume cannot be mounted."""
    pod = job["spec"]["template"]["spec"]
    if "files" not in order and "variables" not in order:
        return ServeInputs(order)
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    with tempfile.TemporaryDirectory() as root:
        for mount in pod["containers"][0]["volumeMounts"]:
            folder = Path(root + mount["mountPath"])
            folder.mkdir(parents=True)
            for source in volumes[mount["name"]].get("projected", {}).get("sources", []):
                if not _project(store, source, folder):
                    return None
        moved = {key: root + order[key] for key in ("files", "scratch") if key in order}
        variables = [source | {"path": root + source["path"]} for source in order.get("variables", [])]
        return ServeInputs(order | moved | {"variables": variables})


def files_of(ray, app):
    """The working directory that an application's replicas get."""
    name = app.get("runtime_env", {}).get("working_dir", "").removeprefix("gcs://")
    if name not in ray.packages:
        return {}
    archive = zipfile.ZipFile(io.BytesIO(ray.packages[name]))
    return {path: archive.read(path) for path in archive.namelist()}


def _project(store, source, folder):
    ((key, reference),) = source.items()
    obj = store.get(kinds.SECRET if key == "secret" else kinds.CONFIG_MAP, reference["name"])
    if not obj:
        return bool(reference.get("optional"))
    decode = base64.b64decode if key == "secret" else str.encode
    data = {name: decode(text) for name, text in obj.get("data", {}).items()}
    for item in reference.get("items") or [{"key": name, "path": name} for name in data]:
        file = folder / item["path"]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data[item["key"]])
    return True
