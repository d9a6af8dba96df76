"""A template that is the YAML of an earlier run. The Secrets that it names are that job's, and go with it."""

from collections.abc import Callable, Collection

from metaray.kube import labels
from metaray.kube.json import Json, dig
from metaray.run import input_secrets
from metaray.run.errors import BadOption


def has_code(job: Json) -> bool:
    return any(is_code(source) for source in job["spec"].get("workingDirFrom", []))


def drop_code(job: Json) -> None:
    _drop(job["spec"], "workingDirFrom", is_code)


def drop_variables(job: Json, given: Collection[str]) -> None:
    """The template has their names but not their values, so each has to be given again."""
    names = job["metadata"].get("annotations", {}).pop(labels.VARIABLE_NAMES, "").split()
    had_variables = any(is_variables(source) for source in job["spec"].get("envFrom", []))
    _drop(job["spec"], "envFrom", is_variables)
    if not had_variables:
        return
    missing = [name for name in names if name not in given]
    if missing or not given:
        options = " ".join(f"-e {name}" for name in missing) or "--env"
        raise BadOption(
            "-f",
            "the template has variables from an earlier run, whose values go with that job. "
            f"Give them again with {options}, or remove that run's Secret from envFrom, in the spec and its annotation",
        )


def is_code(source: object) -> bool:
    return input_secrets.is_made_by_a_command(dig(source, "secret", "name"), input_secrets.CODE)


def is_variables(source: object) -> bool:
    return input_secrets.is_made_by_a_command(dig(source, "secretRef", "name"), input_secrets.ENV)


def _drop(spec: Json, field: str, is_of_the_run: Callable[[object], bool]) -> None:
    others = [source for source in spec.pop(field, []) if not is_of_the_run(source)]
    if others:
        spec[field] = others
