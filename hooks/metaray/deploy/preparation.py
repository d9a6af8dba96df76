"""From a request, and the service as it is, to what is to be written. It only reads."""

from copy import deepcopy

from metaray.api.rayservice import UP_TO_DATE, RayServiceSpec
from metaray.clients.blocking import Api
from metaray.deploy import cluster, code, own_secrets, serve_config, support, variables
from metaray.deploy.change import Change, manifest_of
from metaray.deploy.request import Request
from metaray.deploy.service import Service
from metaray.kube import kinds
from metaray.kube.json import Json, dig, pick, present
from metaray.plan import validation
from metaray.run import cluster_spec, earlier_run, input_secrets, naming, template
from metaray.run.errors import BadOption, InvalidObject
from metaray.settings import Settings

_CONFIG, _CLUSTER, _STRATEGY = "serveConfigV2", "rayClusterConfig", "upgradeStrategy"
_SOURCES = {"workingDirFrom": earlier_run.is_code, "envFrom": earlier_run.is_variables}
"""Each with the test for an entry that a command has made."""


def prepare(api: Api, request: Request) -> Change:
    naming.check(request.name, "NAME")
    cluster.check(request.cluster)
    for part in (serve_config, code, variables):
        part.check(request)
    written = _template(request)
    namespace = request.namespace or written["metadata"].get("namespace") or api.namespace
    metadata = written["metadata"] | {"name": request.name, "namespace": namespace}
    before = Service.read(api, namespace, request.name)
    support.check(api, before)
    earlier = before.spec.json if before else {}
    spec = _with_template(deepcopy(earlier), written["spec"], request)
    text = str(spec.get(_CONFIG, ""))
    config = serve_config.of_request(request, text)
    _set_cluster(spec, request, before, metadata)
    if strategy := present(serveConfigUpdate=request.update, progressDeadlineSeconds=request.deadline_seconds):
        spec[_STRATEGY] = spec.get(_STRATEGY, {}) | strategy

    names_config = request.config is not None or _CONFIG in written["spec"]
    sources = spec.pop("workingDirFrom", [])
    files = code.choose(request, config["applications"], sources, names_config=names_config, is_new=not before)
    values = variables.choose(api, namespace, request, spec.pop("envFrom", []))
    owner = kinds.RAY_SERVICE.new(request.name) | {"metadata": metadata}
    of_code = input_secrets.of_code(owner, files.code)
    of_variables = [input_secrets.of_variables(owner, values.values)] if values.values else []
    own_secrets.reuse(api, before, [*of_code, *of_variables])
    spec |= present(
        serveConfigV2=serve_config.as_text(config, text),
        workingDirFrom=[*files.kept, *map(input_secrets.as_file_source, of_code)],
        envFrom=[*values.kept, *({"secretRef": pick(secret["metadata"], "name")} for secret in of_variables)],
    )
    manifest = manifest_of(before, metadata, spec, retries_failed_version=request.retries_failed_version)
    _validate(manifest, before)
    notes = [*files.notes, *values.notes]
    if request.cluster.image and (ray_version := spec[_CLUSTER].get("rayVersion")):
        notes.append(f"rayVersion stays {ray_version}. If the image has another Ray, change that too")
    if names_config and (lost := serve_config.lost_runtime_env(config, str(earlier.get(_CONFIG, "")))):
        notes.append(f"The new config replaces the old one, whose runtime environment had {', '.join(lost)}")
    return Change(before, manifest, [*of_code, *of_variables], values.values, files.code, files.folder, notes)


def _template(request: Request) -> Json:
    if request.template is None:
        return {"metadata": {}, "spec": {}}
    written = template.read(request.template, kinds.RAY_SERVICE, RayServiceSpec)
    if not isinstance(written["spec"].get(_STRATEGY, {}), dict):
        raise BadOption(template.OPTION, f"spec.{_STRATEGY}: must be a mapping")
    return written


def _with_template(spec: Json, written: Json, request: Request) -> Json:
    """A template may be an export. The Secrets that a command made for that one go with it, so they are not used."""
    merged = spec | {key: value for key, value in written.items() if key not in _SOURCES}
    if _STRATEGY in written:
        merged[_STRATEGY] = spec.get(_STRATEGY, {}) | written[_STRATEGY]
    if files := [source for source in written.get("workingDirFrom", []) if not earlier_run.is_code(source)]:
        merged["workingDirFrom"] = files
    if "envFrom" in written:
        ours = list(filter(earlier_run.is_variables, spec.get("envFrom", [])))
        own = [source for source in written["envFrom"] if not earlier_run.is_variables(source)]
        if own != written["envFrom"] and not ours and not request.environment.variables:
            complaint = "the template has variables from an earlier deploy, whose values go with that service"
            advice = "Give them again with --env, or remove that Secret from envFrom, in the spec and its annotation"
            raise BadOption(template.OPTION, f"{complaint}. {advice}")
        merged["envFrom"] = [*own, *ours]
    return merged


def _set_cluster(spec: Json, request: Request, before: Service | None, metadata: Json) -> None:
    """Only a valid cluster is edited. A token is not forced on a service that has run without one."""
    if _CLUSTER not in spec:
        spec[_CLUSTER] = cluster.new(request.cluster)
    readable = pick(spec, _CLUSTER, *_SOURCES)
    _validate(manifest_of(None, pick(metadata, "name", "namespace"), readable), before)
    cluster.edit(spec[_CLUSTER], request.cluster)
    if not before or dig(before.spec.json, _CLUSTER, "authOptions") == {}:
        spec[_CLUSTER] = cluster_spec.with_token(spec[_CLUSTER])


def _validate(manifest: Json, before: Service | None) -> None:
    """An invalid service would be stored, and then stand still. What the operator's own settings allow, we allow."""
    problems = validation.problems(manifest, "default", Settings())
    state = before.status.condition(UP_TO_DATE) if before and before.is_observed else None
    if problems and before and state and state.reason != "ValidationFailed":
        allowed = validation.problems(before.json, "default", Settings())
        problems = [problem for problem in problems if problem not in allowed or _CONFIG in problem.path]
    if problems:
        raise InvalidObject(kinds.RAY_SERVICE.name, problems)
