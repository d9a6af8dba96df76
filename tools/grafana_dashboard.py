"""The Grafana dashboard. Every replica of the hooks reports every object, so its queries first take the maximum."""

from dataclasses import dataclass

from metaray.kube.json import Json

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_WIDTH, _HEIGHT = 12, 8


@dataclass(frozen=True)
class _Panel:
    title: str
    query: str
    legend: str = ""
    """Without one, the panel is a table of the present values."""
    unit: str = "short"


def _each(series: str, by: str, selector: str = "") -> str:
    label_set = ",".join(filter(None, ['namespace=~"$namespace"', selector]))
    return f"max by (namespace, name, {by}) ({series}{{{label_set}}})"


def _count(series: str, by: str) -> str:
    return f"count by ({by}) ({_each(series, by)})"


_PANELS = (
    _Panel("Stalled", _each("metaray_object_stalled", "kind, reason")),
    _Panel("Longest waits", f"topk(20, {_each('metaray_object_waiting_seconds', 'kind, cause')})", unit="s"),
    _Panel("Jobs by state", _count("kuberay_job_deployment_status", "deployment_status"), "{{deployment_status}}"),
    _Panel("Waiting objects by cause", _count("metaray_object_waiting_seconds", "kind, cause"), "{{kind}}: {{cause}}"),
    _Panel("Clusters by owner", _count("kuberay_cluster_info", "owner_kind"), "{{owner_kind}}"),
    _Panel(
        "Time until a cluster is ready",
        f"quantile(0.9, {_each('kuberay_cluster_provisioned_duration_seconds', 'uid')})",
        "90th percentile",
        "s",
    ),
    _Panel("Serve applications", _each("metaray_serve_application_status", "application, role, status")),
    _Panel(
        "Cron jobs: time since the last success",
        'time() - max by (namespace, name) (metaray_cronjob_last_success_timestamp_seconds{namespace=~"$namespace"})',
        unit="s",
    ),
    _Panel(
        "Pools: clusters",
        'max by (namespace, name, state) (metaray_pool_clusters{namespace=~"$namespace"})',
        "{{namespace}}/{{name}} {{state}}",
    ),
    _Panel(
        "Pools: queued jobs",
        'max by (namespace, name) (metaray_pool_queued_jobs{namespace=~"$namespace"})',
        "{{namespace}}/{{name}}",
    ),
    _Panel("Calls of the hooks", "sum by (code) (rate(metaray_hook_requests_total[5m]))", "{{code}}", "reqps"),
    _Panel("Failed calls", "sum by (hook) (rate(metaray_hook_errors_total[5m]))", "{{hook}}", "reqps"),
    _Panel(
        "Time in a hook, 99th percentile",
        "histogram_quantile(0.99, sum by (hook, le) (rate(metaray_hook_duration_seconds_bucket[5m])))",
        "{{hook}}",
        "s",
    ),
    _Panel("Memory", 'process_resident_memory_bytes{job=~"metaray-.*"}', "{{pod}}", "bytes"),
)


def dashboard() -> Json:
    namespace = {
        "name": "namespace",
        "type": "query",
        "datasource": _SOURCE,
        "query": 'label_values({__name__=~"kuberay_.*_info|metaray_(cronjob|pool)_.*"}, namespace)',
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    return {
        "uid": "metaray",
        "title": "metaray",
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}, namespace]},
        "panels": [_panel(panel, index) for index, panel in enumerate(_PANELS)],
    }


def _panel(panel: _Panel, index: int) -> Json:
    form: Json = {"legendFormat": panel.legend} if panel.legend else {"format": "table", "instant": True}
    without_time = {"id": "organize", "options": {"excludeByName": {"Time": True}}}
    return {
        "id": index + 1,
        "title": panel.title,
        "type": "timeseries" if panel.legend else "table",
        "datasource": _SOURCE,
        "gridPos": {"x": index % 2 * _WIDTH, "y": index // 2 * _HEIGHT, "w": _WIDTH, "h": _HEIGHT},
        "fieldConfig": {"defaults": {"unit": panel.unit}, "overrides": []},
        "targets": [{"refId": "A", "expr": panel.query, **form}],
        "transformations": [] if panel.legend else [without_time],
    }
