"""Whether a job's packages are those that its pool has installed, as its submitter will judge that."""

import posixpath

from metaray.agents.named_files import conda_file
from metaray.agents.pool_environment import has_other_packages, listed, packages_of
from metaray.agents.requirements import lines_of
from metaray.clients.kubectl import Kubectl, KubectlError
from metaray.kube import kinds, labels, yaml
from metaray.kube.json import Json, dig
from metaray.kube.wording import first_few
from metaray.run import archive
from metaray.run.code import named_paths
from metaray.run.preparation import Prepared


def of_job(prepared: Prepared) -> Json:
    """With a file's content in place of its name. Empty without a pool, or if only the cluster has that file."""
    spec = prepared.manifest["spec"]
    if not dig(spec, "clusterSelector", labels.POOL):
        return {}
    packages = packages_of(yaml.embedded_mapping(spec.get("runtimeEnvYAML", "")))
    for tool, written in list(named_paths(packages)):
        file = prepared.code.sent.get(posixpath.normpath(written))
        if not file:
            return {}
        try:
            content = file.read_bytes()
        except OSError as error:
            raise archive.unreadable(error) from error
        put_content(packages, tool, written, content)
    return packages


def put_content(runtime_env: Json, tool: str, written: str, content: bytes) -> None:
    """In place of the name of an installer's file."""
    if tool == "conda":
        runtime_env[tool] = conda_file(written, content)
    elif isinstance(runtime_env[tool], dict):
        runtime_env[tool]["packages"] = lines_of(content)
    else:
        runtime_env[tool] = lines_of(content)


def look_up(kubectl: Kubectl, job: Json, packages: Json) -> list[str]:
    """Returns notes. One may use a pool without the right to read it."""
    if not any(packages.values()):
        return []
    name = job["spec"]["clusterSelector"][labels.POOL]
    try:
        pool = kubectl.get(kinds.RAY_CLUSTER_POOL, name)
        built = packages_of(yaml.embedded_mapping(dig(pool, "spec", "runtimeEnvYAML") or ""))
    except (KubectlError, yaml.YamlError):
        return [f"Whether RayClusterPool {name} has installed the job's packages could not be read"]
    if not built or not has_other_packages(packages, built):
        return []
    differ = (
        f"The job's packages differ from those of RayClusterPool {name}, so it gets only its own, and installs them"
    )
    return [". ".join([differ, *_differences(listed(packages)[0], listed(built)[0])])]


def _differences(of_job: list[str], of_pool: list[str]) -> list[str]:
    """A line with a URL is not repeated, since that may hold a password."""
    if not of_job or not of_pool:
        return []
    if of_job == of_pool:
        return ["They differ in the installer's options"]
    sentences = []
    for who, lines, others in (("job", of_job, of_pool), ("pool", of_pool, of_job)):
        only = ["a line with a URL" if "://" in line else line for line in lines if line not in others]
        if only:
            sentences.append(f"Only the {who} has {first_few(list(dict.fromkeys(only)))}")
    return sentences
