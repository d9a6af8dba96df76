"""What makes a RayService's spec invalid, beyond its schema."""

from collections.abc import Iterator
from datetime import timedelta

from metaray.api.base import Problem
from metaray.api.rayservice import RayServiceSpec
from metaray.kinds.inputs import env_from, working_dir
from metaray.kinds.raycluster import validation as of_cluster
from metaray.kinds.rayservice import incremental, ports, serve_config, service_ports
from metaray.kinds.rayservice.rayservice import INCREMENTAL
from metaray.kube import duration, kinds, names
from metaray.kube.json import dig
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator

_TIMEOUT = "ray.io/initializing-timeout"
STRATEGIES = ("NewCluster", "None", INCREMENTAL)


def initializing_timeout(sync: Sync) -> timedelta | None:
    return duration.parse_or_seconds(sync.meta.annotations.get(_TIMEOUT, ""))


def version_flaws(spec: RayServiceSpec) -> Iterator[Problem]:
    """Why a version cannot serve, as far as that shows without Ray."""
    yield from serve_config.flaws(spec.serve_config_v2, has_files=bool(spec.working_dir_from))
    if not isinstance(serve_config.read(spec.serve_config_v2), Problem):
        yield from ports.flaws(spec)
        yield from service_ports.flaws(spec)


def _rules(sync: Sync, spec: RayServiceSpec) -> Iterator[Problem]:
    if sync.meta.annotations.get(_TIMEOUT) and not initializing_timeout(sync):
        yield Problem(("metadata", "annotations", _TIMEOUT), "must be a positive duration, such as 30m")
    yield from of_cluster.embedded_problems(sync, "RayService", spec.ray_cluster_config, "spec", "rayClusterConfig")
    inputs = (*working_dir.problems(spec.working_dir_from), *env_from.problems(spec.env_from))
    yield from (problem.under("spec") for problem in (*_of_services(spec), *_of_strategy(sync, spec), *inputs))


def _partial_rules(sync: Sync, spec: RayServiceSpec) -> Iterator[Problem]:
    if spec.serve_config_v2:
        yield from version_flaws(spec)
    options = spec.upgrade_strategy.cluster_upgrade_options
    if spec.upgrade_strategy.type != INCREMENTAL or not options:
        return
    if standstill := incremental.standstill(options):
        yield standstill


def _ignored(sync: Sync, spec: RayServiceSpec) -> list[Problem]:
    return of_cluster.ignored(sync, spec.ray_cluster_config, "spec", "rayClusterConfig")


def _of_services(spec: RayServiceSpec) -> Iterator[Problem]:
    if dig(spec.ray_cluster_config.head_group_spec.head_service, "metadata", "name"):
        path = ("rayClusterConfig", "headGroupSpec", "headService", "metadata", "name")
        yield Problem(path, "is not allowed, since two clusters run during an upgrade")
    name = dig(spec.serve_service, "metadata", "name")
    if name and not names.is_dns_1123(name):
        yield Problem(("serveService", "metadata", "name"), "must be a DNS label")
    if (spec.ray_cluster_deletion_delay_seconds or 0) < 0:
        yield Problem(("rayClusterDeletionDelaySeconds",), "cannot be negative")


def _of_strategy(sync: Sync, spec: RayServiceSpec) -> Iterator[Problem]:
    strategy = spec.upgrade_strategy
    if strategy.type and strategy.type not in STRATEGIES:
        yield Problem(("upgradeStrategy", "type"), f"must be one of {', '.join(STRATEGIES)}")
    if strategy.type == "None" and strategy.serve_config_update == "NewCluster":
        yield Problem(("upgradeStrategy", "serveConfigUpdate"), "cannot be NewCluster while the type is None")
    if strategy.progress_deadline_seconds is not None and strategy.progress_deadline_seconds < 1:
        yield Problem(("upgradeStrategy", "progressDeadlineSeconds"), "must be positive")
    if (strategy.drain_timeout_seconds or 0) < 0:
        yield Problem(("upgradeStrategy", "drainTimeoutSeconds"), "cannot be negative")
    if strategy.type == INCREMENTAL and sync.settings.gate("RayServiceIncrementalUpgrade"):
        yield from _of_incremental(sync, spec)


def _of_incremental(sync: Sync, spec: RayServiceSpec) -> Iterator[Problem]:
    strategy, path = spec.upgrade_strategy, ("upgradeStrategy", "clusterUpgradeOptions")
    if not sync.controller.manages(kinds.HTTP_ROUTE):
        yield Problem(
            ("upgradeStrategy", "type"), "needs the Gateway API. Install it, then run `helm upgrade` on metaray"
        )
    if not spec.ray_cluster_config.enable_in_tree_autoscaling:
        yield Problem(("rayClusterConfig", "enableInTreeAutoscaling"), "must be true for an incremental upgrade")
    options = strategy.cluster_upgrade_options
    if not options:
        yield Problem(path, "is required for an incremental upgrade")
        return
    if not 0 <= options.max_surge_percent <= 100:
        yield Problem((*path, "maxSurgePercent"), "must be from 0 to 100")
    if not 0 <= options.step_size_percent <= options.max_surge_percent:
        yield Problem((*path, "stepSizePercent"), "must be from 0 to maxSurgePercent")
    if options.interval_seconds <= 0:
        yield Problem((*path, "intervalSeconds"), "must be positive")
    if not options.gateway_class_name and not options.gateway_ref:
        yield Problem((*path, "gatewayClassName"), "is required unless gatewayRef is set")
    if options.gateway_class_name and options.gateway_ref:
        yield Problem((*path, "gatewayRef"), "cannot be combined with gatewayClassName")
    if options.gateway_ref and not options.gateway_ref.name:
        yield Problem((*path, "gatewayRef", "name"), "is required")
    if options.gateway_ref and not names.is_dns_1123(options.gateway_ref.namespace or "default"):
        yield Problem((*path, "gatewayRef", "namespace"), "must be a DNS label")


VALIDATOR = Validator(RayServiceSpec, longest_name=47, rules=_rules, partial_rules=_partial_rules, ignored=_ignored)
