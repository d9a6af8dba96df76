"""The variables that a version gets: those of earlier calls, with the request's over them."""

import base64
from dataclasses import dataclass, field

from metaray.clients.blocking import Api
from metaray.deploy.request import Request
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.run import earlier_run, input_secrets
from metaray.run.errors import BadOption


@dataclass
class Choice:
    kept: list[Json]
    """The entries of `envFrom` that stay."""
    values: dict[str, str] = field(default_factory=dict, repr=False)
    """What goes into a Secret after them."""
    notes: list[str] = field(default_factory=list)


def check(request: Request) -> None:
    input_secrets.check(request.environment.variables)
    if both := [name for name in request.unset_variables if name in request.environment.variables]:
        raise BadOption("--unset-env", f"{both[0]} is given with --env too")


def choose(api: Api, namespace: str, request: Request, sources: list[Json]) -> Choice:
    """`sources` is `envFrom` so far."""
    given = request.environment.variables
    overridden = request.environment.given_runtime_env().get("env_vars") or {}
    named = [source for source in sources if not earlier_run.is_variables(source)]
    choice = Choice(request.environment.env_from_over(named))
    _look_up(api, namespace, request.environment.secrets)
    for source in filter(earlier_run.is_variables, sources):
        name = source["secretRef"]["name"]
        if secret := api.get(kinds.SECRET, namespace, name):
            choice.values |= {key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()}
        elif given or request.unset_variables:
            choice.notes.append(f"Secret {name} is gone, and with it the variables of earlier calls")
        else:
            advice = "Give them again, or go on without them with --unset-env"
            raise BadOption("--env", f"Secret {name}, which had the variables of earlier calls, is gone. {advice}")
    for name in (*request.unset_variables, *overridden):
        choice.values.pop(name, None)
    choice.values = dict(sorted((choice.values | given).items()))
    input_secrets.check(choice.values)
    if request.unset_variables and choice.kept:
        choice.notes.append("--unset-env does not reach into the Secrets and ConfigMaps that you name in envFrom")
    return choice


def _look_up(api: Api, namespace: str, secrets: tuple[str, ...]) -> None:
    for name in secrets:
        if not api.get(kinds.SECRET, namespace, name):
            raise BadOption("--secret", f"there is no Secret {name}")
