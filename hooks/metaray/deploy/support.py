"""Whether the operator keeps versions. One that does not would send Ray the new config without its code."""

from metaray.api.base import OWN_MANAGER
from metaray.api.rayservice import UP_TO_DATE
from metaray.clients.blocking import Api
from metaray.deploy.errors import NoSuchService, Unsupported
from metaray.deploy.service import Service
from metaray.kube import kinds
from metaray.kube.json import dig

_SCHEMAS = f"/openapi/v3/apis/{kinds.RAY_SERVICE.api_version}"
"""Every user may read this, and few may read a CRD."""
_ADVICE = "Upgrade metaray with its CRDs, or move from KubeRay with `metaray migrate`"


def check(api: Api, service: Service | None) -> None:
    """Before anything is written."""
    if service and service.meta.is_terminating:
        raise NoSuchService(f"{service} is being deleted. Try again when it is gone")
    if service and service.spec.json.get("managedBy", OWN_MANAGER) not in ("", OWN_MANAGER):
        raise Unsupported(f"{service} is managed by {service.spec.json['managedBy']}, so metaray leaves it alone")
    if service and service.status.conditions:
        check_status(service)
    else:
        _check_schema(api)


def check_status(service: Service) -> None:
    if service.status.conditions and not service.status.condition(UP_TO_DATE):
        raise Unsupported(f"The operator of {service} keeps no versions, and would not send its code. {_ADVICE}")


def _check_schema(api: Api) -> None:
    schema = dig(api.read(_SCHEMAS), "components", "schemas", "io.ray.v1.RayService")
    if not schema:
        raise Unsupported("This cluster has no RayServices. Install metaray first")
    if not dig(schema, "properties", "status", "properties", "specVersion"):
        raise Unsupported(f"This cluster's RayService has no versions, and no field for the code. {_ADVICE}")
