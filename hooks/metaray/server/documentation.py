"""What `/docs` shows: each route with a request that works."""

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.request import CompositeRequest, DecoratorRequest
from metaray.routes import Route

_POD = {"spec": {"containers": [{"name": "ray", "image": "docker.io/rayproject/ray:2.55.0"}]}}
_CLUSTER = {
    "headGroupSpec": {"template": _POD},
    "workerGroupSpecs": [{"groupName": "small", "replicas": 1, "template": _POD}],
}
_JOB = {"entrypoint": "python -c 'print(42)'", "rayClusterSpec": _CLUSTER}
_SPECS: dict[kinds.Kind, Json] = {
    kinds.RAY_CLUSTER: _CLUSTER,
    kinds.RAY_JOB: _JOB,
    kinds.RAY_SERVICE: {"serveConfigV2": "applications: [{import_path: 'app:main'}]", "rayClusterConfig": _CLUSTER},
    kinds.RAY_CRON_JOB: {"schedule": "@hourly", "jobTemplate": _JOB},
    kinds.RAY_CLUSTER_POOL: {"rayClusterSpec": _CLUSTER},
    kinds.JANITOR: {"selector": {}},
    kinds.POD: _POD["spec"],
    kinds.JOB: {"template": _POD},
}
_RESPONSES = {
    "200": "What Metacontroller is to apply",
    "401": "The bearer token is missing or wrong",
    "413": "The request is too large",
    "422": "The request is malformed; the answer names the field",
    "429": "The request is stale, the object is not ours to change, or Kubernetes cannot be read",
}


def example(route: Route) -> Json:
    parent = route.kind.new("demo", spec=_SPECS[route.kind])
    parent["metadata"] |= {"namespace": "default", "uid": "3f1c0a52-6f0e-4c1b-9d57-0b1f6f3a7e11", "generation": 1}
    if route.path.endswith("/finalize"):
        parent["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return {"object": parent} if route.is_decorator else {"parent": parent, "children": {}}


def of_route(route: Route) -> Json:
    model = DecoratorRequest if route.is_decorator else CompositeRequest
    content = {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}, "example": example(route)}
    return {
        "requestBody": {"required": True, "content": {"application/json": content}},
        "responses": {code: {"description": text} for code, text in _RESPONSES.items()},
        "security": [{"bearer": []}, {}],
    }


def add_components(app: FastAPI) -> None:
    """The hooks parse their own bodies, so FastAPI does not know their models."""
    plain = app.openapi

    def openapi() -> Json:
        models = [(model, "validation") for model in (CompositeRequest, DecoratorRequest)]
        _, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
        bearer = {"bearer": {"type": "http", "scheme": "bearer"}}
        return {**plain(), "components": {"schemas": schemas["$defs"], "securitySchemes": bearer}}

    app.openapi = openapi  # type: ignore[method-assign]
