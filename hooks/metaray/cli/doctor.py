"""`metaray doctor`."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.metadata import version

import click
from yarl import URL

from metaray.cli import operators
from metaray.cli.options import cluster_options, namespace_option, output_option, printable, show
from metaray.explain import owner_tree
from metaray.install import controllers, crds, rights
from metaray.kube import kinds, rbac
from metaray.kube.json import Json, dig
from metaray.kube.kinds import Kind
from metaray.kube.wording import first_few
from metaray.readers import http
from metaray.readers.blocking import Api, opened
from metaray.readers.kubernetes import Unreadable, path_of

_RBAC = "rbac.authorization.k8s.io/v1"
_CLUSTER_ROLE, _BINDING = (
    Kind(_RBAC, "ClusterRole", "clusterroles"),
    Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings"),
)
_LEAST_FLAGS = {"client-go-qps": 100, "client-go-burst": 100, "events-qps": 1}
_UPGRADE = "Run `helm upgrade`, or apply `metaray manifests`"


class Checks:
    """Each check yields its findings: what is wrong, and what to do."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace

    @cached_property
    def _operators(self) -> operators.Operators:
        return operators.find(self._api)

    def crds(self) -> Iterator[str]:
        for definition in (*crds.RAY, crds.JANITOR):
            versions = dig(self._api.get(crds.CRD, "", definition.name), "spec", "versions") or []
            live = next((dig(v, "schema", "openAPIV3Schema") for v in versions if v["name"] == "v1"), None)
            if not live:
                yield f"The CRD {definition.name} is not installed. {_UPGRADE}"
            elif lacking := list(_lacking(definition.schema, live)):
                yield f"The CRD {definition.name} is older than the hooks: it lacks {first_few(lacking)}. {_UPGRADE}"

    def controllers(self) -> Iterator[str]:
        for wanted in controllers.controllers(""):
            kind = crds.COMPOSITE if wanted["kind"] == crds.COMPOSITE.name else crds.DECORATOR
            live = self._api.get(kind, "", wanted["metadata"]["name"])
            if not live:
                yield f"The {kind.name} {wanted['metadata']['name']} is missing. {_UPGRADE}"
            for child in dig(live, "spec", "childResources") or []:
                root = ("/apis/" if "/" in child["apiVersion"] else "/api/") + child["apiVersion"]
                if all(r["name"] != child["resource"] for r in (self._api.read(root) or {}).get("resources", [])):
                    name = wanted["metadata"]["name"]
                    yield f"{name} cannot start: {child['resource']} of {child['apiVersion']} are gone. {_UPGRADE}"

    def other_operators(self) -> Iterator[str]:
        for workload in (w for w in self._operators.kuberay if w.is_running):
            yield f"KubeRay is still running as {workload.name} in {workload.namespace}. Run `metaray migrate`"
        running = [f"{w.name} in {w.namespace}" for w in self._operators.metacontrollers if w.is_running]
        if len(running) > 1:
            yield f"Several Metacontrollers run: {first_few(running)}. Keep one; see the value metacontroller.install"
        if not running and self._operators.hooks:
            yield "No Metacontroller is running. Scale it up, or set the chart's value metacontroller.install"

    def rate_limits(self) -> Iterator[str]:
        for workload in self._operators.metacontrollers:
            low = [name for name, least in _LEAST_FLAGS.items() if _number(workload.flag(name)) < least]
            if low:
                advice = " ".join(f"--{name}={controllers.FLAGS[name]}" for name in low)
                yield f"{workload.name} has default or low rate limits, so clusters start slowly. Give it {advice}"

    def hooks(self) -> Iterator[str]:
        controller = self._api.get(crds.COMPOSITE, "", controllers.name_of(kinds.RAY_CLUSTER))
        url = dig(controller, "spec", "hooks", "sync", "webhook", "url")
        if not url:
            return
        try:
            theirs = self._ask_hooks(URL(url)).get("version")
        except (Unreadable, http.Failed, ValueError) as error:
            yield f"The hooks at {url} cannot be reached: {error}. Look at their pods and logs"
            return
        if theirs != version("metaray"):
            yield f"The hooks are release {theirs}, and this command is {version('metaray')}. Use the same release"

    def rights(self) -> Iterator[str]:
        needs = [(w, rights.HOOKS) for w in self._operators.hooks]
        needs += [(w, rights.METACONTROLLER) for w in self._operators.metacontrollers if w.is_running]
        for workload, needed in needs:
            account = workload.pod.get("serviceAccountName", "default")
            if lacking := rbac.lacking(needed, self._rules_of(workload.namespace, account)):
                who = f"The ServiceAccount {account} of {workload.name}"
                yield f"{who} may not {first_few(lacking)}. Run `helm upgrade`"

    def children(self) -> Iterator[str]:
        for parent in owner_tree.parents(self._api, self._namespace):
            advice = f"Run the commands that `metaray migrate -n {parent.meta.namespace}` prints"
            where = f"{parent.title} in {parent.meta.namespace}"
            if parent.unclaimed:
                yield f"{where} has unclaimed children: {first_few([c.title for c in parent.unclaimed])}. {advice}"
            elif stale := [name for name in parent.meta.finalizers if name in owner_tree.KUBERAY_FINALIZERS]:
                yield f"{where} still has KubeRay's finalizer {stale[0]}, which blocks its deletion. {advice}"

    def _ask_hooks(self, url: URL) -> Json:
        """A Service is asked through the API server, since its name does not resolve outside the cluster."""
        if service := re.fullmatch(r"([^.]+)\.([^.]+)(\.svc(\..*)?)?", url.host or ""):
            name = f"{url.scheme}:{service[1]}:{url.port}"
            answer: object = self._api.read(f"{path_of(kinds.SERVICE, service[2])}/{name}/proxy/readyz")
        else:
            answer = self._api.fetch(str(url.join(URL("../readyz"))))
        if not isinstance(answer, dict):
            raise ValueError("there is no such Service")
        return answer

    def _rules_of(self, namespace: str, account: str) -> list[Json]:
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}")

        def is_meant(subject: Json) -> bool:
            if subject["kind"] == "Group":
                return subject["name"] in groups
            is_account = subject["kind"] == "ServiceAccount"
            return is_account and (subject.get("namespace"), subject["name"]) == (namespace, account)

        bound = {b["roleRef"]["name"] for b in self._api.list(_BINDING) if any(map(is_meant, b.get("subjects") or []))}
        return [rule for name in bound for rule in dig(self._api.get(_CLUSTER_ROLE, "", name), "rules") or []]


