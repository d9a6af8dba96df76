"""A template that is the YAML of an earlier run. The Secrets that it names are that job's, and go with it."""

from collections.abc import Collection

from metaray.kube.json import Json, dig
from metaray.run import job_secrets
from metaray.run.errors import BadOption


def drop_code(job: Json) -> bool:
    """Returns whether there was any."""
    return _drop(job["spec"], "workingDirFrom", "secret", job_secrets.CODE)


def drop_variables(job: Json, given: Collection[str]) -> None:
    """The template has their names but not their values, so each has to be given again."""
    names = job["metadata"].get("annotations", {}).pop(job_secrets.VARIABLE_NAMES, "").split()
    if not _drop(job["spec"], "envFrom", "secretRef", job_secrets.ENV):
        return
    missing = [name for name in names if name not in given]
    if missing or not given:
        options = " ".join(f"-e {name}" for name in missing) or "--env"
        raise BadOption(
            "-f",
            "the template has variables from an earlier run, whose values go with that job. "
            f"Give them again with {options}, or remove that run's Secret from envFrom, in the spec and its annotation",
        )


def _drop(spec: Json, field: str, key: str, purpose: str) -> bool:
    sources = spec.pop(field, [])
    others = [source for source in sources if not job_secrets.is_of_a_run(dig(source, key, "name"), purpose)]
    if others:
        spec[field] = others
    return len(others) < len(sources)
