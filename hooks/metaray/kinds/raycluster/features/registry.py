"""Every feature, in the order in which they edit a pod. Those that add containers come first."""

from metaray.kinds.raycluster.features import (
    auth_options,
    autoscaler_options,
    autoscaler_rights,
    disruption_budget,
    fault_tolerance,
    gcs_storage,
    graceful_drain,
    history_server_options,
    ingress,
    network_policy,
    schedulers,
    tls_options,
    without_effect,
)

FEATURES = (
    autoscaler_options.FEATURE,
    autoscaler_rights.FEATURE,
    history_server_options.FEATURE,
    auth_options.FEATURE,
    tls_options.FEATURE,
    fault_tolerance.FEATURE,
    gcs_storage.FEATURE,
    graceful_drain.FEATURE,
    network_policy.FEATURE,
    disruption_budget.FEATURE,
    ingress.FEATURE,
    schedulers.FEATURE,
    without_effect.FEATURE,
)