@click.command()
@namespace_option
@cluster_options
@output_option()
def doctor(namespace: str | None, kubeconfig: str | None, context: str | None, output: str | None) -> None:
    """Check the installation. The exit code is 1 if anything is wrong."""
    with opened(kubeconfig, context) as api:
        api.read("/version")  # one error for a cluster that is away, in place of one for each check
        checks = Checks(api, namespace or "")
        which = (checks.crds, checks.controllers, checks.other_operators, checks.rate_limits)
        results = {
            check.__name__.replace("_", " "): _findings(check)
            for check in (*which, checks.hooks, checks.rights, checks.children)
        }
    if output:
        show(
            {"checks": [{"name": name, "ok": not found, "findings": found} for name, found in results.items()]}, output
        )
    for name, findings in {} if output else results.items():
        click.echo(f"{click.style('FAIL', fg='red') if findings else click.style('ok  ', fg='green')}  {name}")
        click.echo("".join(f"      {printable(finding)}.\n" for finding in findings), nl=False)
    raise SystemExit(1 if any(results.values()) else 0)


def _findings(check: Callable[[], Iterator[str]]) -> list[str]:
    try:
        return list(check())
    except Unreadable as error:
        return [f"This could not be checked: {error}"]


def _lacking(ours: Json, live: Json, path: str = "") -> Iterator[str]:
    """The fields and defaults of our models that a live schema lacks. Kubernetes' own types are not compared."""
    ours, live = ours.get("items", ours), live.get("items", live)
    for key, inner in ours.get("properties", {}).items():
        theirs = live.get("properties", {}).get(key)
        if "description" not in inner:
            continue
        if theirs is None:
            yield path + key
        elif "default" in inner and "default" not in theirs:
            yield f"the default of {path}{key}"
        else:
            yield from _lacking(inner, theirs, f"{path}{key}.")


def _number(text: str | None) -> float:
    try:
        return float(text or 0)
    except ValueError:
        return 0
