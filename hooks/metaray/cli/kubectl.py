"""The kubectl that a command's options mean."""

import click

from metaray.clients.kubectl import Kubectl


def kubectl_of(kubeconfig: str | None, context: str | None, namespace: str | None) -> Kubectl:
    """Its warnings go to stderr."""
    return Kubectl(kubeconfig, context, namespace, warn=lambda text: click.echo(text, nl=False, err=True))
