"""Where a service takes its requests."""

from metaray.clients.blocking import Api
from metaray.clients.errors import Unreadable
from metaray.deploy.service import Service
from metaray.kinds.raycluster.child_names import serve_service
from metaray.kube import kinds
from metaray.kube.json import dig


def url(api: Api, service: Service) -> str | None:
    namespace = service.meta.namespace
    name = dig(service.spec.json, "serveService", "metadata", "name") or serve_service(service.meta.name)
    try:
        ports = dig(api.get(kinds.SERVICE, namespace, name), "spec", "ports")
    except Unreadable as error:
        if error.code != 403:
            raise
        return None
    if not ports:
        return None
    port = next((port for port in ports if port.get("name") == "serve"), ports[0])
    return f"http://{name}.{namespace}:{port['port']}"
