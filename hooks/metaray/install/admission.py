"""ValidatingAdmissionPolicies that show the common mistakes at `kubectl apply`.

The hooks' own validation decides. Each rule here repeats one of its rules in CEL, and a test holds the two together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from metaray.api.rayjob import Mode
from metaray.kinds.raycronjob.validation import CLUSTERS_PILE_UP
from metaray.kinds.rayservice.validation import STRATEGIES
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.kube.kinds import Kind
from metaray.routes import VALIDATORS

POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
BINDING = Kind(POLICY.api_version, f"{POLICY.name}Binding", "validatingadmissionpolicybindings")
CAUTIONS = "metaray-cautions"
"""The chart never lets this one refuse an object."""

_CHANGES_THE_SPEC = "oldObject == null || (!has(object.metadata.deletionTimestamp) && object.spec != oldObject.spec)"
"""An invalid object that is stored already must still get, and lose, its finalizers."""
_LABEL_VALUE = "^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"


@dataclass(frozen=True)
class _Rule:
    is_broken: str
    message: str
    """Both are CEL."""


def policies() -> list[Json]:
    """A policy and its binding for each kind, and one for what is valid but costly. The bindings warn."""
    objects = []
    for kind in VALIDATORS:
        variables, rules = _of_kind(kind)
        name = f"metaray-{kind.plural}"
        objects += [_policy(name, kind, variables, [_name(kind), *rules]), _binding(name)]
    variables, _ = _of_kind(kinds.RAY_CRON_JOB)
    return [*objects, _policy(CAUTIONS, kinds.RAY_CRON_JOB, variables, [_clusters_pile_up()]), _binding(CAUTIONS)]


def _policy(name: str, kind: Kind, variables: dict[str, str], rules: list[_Rule]) -> Json:
    resources = {"apiGroups": [kind.group], "apiVersions": [kind.version], "resources": [kind.plural]}
    spec = {
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [{**resources, "operations": ["CREATE", "UPDATE"]}]},
        "matchConditions": [{"name": "changes-the-spec", "expression": _CHANGES_THE_SPEC}],
        "variables": [{"name": variable, "expression": expression} for variable, expression in variables.items()],
        "validations": [{"expression": f"!({rule.is_broken})", "messageExpression": rule.message} for rule in rules],
    }
    return POLICY.new(name, spec=spec)


def _binding(name: str) -> Json:
    return BINDING.new(name, spec={"policyName": name, "validationActions": ["Warn"]})


def _of_kind(kind: Kind) -> tuple[dict[str, str], list[_Rule]]:
    """`cluster` and `job` are the specs of those kinds in an object, and `clusterPath` and `jobPath` their places."""
    if kind is kinds.RAY_CLUSTER:
        return _cluster_at("dyn(object.spec)", "'spec'"), [*_of_cluster()]
    if kind is kinds.RAY_CLUSTER_POOL:
        return _cluster_at("dyn(object.spec.rayClusterSpec)", "'spec.rayClusterSpec'"), [*_of_cluster()]
    if kind is kinds.RAY_SERVICE:
        cluster = _cluster_at("dyn(object.spec.rayClusterConfig)", "'spec.rayClusterConfig'")
        return cluster, [*_of_cluster(), *_of_service()]
    job = {"job": "dyn(object.spec)", "jobPath": "'spec'", "jobMetadata": "dyn(object.metadata)"}
    if kind is kinds.RAY_CRON_JOB:
        template = "object.spec.jobTemplate"
        job = {
            "job": f"has({template}.spec) ? dyn({template}.spec) : dyn({template})",
            "jobPath": f"has({template}.spec) ? 'spec.jobTemplate.spec' : 'spec.jobTemplate'",
            "jobMetadata": f"has({template}.spec) ? {_field(f'dyn({template})', 'metadata', '{}')} : dyn({{}})",
        }
    cluster = _cluster_at(_field("variables.job", "rayClusterSpec", "{}"), "variables.jobPath + '.rayClusterSpec'")
    rules = [*_of_cluster(), *_of_job()]
    if kind is kinds.RAY_CRON_JOB:
        rules += _of_schedule()
    return job | cluster, rules


def _cluster_at(spec: str, path: str) -> dict[str, str]:
    return {"cluster": spec, "clusterPath": path, "groups": _field("variables.cluster", "workerGroupSpecs", "[]")}


def _field(of: str, name: str, default: str) -> str:
    return f"(has({of}.{name}) ? {of}.{name} : {default})"


def _name(kind: Kind) -> _Rule:
    longest = VALIDATORS[kind].longest_name
    fits = f"size(object.metadata.name) <= {longest} && object.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')"
    rule = f"must have at most {longest} characters: lower-case letters, digits and inner dashes, with a letter first"
    return _Rule(f"oldObject == null && !({fits})", f"'metadata.name: {rule}'")


def _of_cluster() -> Iterator[_Rule]:
    def of_group(is_broken: str, field: str, complaint: str) -> _Rule:
        name = f"variables.groups.filter(g, {is_broken})[0].groupName"
        message = f"variables.clusterPath + '.workerGroupSpecs[' + {name} + '].{field}: {complaint}'"
        return _Rule(f"variables.groups.exists(g, {is_broken})", message)

    least = _field("g", "minReplicas", "0")
    yield of_group(
        f"!g.groupName.matches('{_LABEL_VALUE}')", "groupName", "must be a label value of up to 63 characters"
    )
    yield of_group("size(variables.groups.filter(h, h.groupName == g.groupName)) > 1", "groupName", "is used twice")
    yield of_group(f"{least} < 0", "minReplicas", "cannot be negative")
    yield of_group(
        f"has(g.maxReplicas) && (g.maxReplicas < 0 || g.maxReplicas < {least})",
        "maxReplicas",
        "cannot be negative or below minReplicas",
    )
    yield of_group(_lacks_a_container("g"), "template.spec.containers", "must have a container")
    yield _Rule(
        f"has(variables.cluster.headGroupSpec) && {_lacks_a_container('variables.cluster.headGroupSpec')}",
        "variables.clusterPath + '.headGroupSpec.template.spec.containers: must have a container'",
    )


def _lacks_a_container(group: str) -> str:
    pod = f"{group}.template.spec"
    return f"(!has({pod}) || !has({pod}.containers) || size({pod}.containers) == 0)"


def _of_job() -> Iterator[_Rule]:
    def rule(is_broken: str, field: str, complaint: str) -> _Rule:
        return _Rule(is_broken, f"variables.jobPath + '.{field}: {complaint}'")

    def value(name: str, default: str) -> str:
        return _field("variables.job", name, default)

    mode = value("submissionMode", f"'{Mode.K8S_JOB}'")
    is_shared = f"size({value('clusterSelector', '{}')}) > 0"
    yield rule(f"!({mode} in {[m.value for m in Mode]})", "submissionMode", f"must be one of {', '.join(Mode)}")
    yield rule(
        f"!({is_shared}) && !has(variables.job.rayClusterSpec)",
        "rayClusterSpec",
        "is required unless clusterSelector is set",
    )
    has_cluster, has_pool = (f"('{key}' in variables.job.clusterSelector)" for key in (labels.CLUSTER, labels.POOL))
    yield rule(
        f"{is_shared} && {has_cluster} == {has_pool}",
        f"clusterSelector.{labels.CLUSTER}",
        f"must name a RayCluster, or else {labels.POOL} a pool",
    )
    for name in ("activeDeadlineSeconds", "preRunningDeadlineSeconds"):
        yield rule(f"{value(name, '1')} <= 0", name, "must be positive")
    for name in ("backoffLimit", "ttlSecondsAfterFinished"):
        yield rule(f"{value(name, '0')} < 0", name, "cannot be negative")
    yield rule(
        f"{mode} == '{Mode.INTERACTIVE}' && {value('backoffLimit', '0')} > 0",
        "backoffLimit",
        "must be 0 in InteractiveMode",
    )
    yield rule(f"{mode} == '{Mode.SIDECAR}' && {is_shared}", "clusterSelector", "is not allowed in SidecarMode")
    for name in ("submitterPodTemplate", "submitterConfig"):
        yield rule(f"{mode} == '{Mode.SIDECAR}' && has(variables.job.{name})", name, "is not allowed in SidecarMode")
    # The annotation metaray.io/spec may hold deleteAfterJobFinishes, and CEL cannot read it.
    may_hold_it = f"'{labels.SPEC}' in {_field('variables.jobMetadata', 'annotations', '{}')}"
    cleanups = (value("shutdownAfterJobFinishes", "false"), value("deleteAfterJobFinishes", "false"), may_hold_it)
    stays = f"!({' || '.join(cleanups)})"
    yield rule(f"{value('suspend', 'false')} && !({is_shared}) && {stays}", "suspend", "needs shutdownAfterJobFinishes")
    yield rule(
        f"{value('ttlSecondsAfterFinished', '0')} > 0 && {stays}",
        "ttlSecondsAfterFinished",
        "needs shutdownAfterJobFinishes",
    )


def _of_service() -> Iterator[_Rule]:
    strategy = "object.spec.upgradeStrategy"
    yield _Rule(
        f"has({strategy}) && has({strategy}.type) && !({strategy}.type in {['', *STRATEGIES]})",
        f"'spec.upgradeStrategy.type: must be one of {', '.join(STRATEGIES)}'",
    )


def _of_schedule() -> Iterator[_Rule]:
    yield _Rule(
        "!object.spec.schedule.matches('^[[:space:]]*(@.*|[^[:space:]]+([[:space:]]+[^[:space:]]+){4})[[:space:]]*$')",
        "'spec.schedule: must have five fields, or be a descriptor such as @daily'",
    )


def _clusters_pile_up() -> _Rule:
    job, strategy, frees = "variables.job", "variables.job.deletionStrategy", "['DeleteCluster', 'DeleteSelf']"
    rule = f"r.policy in {frees} && {_field('r.condition', 'jobStatus', repr(''))} == 'SUCCEEDED'"
    by_rule = f"has({strategy}.deletionRules) && {strategy}.deletionRules.exists(r, {rule})"
    by_pair = f"has({strategy}.onSuccess) && {_field(f'{strategy}.onSuccess', 'policy', repr(''))} in {frees}"
    ways_out = [
        f"size({_field(job, 'clusterSelector', '{}')}) > 0",
        _field(job, "shutdownAfterJobFinishes", "false"),
        _field(job, "deleteAfterJobFinishes", "false"),
        f"has({job}.deleteAfterSeconds)",
        f"(has({strategy}) && (({by_rule}) || ({by_pair})))",
        "has(object.spec.successfulJobsHistoryLimit)",
    ]
    for metadata in ("variables.jobMetadata", "dyn(object.metadata)"):  # CEL cannot parse metaray.io/spec
        annotations = _field(metadata, "annotations", "{}")
        mentions = f"{annotations}['{labels.SPEC}'].matches('deleteAfter|successfulJobsHistoryLimit')"
        ways_out.append(f"('{labels.SPEC}' in {annotations} && {mentions})")
    return _Rule(f"!({' || '.join(ways_out)})", f"variables.jobPath + '.shutdownAfterJobFinishes: {CLUSTERS_PILE_UP}'")
