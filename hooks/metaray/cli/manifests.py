"""`metaray manifests`."""

from urllib.parse import urlsplit

import click

from metaray.cli.options import output_option
from metaray.cli.printing import show_objects
from metaray.install import admission, controllers, crds
from metaray.kube import kinds
from metaray.kube.json import Json

_NEWER = (kinds.NATIVE_POD_GROUP_V3, kinds.WORKLOAD_V3)
_GROUP_OF = {
    kind: kind.api_version if kind in _NEWER else kind.group for kind in kinds.BY_KEY.values() if kind.optional
}
"""How `--with` names each optional kind. A group alone means its older version."""
_OPTIONAL_GROUPS = sorted(set(_GROUP_OF.values()))


@click.command()
@click.option("--url", "--hook-url", default="http://127.0.0.1:8000", show_default=True, help="Where the hooks are.")
@click.option("--token-secret", metavar="NAMESPACE/NAME", help="A Secret whose key `token` is sent to the hooks.")
@click.option("--with", "groups", type=click.Choice(_OPTIONAL_GROUPS), multiple=True, help="An installed API group.")
@click.option(
    "--only", type=click.Choice(["crds", "controllers", "metacontroller-crds", "policies"]), help="Print one part."
)
@output_option("name", default="yaml")
def manifests(url: str, token_secret: str | None, groups: tuple[str, ...], only: str | None, output: str) -> None:
    """Print the CRDs and the controllers for hooks at a URL.

    Apply the CRDs first, since the controllers include an object of one of them. Metacontroller's own CRDs and the
    admission policies are printed only when asked for.
    """
    if not _is_http(url):
        raise click.BadParameter("must be an http or https URL with no query", param_hint="--url")
    ours = controllers.controllers(url, [kind for kind, group in _GROUP_OF.items() if group in groups])
    if token_secret:
        _send_token(ours, token_secret)
    parts = {
        "crds": [definition.manifest() for definition in (*crds.RAY, crds.JANITOR)],
        "controllers": [*ours, controllers.janitor()],
        "metacontroller-crds": crds.of_metacontroller(),
        "policies": admission.policies(),
    }
    show_objects(parts[only] if only else parts["crds"] + parts["controllers"], output)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and not parts.query and parts.port != 0
    except ValueError:
        return False


def _send_token(objects: list[Json], secret: str) -> None:
    namespace, _, name = secret.partition("/")
    if not namespace or not name:
        raise click.BadParameter("must be NAMESPACE/NAME", param_hint="--token-secret")
    for controller in objects:
        for hook in controller["spec"]["hooks"].values():
            reference = {"namespace": namespace, "name": name, "key": "token"}
            hook["webhook"]["authorization"] = {"type": "Bearer", "secretRef": reference}
