"""The checks of an installation."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from importlib.metadata import version
from itertools import product

from yarl import URL

from metaray import operators
from metaray.clients import http
from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.clients.kubernetes import path_of
from metaray.doctor import crd_fields, granted
from metaray.install import controllers, crds, proxy, rights
from metaray.kube import kinds, labels, rbac
from metaray.kube.json import Json, dig
from metaray.kube.wording import first_few
from metaray.protocol.pod import Pod
from metaray.view import owner_tree

_LEAST_FLAGS = {"client-go-qps": 100, "client-go-burst": 100, "events-qps": 1}
_FIRST_CALL = timedelta(minutes=1)
_UPGRADE = "Run `make install` or `helm upgrade`, or apply `metaray manifests`"


@dataclass(frozen=True)
class Result:
    name: str
    findings: list[str]
    """What is wrong, and what to do."""

    @property
    def is_ok(self) -> bool:
        return not self.findings


def check_installation(api: Api, namespace: str = "") -> list[Result]:
    """With a namespace, only the installations that could serve it are checked."""
    api.read("/version")  # one error for a cluster that is away, in place of one for each check
    checks = _Checks(api, namespace)
    return [
        _run("crds", checks.crds),
        _run("controllers", checks.controllers),
        _run("other operators", checks.other_operators),
        _run("rate limits", checks.rate_limits),
        _run("hooks", checks.hooks),
        _run("rights", checks.rights),
        _run("children", checks.children),
    ]


def _run(name: str, check: Callable[[], Iterator[str]]) -> Result:
    try:
        return Result(name, list(check()))
    except Unreadable as error:
        return Result(name, [f"This could not be checked: {error}"])


class _Checks:
    """Each check yields its findings."""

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
            live = crd_fields.schema_of(self._api.get(crds.CRD, "", definition.name))
            if not live:
                yield f"The CRD {definition.name} is not installed. {_UPGRADE}"
            elif lacking := list(crd_fields.lacking(definition.schema, live)):
                yield f"The CRD {definition.name} is older than the hooks: it lacks {first_few(lacking)}. {_UPGRADE}"

    def controllers(self) -> Iterator[str]:
        if self._namespace and self._operators.installations and self._operators.serving(self._namespace) is None:
            advice = f"Install one with `make install ARGS=--watch-namespace={self._namespace}`"
            yield f"No installation serves {self._namespace}. {advice}"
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
        for workload in self._operators.kuberay:
            if workload.is_running:
                yield from self._overlaps_with_kuberay(workload)
        for own in self._installations:
            if own and self._operators.serves_whole_cluster:
                yield f"Two installations serve {own}: its own, and that of the whole cluster. Uninstall one"
        for own in self._installations:
            running_it = [f"{w.name} in {w.namespace}" for w in self._metacontrollers_of(own)]
            if len(running_it) > 1:
                advice = "Keep one, or give each a --target-label-selector; see the value metacontroller.install"
                yield f"Several Metacontrollers run the same controllers: {first_few(running_it)}. {advice}"
            if not running_it and self._hooks_of(own):
                yield "No Metacontroller is running. Scale it up, or set the chart's value metacontroller.install"

    def rate_limits(self) -> Iterator[str]:
        serving = [workload for own in self._installations for workload in self._metacontrollers_of(own)]
        for workload in (workload for workload in self._operators.metacontrollers if workload in serving):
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
                releases = {str(self._ask_hooks(URL(url)).get("version"))}
            except (Unreadable, http.Failed, ValueError) as error:
                releases = set(self._releases_behind_a_network_policy(own))
                if not releases:
                    yield f"The hooks at {url} cannot be reached: {error}. Look at their pods and logs"
            for theirs in sorted(releases - {version("metaray")}):
                yield f"The hooks are release {theirs}, and this command is {version('metaray')}. Use the same release"

    def rights(self) -> Iterator[str]:
        for own in self._installations:
            for workload in self._hooks_of(own):
                yield from self._lacking_rights(own, workload, "hooks", rights.HOOKS)
            for workload in self._metacontrollers_of(own):
                yield from self._lacking_rights(own, workload, "metacontroller", rights.METACONTROLLER)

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

    def _overlaps_with_kuberay(self, kuberay: operators.Workload) -> Iterator[str]:
        theirs = operators.namespaces_of_kuberay(self._api, kuberay)
        running = f"KubeRay is still running as {kuberay.name} in {kuberay.namespace}"
        for own in self._installations:
            if not own:
                yield f"{running}. Run `metaray migrate`"
            elif not theirs or own in theirs:
                yield f"{running}, and serves {own} too. Run `metaray migrate -n {own}`"

    def _lacking_rights(
        self, own: str, workload: operators.Workload, component: str, needed: list[Json]
    ) -> Iterator[str]:
        account = workload.pod.get("serviceAccountName", "default")
        everywhere = granted.to_account(self._api, workload.namespace, account)
        if own:
            beyond = rights.beyond_one_namespace(own, f"metaray{controllers.suffix(own)}")
            there = granted.to_account(self._api, workload.namespace, account, own)
            lacking = rbac.lacking(beyond[component], everywhere)
            lacking += rbac.lacking(rights.in_one_namespace(needed), everywhere + there)
        else:
            lacking = rbac.lacking(needed, everywhere)
        if lacking:
            advice = "Run `make install` or `helm upgrade`"
            yield f"The ServiceAccount {account} of {workload.name} may not {first_few(lacking)}. {advice}"

    def _releases_behind_a_network_policy(self, own: str) -> Iterator[str]:
        """The chart's policy can keep the API server out. The kubelet asks the same question, so its word counts.

        Each ready pod is asked for its release, since in a stuck upgrade the Deployment names one that does not run.
        """
        for workload in self._hooks_of(own):
            if self._api.get(kinds.NETWORK_POLICY, workload.namespace, "metaray-hooks"):
                for pod in map(Pod.model_validate, self._api.list(kinds.POD, workload.namespace, workload.selector)):
                    if pod.is_ready:
                        yield pod.metadata.labels.get("app.kubernetes.io/version", "unknown")

    def _hooks_of(self, own: str) -> list[operators.Workload]:
        return [workload for workload in self._operators.hooks if workload.watch_namespace == own]

    def _metacontrollers_of(self, own: str) -> list[operators.Workload]:
        """Those that run an installation's controllers. One without a selector runs everybody's."""
        running = [workload for workload in self._operators.metacontrollers if workload.is_running]
        found = [w for w in running if not w.flag("target-label-selector") or (w.is_ours and w.watch_namespace == own)]
        if found or own:
            return found
        of_others = [workload for workload in running if not workload.is_ours]
        return of_others[:1]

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
            served = dig(self._api.read(root), "resources") or []
            if child["resource"] not in [resource["name"] for resource in served]:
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


def _url_of(controller: Json) -> str:
    return str(dig(controller, "spec", "hooks", "sync", "webhook", "url") or "")


def _number(text: str | None) -> float:
    try:
        return float(text or 0)
    except ValueError:
        return 0
