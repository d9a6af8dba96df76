"""`metaray doctor`."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from importlib.metadata import version
from itertools import product

import click
from yarl import URL

from metaray.cli import granted, operators
from metaray.cli.options import cluster_options, namespace_option, output_option, printable, show
from metaray.clients import http
from metaray.clients.blocking import Api, opened
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import path_of
from metaray.install import controllers, crds, proxy, rights
from metaray.kube import kinds, labels, rbac
from metaray.kube.json import Json, dig
from metaray.kube.wording import first_few
from metaray.view import owner_tree

_LEAST_FLAGS = {"client-go-qps": 100, "client-go-burst": 100, "events-qps": 1}
_FIRST_CALL = timedelta(minutes=1)
_UPGRADE = "Run `helm upgrade`, or apply `metaray manifests`"


class Checks:
    """Each check yields its findings: what is wrong, and what to do."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace

    @cached_property
    def _operators(self) -> operators.Operators:
        return operators.find(self._api)

    @cached_property
    def _installations(self) -> list[str]:
        """Those to check, each by its `watchNamespace`. With none installed, it is the usual one that is missing."""
        found = self._operators.installations or [""]
        return [own for own in found if not self._namespace or own in ("", self._namespace)]

    def crds(self) -> Iterator[str]:
        for definition in (*crds.RAY, crds.JANITOR):
            versions = dig(self._api.get(crds.CRD, "", definition.name), "spec", "versions") or []
            live = next((dig(v, "schema", "openAPIV3Schema") for v in versions if v["name"] == "v1"), None)
            if not live:
                yield f"The CRD {definition.name} is not installed. {_UPGRADE}"
            elif lacking := list(_lacking(definition.schema, live)):
                yield f"The CRD {definition.name} is older than the hooks: it lacks {first_few(lacking)}. {_UPGRADE}"

    def controllers(self) -> Iterator[str]:
        if self._namespace and self._operators.installations and self._operators.serving(self._namespace) is None:
            yield f"No installation serves {self._namespace}. Install one with `--set watchNamespace={self._namespace}`"
        for own, wanted in product(self._installations, controllers.controllers("")):
            kind = crds.COMPOSITE if wanted["kind"] == crds.COMPOSITE.name else crds.DECORATOR
            name = wanted["metadata"]["name"] + controllers.suffix(own)
            live = self._api.get(kind, "", name)
            if not live:
                yield f"The {kind.name} {name} is missing. {_UPGRADE}"
            elif URL(_url_of(live)).port != proxy.HOOKS_PORT:  # the proxy makes up for a kind that is gone
                yield from self._missing_kinds(live)
        for own in self._installations:
            yield from self._signs_of_life(own)

    def other_operators(self) -> Iterator[str]:
        for workload in (w for w in self._operators.kuberay if w.is_running):
            theirs = operators.namespaces_of_kuberay(self._api, workload)
            for own in (own for own in self._installations if not own or not theirs or own in theirs):
                running = f"KubeRay is still running as {workload.name} in {workload.namespace}"
                yield (
                    f"{running}, and serves {own} too. Run `metaray migrate -n {own}`"
                    if own
                    else f"{running}. Run `metaray migrate`"
                )
        for own in filter(None, self._installations) if "" in self._operators.installations else ():
            yield f"Two installations serve {own}: its own, and that of the whole cluster. Uninstall one"
        for own in self._installations:
            running_it = [f"{w.name} in {w.namespace}" for w in self._metacontrollers_of(own)]
            if len(running_it) > 1:
                advice = "Keep one, or give each a --target-label-selector; see the value metacontroller.install"
                yield f"Several Metacontrollers run the same controllers: {first_few(running_it)}. {advice}"
            if not running_it and any(hooks.watch_namespace == own for hooks in self._operators.hooks):
                yield "No Metacontroller is running. Scale it up, or set the chart's value metacontroller.install"

    def rate_limits(self) -> Iterator[str]:
        for workload in self._operators.metacontrollers:
            low = [name for name, least in _LEAST_FLAGS.items() if _number(workload.flag(name)) < least]
            if low:
                advice = " ".join(f"--{name}={controllers.FLAGS[name]}" for name in low)
                yield f"{workload.name} has default or low rate limits, so clusters start slowly. Give it {advice}"

    def hooks(self) -> Iterator[str]:
        for own in self._installations:
            controller = self._api.get(crds.COMPOSITE, "", controllers.name_of(kinds.RAY_CLUSTER, own))
            if not controller:
                continue
            url = dig(controller, "metadata", "annotations", labels.HOOKS_URL) or _url_of(controller)
            try:
                theirs = self._ask_hooks(URL(url)).get("version")
            except (Unreadable, http.Failed, ValueError) as error:
                yield f"The hooks at {url} cannot be reached: {error}. Look at their pods and logs"
                continue
            if theirs != version("metaray"):
                yield f"The hooks are release {theirs}, and this command is {version('metaray')}. Use the same release"

    def rights(self) -> Iterator[str]:
        for own in self._installations:
            beyond = rights.beyond_one_namespace(own, f"metaray{controllers.suffix(own)}")
            needs = [(w, "hooks", rights.HOOKS) for w in self._operators.hooks if w.watch_namespace == own]
            needs += [(w, "metacontroller", rights.METACONTROLLER) for w in self._metacontrollers_of(own)]
            for workload, component, needed in needs:
                account = workload.pod.get("serviceAccountName", "default")
                everywhere = granted.to_account(self._api, workload.namespace, account)
                lacking = rbac.lacking(beyond[component] if own else needed, everywhere)
                if own:
                    there = granted.to_account(self._api, workload.namespace, account, own)
                    lacking += rbac.lacking(rights.in_one_namespace(needed), everywhere + there)
                if lacking:
                    who = f"The ServiceAccount {account} of {workload.name}"
                    yield f"{who} may not {first_few(lacking)}. Run `helm upgrade`"

    def children(self) -> Iterator[str]:
        for own in self._installations:
            for parent in owner_tree.parents(self._api, own or self._namespace):
                advice = f"Run the commands that `metaray migrate -n {parent.meta.namespace}` prints"
                where = f"{parent.title} in {parent.meta.namespace}"
                if parent.unclaimed:
                    yield f"{where} has unclaimed children: {first_few([c.title for c in parent.unclaimed])}. {advice}"
                elif stale := parent.stale_finalizers(self._operators.serving(parent.meta.namespace)):
                    whose = "KubeRay's" if stale[0] in owner_tree.KUBERAY_FINALIZERS else "another installation's"
                    yield f"{where} still has {whose} finalizer {stale[0]}, which blocks its deletion. {advice}"

    def _metacontrollers_of(self, own: str) -> list[operators.Workload]:
        """Those that run an installation's controllers. One without a selector runs everybody's."""
        running = [workload for workload in self._operators.metacontrollers if workload.is_running]
        found = [w for w in running if not w.flag("target-label-selector") or (w.is_ours and w.watch_namespace == own)]
        return found or [workload for workload in running if not workload.is_ours and not own][:1]

    def _signs_of_life(self, own: str) -> Iterator[str]:
        """The janitor gets its status from Metacontroller's first call of the hooks, which goes through the proxy."""
        for workload in self._metacontrollers_of(own):
            if workload.json.get("status") and not dig(workload.json, "status", "readyReplicas"):
                yield f"{workload.name} has no ready pod. Run `kubectl describe pods -n {workload.namespace}`"
                return
        janitor = self._api.get(kinds.JANITOR, "", f"metaray{controllers.suffix(own)}")
        created = dig(janitor, "metadata", "creationTimestamp")
        if created and not dig(janitor, "status") and datetime.now(UTC) - datetime.fromisoformat(created) > _FIRST_CALL:
            yield "Metacontroller has never reached the hooks. Read the logs of both containers in its pod"

    def _missing_kinds(self, controller: Json) -> Iterator[str]:
        for child in dig(controller, "spec", "childResources") or []:
            root = ("/apis/" if "/" in child["apiVersion"] else "/api/") + child["apiVersion"]
            if all(r["name"] != child["resource"] for r in (self._api.read(root) or {}).get("resources", [])):
                name = controller["metadata"]["name"]
                yield f"{name} cannot start: {child['resource']} of {child['apiVersion']} are gone. {_UPGRADE}"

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


def _url_of(controller: Json) -> str:
    return str(dig(controller, "spec", "hooks", "sync", "webhook", "url") or "")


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
