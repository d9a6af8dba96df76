"""Whether a running job asks Ray for what its cluster can never give."""

import ast
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import WorkerGroupSpec
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.template import ray_start
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states.period import Period
from metaray.kube import quantity
from metaray.kube.json import Json
from metaray.kube.wording import first_few
from metaray.protocol.objects import mappings

Resources = dict[str, float]

_FIRST_CHECK_SECONDS, _PERIOD_SECONDS = 10, 90
_MOST_DEMANDS = 50
_PENDING = re.compile(
    r"^ *(\{.{0,2000}?)(?: \((\w+)\))?: \d+\+ pending (?:tasks/actors|placement groups)", re.MULTILINE
)
_BUNDLE = re.compile(r"(\{[^{}]*\})(?: \* (\d{1,9}))?")
_OF_A_PLACEMENT_GROUP = re.compile(r"_group_(\d+_)?[0-9a-f]{20,}$")


@dataclass(frozen=True)
class Demand:
    bundles: list[tuple[Resources, int]]
    strategy: str = ""
    """A placement group's. A task or an actor has none."""

    @property
    def total(self) -> Resources:
        names = {name for bundle, _ in self.bundles for name in bundle}
        return {name: sum(bundle.get(name, 0) * count for bundle, count in self.bundles) for name in names}

    def __str__(self) -> str:
        if not self.strategy:
            return _in_words(self.bundles[0][0])
        bundles = first_few([f"{count} of {_in_words(bundle)}" for bundle, count in self.bundles], separator=" and ")
        return f"a placement group ({self.strategy}) with {bundles}"


def infeasible(rayjob: RayJob, poll_seconds: float) -> Wait | None:
    status, cluster = rayjob.status, rayjob.cluster
    age = rayjob.sync.seconds_since(status.ray_job_info.start_time or rayjob.sync.now) - _FIRST_CHECK_SECONDS
    known = status.wait if status.wait and status.wait.cause is Cause.INFEASIBLE_DEMAND else None
    is_due = Period(_PERIOD_SECONDS, poll_seconds).is_due(age)
    if not cluster or not (known or is_due):
        return None
    report = rayjob.ray.cluster_status()
    if report is None:
        return known
    demands = list(pending(report))[:_MOST_DEMANDS]
    nodes = rayjob.ray.state("nodes", limit=10_000, state="ALIVE") if demands else None
    if not nodes:
        return known if demands else None
    offers = [*((_numbers(node.get("resources_total")), 1) for node in nodes), *_growth(cluster)]
    unfit = sorted({str(demand) for demand in demands if not _fits(demand, offers) and _is_ours(rayjob, demand)})
    if not unfit:
        return None
    lack = f"No node of RayCluster {cluster.name} offers that, and no worker group can add one that does"
    return Wait(Cause.INFEASIBLE_DEMAND, f"The job asks for {first_few(unfit, separator='; for ')}. {lack}")


def pending(report: str) -> Iterator[Demand]:
    """The demands in the output of `ray status`, less the tasks that wait for a placement group."""
    for shapes, strategy in _PENDING.findall(report):
        try:
            bundles = [(_numbers(ast.literal_eval(shape)), int(count or 1)) for shape, count in _BUNDLE.findall(shapes)]
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
        if bundles and not any(_OF_A_PLACEMENT_GROUP.search(name) for bundle, _ in bundles for name in bundle):
            yield Demand(bundles, strategy)


def _growth(observed: ObservedCluster) -> Iterator[tuple[Resources, int]]:
    """The nodes that may still come. Where in doubt it counts too many, since a false alarm is the worse error."""
    spec, status = observed.cluster.spec, observed.status
    for group in (group for group in spec.worker_group_specs if not group.suspend):
        if spec.enable_in_tree_autoscaling:
            yield _offered_by(observed, group), group.max_replicas * group.hosts
        elif missing := max(spec.desired_workers - status.ready_worker_replicas, 0):
            yield _offered_by(observed, group), min(missing, group.desired_replicas * group.hosts)


def _offered_by(observed: ObservedCluster, group: WorkerGroupSpec) -> Resources:
    params = ray_start.start_params(observed.cluster, group)
    custom = ray_start.read_resources(params.get("resources", "{}"))
    offer = {"*": math.inf} if custom is None else _numbers(custom)
    for name, flag, unset in (("CPU", "num-cpus", "inf"), ("memory", "memory", "inf"), ("GPU", "num-gpus", "0")):
        number = quantity.parse(params[flag]) if flag in params else float(unset)
        offer[name] = math.inf if number is None else float(number)  # the shell works it out
    has_devices = offer["GPU"] or any("/" in name for name in quantity.of_container(group.ray_container, "limits"))
    offer["object_store_memory"] = math.inf
    if has_devices:
        offer["*"] = math.inf
    return offer


def _fits(demand: Demand, offers: list[tuple[Resources, int]]) -> bool:
    def room(bundle: Resources) -> int:
        return sum(count for offer, count in offers if all(_amount(offer, k) >= n for k, n in bundle.items()))

    if demand.strategy == "STRICT_PACK":
        return room(demand.total) > 0
    if demand.strategy == "STRICT_SPREAD" and any(room(bundle) < count for bundle, count in demand.bundles):
        return False
    capacity = {name: sum(_amount(offer, name) * count for offer, count in offers if count) for name in demand.total}
    return all(room(bundle) for bundle, _ in demand.bundles) and all(capacity[k] >= n for k, n in demand.total.items())


def _amount(offer: Resources, name: str) -> float:
    """`*` stands for what Ray finds out about a device by itself, such as its type."""
    return offer.get(name, offer.get("*", 0))


def _is_ours(rayjob: RayJob, demand: Demand) -> bool:
    """On a shared cluster, the demand may be another job's."""
    if not rayjob.source.has_other_jobs:
        return True
    driver = rayjob.ray.job(rayjob.status.job_id).body.get("job_id")
    if not isinstance(driver, str):
        return not demand.strategy and rayjob.status.job_status == "PENDING" and demand.total == _of_driver(rayjob)
    if demand.strategy:
        groups = rayjob.ray.state("placement_groups", detail=True, creator_job_id=driver, state="PENDING")
        return any(_of_group(group).total == demand.total for group in groups or [])
    tasks = rayjob.ray.state("tasks", detail=True, job_id=driver, state="PENDING_NODE_ASSIGNMENT")
    return any(_numbers(task.get("required_resources")) == demand.total for task in tasks or [])


def _of_driver(rayjob: RayJob) -> Resources:
    spec = rayjob.spec
    custom = json.loads(spec.entrypoint_resources.strip() or "{}")
    return _numbers({"CPU": spec.entrypoint_num_cpus, "GPU": spec.entrypoint_num_gpus, **custom})


def _of_group(group: Json) -> Demand:
    return Demand([(_numbers(bundle.get("unit_resources")), 1) for bundle in mappings(group.get("bundles"))])


def _numbers(found: object) -> Resources:
    entries = found.items() if isinstance(found, dict) else ()
    return {
        str(name): float(amount) for name, amount in entries if isinstance(amount, int | float) and 0 < amount < 1e30
    }


def _in_words(resources: Resources) -> str:
    amounts = (f"{n / 2**30:.3g} GiB" if name.endswith("memory") else f"{n:g}" for name, n in sorted(resources.items()))
    return "{" + ", ".join(f"{name[:100]}: {n}" for name, n in zip(sorted(resources), amounts, strict=True)) + "}"
