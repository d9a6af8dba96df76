"""A version, with all that it takes to run it."""

from dataclasses import dataclass
from functools import cached_property

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import FileSource
from metaray.api.rayservice import RayServiceSpec
from metaray.api.serve_versions import ServeVersion
from metaray.kinds.raycluster.template import hashes
from metaray.kinds.rayservice import ports, serve_config
from metaray.kube.json import Json, digest

FIELDS = ("serveConfigV2", "rayClusterConfig", "workingDirFrom", "envFrom")
"""Those of a spec that a version keeps."""


@dataclass(frozen=True)
class Release:
    version: ServeVersion
    written: Json
    """The spec's `FIELDS`, as the user wrote them."""
    spec: RayServiceSpec

    @cached_property
    def config(self) -> Json | Problem:
        """What Ray is to have."""
        config = serve_config.read(self.spec.serve_config_v2)
        if isinstance(config, Problem):
            return config
        config = ports.told_to_serve(self.spec, config)
        inputs = inputs_hash(self.version.working_dir_from, self.version.env_from)
        return serve_config.with_inputs(config, inputs) if inputs else config

    @property
    def flaw(self) -> Wait | None:
        return Wait(Cause.INVALID_SERVE_CONFIG, str(self.config)) if isinstance(self.config, Problem) else None


def version_hash(spec: RayServiceSpec, working_dir_from: list[FileSource], env_from: list[Json]) -> str:
    cluster = hashes.spec_hash(spec.ray_cluster_config)
    return digest([config_hash(spec), inputs_hash(working_dir_from, env_from), cluster])


def config_hash(spec: RayServiceSpec) -> str:
    """A comment or another layout does not change it."""
    config = serve_config.read(spec.serve_config_v2)
    return digest(spec.serve_config_v2 if isinstance(config, Problem) else config)


def inputs_hash(working_dir_from: list[FileSource], env_from: list[Json]) -> str:
    """For a version's sources. Those never change, so their names stand for their content."""
    if not working_dir_from and not env_from:
        return ""
    return digest([[source.as_json() for source in working_dir_from], env_from])
