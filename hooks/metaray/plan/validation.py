"""What the API server and the hooks would say about a manifest."""

from metaray.api.base import MANAGERS, Problem
from metaray.install import crds
from metaray.kube import schema
from metaray.kube.json import Json
from metaray.plan.dry_run import as_parent, sync_of
from metaray.routes import VALIDATORS
from metaray.settings import Settings

CRDS = {crd.kind.name: crd for crd in crds.RAY}
"""By the name of their kind."""
_ALSO_SERVED = {"ray.io/v1": "ray.io/v1alpha1"}
_TEXT, _MAP = {"type": "string"}, schema.schema_of("Dict[str, str]")
_SET_BY_THE_SERVER = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "selfLink"),
    *("deletionGracePeriodSeconds", "managedFields", "ownerReferences", "finalizers"),
)
_METADATA = {
    "type": "object",
    "properties": {"name": _TEXT, "generateName": _TEXT, "namespace": _TEXT, "labels": _MAP, "annotations": _MAP},
}


def problems(manifest: Json, namespace: str, settings: Settings) -> list[Problem]:
    """What the API server would refuse or, if it would take the object, what the hooks would say."""
    if refused := _refused_by_the_api_server(manifest):
        return refused
    validator = VALIDATORS[CRDS[manifest["kind"]].kind]
    return validator.every_problem(sync_of(as_parent(manifest, namespace), {}, settings))


def warnings(manifest: Json, namespace: str, settings: Settings) -> list[Problem]:
    """For a manifest that has no problems: what has no effect, or is likely to be a mistake."""
    validator = VALIDATORS[CRDS[manifest["kind"]].kind]
    sync = sync_of(as_parent(manifest, namespace), {}, settings)
    validated = validator.validate(sync)
    return [*validated.ignored, *validator.cautions(sync, validated.spec)]


def _refused_by_the_api_server(manifest: Json) -> list[Problem]:
    crd = CRDS.get(str(manifest.get("kind")))
    if not crd:
        return [Problem(("kind",), f"must be one of {', '.join(CRDS)}")]
    version = crd.kind.api_version
    if manifest.get("apiVersion") not in (version, _ALSO_SERVED.get(version, version)):
        return [Problem(("apiVersion",), f"must be {version}")]
    if breaches := _breaches(manifest, crd.schema):
        return breaches
    if not manifest["metadata"].get("name") and not manifest["metadata"].get("generateName"):
        return [Problem(("metadata", "name"), "is required")]
    if manifest["spec"].get("managedBy", MANAGERS[0]) not in MANAGERS:
        return [Problem(("spec", "managedBy"), f"must be one of {', '.join(MANAGERS)}")]
    return []


def _breaches(manifest: Json, crd_schema: Json) -> list[Problem]:
    """An export also has a status and metadata that only the server sets. Those are not judged."""
    written = {key: item for key, item in manifest.items() if key != "status"}
    metadata = manifest.get("metadata")
    if isinstance(metadata, dict):
        written["metadata"] = {key: item for key, item in metadata.items() if key not in _SET_BY_THE_SERVER}
    whole = {
        "type": "object",
        "properties": crd_schema["properties"] | {"metadata": _METADATA},
        "required": ["metadata", "spec"],
    }
    return [Problem(path, complaint) for path, complaint in schema.breaches(written, whole, strict=True)]
