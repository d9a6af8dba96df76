"""The `metaray` command."""

import click

from metaray.cli.serve import serve


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="metaray")
def main() -> None:
    """A Kubernetes operator for Ray. This command only reads: where something must change, it prints how."""


main.add_command(serve)
