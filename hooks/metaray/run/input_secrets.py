"""The Secrets that a job, a pool or a service owns: those with its code, and the one with its variables."""

import base64
import re
from functools import lru_cache

from metaray.agents.hiding import HIDDEN_NAMES, hidden
from metaray.agents.package import ARCHIVE_PART, NAMED_PART
from metaray.agents.variables import check_variables
from metaray.kube import kinds, labels, names
from metaray.kube.json import Json, pick
from metaray.run.code import Code
from metaray.run.errors import BadOption
from metaray.run.naming import random_suffix

CODE, ENV = "code", "env"
_PART_BYTES = 900 * 1024
"""A Secret takes 1 MiB."""
_KEY = re.compile(r"(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}")


def attach_code(job: Json, code: Code) -> list[Json]:
    """Has the job name the Secrets with its code, and returns those."""
    made = of_code(job, code)
    for secret in made:
        job["spec"].setdefault("workingDirFrom", []).append(as_file_source(secret))
    return made


def attach_variables(job: Json, variables: dict[str, str]) -> list[Json]:
    """Has the job name a Secret with these values, and returns that. It comes last, so it wins."""
    if not variables:
        return []
    secret = of_variables(job, variables)
    job["spec"].setdefault("envFrom", []).append({"secretRef": {"name": secret["metadata"]["name"]}})
    job["metadata"].setdefault("annotations", {})[labels.VARIABLE_NAMES] = " ".join(variables)
    return [secret]


def of_code(owner: Json, code: Code) -> list[Json]:
    parts = _parts(ARCHIVE_PART, code.working_dir) | _parts(NAMED_PART, code.named)
    return _secrets(owner, CODE, [{key: part} for key, part in parts.items()])


def of_variables(owner: Json, variables: dict[str, str]) -> Json:
    (secret,) = _secrets(owner, ENV, [{name: _encoded(value.encode()) for name, value in variables.items()}])
    return secret


def as_file_source(secret: Json) -> Json:
    """The entry of `workingDirFrom` for a Secret with code."""
    (key,) = secret["data"]
    source: Json = {"name": secret["metadata"]["name"]}
    if key.startswith(NAMED_PART):  # so the operator sees that it is no second working directory
        source["items"] = [{"key": key, "path": key}]
    return {"secret": source}


def check(variables: dict[str, str]) -> None:
    for name in variables:
        if not _KEY.fullmatch(name):
            raise BadOption("--env", f"the name {name!r} may have only letters, digits, '_', '-' and '.'")
    try:
        check_variables(variables)
    except ValueError as error:
        raise BadOption("--env", str(error)) from error


def is_made_by_a_command(name: object, purpose: str) -> bool:
    """Whether a Secret has a name that we would give it."""
    found = re.fullmatch(rf"((.+-{purpose})-\w+)-\d+", str(name))
    return bool(found and names.has_suffix(found[1], found[2]))


def without_values(secret: Json) -> Json:
    """For printing. The stand-in is not base64, so Kubernetes refuses it, and no job runs with it for a value."""
    if not is_made_by_a_command(secret["metadata"]["name"], ENV):
        return secret
    return secret | {"data": dict.fromkeys(secret["data"], "<not shown>")}


def refusal_without_values(text: str, variables: dict[str, str]) -> str:
    """An admission policy may quote the Secret that it refuses."""
    encoded = {name: base64.b64encode(value.encode()).decode() for name, value in variables.items()}
    for values in (encoded, variables):
        text = hidden({"runtime_env": {"env_vars": values}, "metadata": {HIDDEN_NAMES: " ".join(values)}}, text)
    return text


def owned_by(owner: Json, secret: Json) -> Json:
    reference = {**pick(owner, "apiVersion", "kind"), **pick(owner["metadata"], "name", "uid")}
    return secret | {"metadata": secret["metadata"] | {"ownerReferences": [reference]}}


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


@lru_cache(maxsize=2)
def _parts(prefix: str, archive: bytes) -> dict[str, str]:
    """The jobs of a batch share one copy."""
    starts = range(0, len(archive), _PART_BYTES)
    return {f"{prefix}{number}": _encoded(archive[start : start + _PART_BYTES]) for number, start in enumerate(starts)}


def _secrets(owner: Json, purpose: str, contents: list[dict[str, str]]) -> list[Json]:
    name = owner["metadata"]["name"]
    stem, origin = f"{name}-{purpose}-{random_suffix()}", labels.origin(owner["kind"], name)
    made = []
    for number, data in enumerate(contents):
        secret = kinds.SECRET.new(f"{stem}-{number}", origin, immutable=True, data=data)
        secret["metadata"] |= pick(owner["metadata"], "namespace")
        made.append(secret)
    return made
