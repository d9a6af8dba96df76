"""`metaray deploy`."""

from pathlib import Path
from typing import Any

import click

from metaray.cli import rollout, run_options, targets
from metaray.cli.printing import show_objects
from metaray.cli.terminal import connected
from metaray.kube import kinds
from metaray.kube.json import pick
from metaray.run import cluster_spec

_FILE = click.Path(path_type=Path)
_WORKERS = click.IntRange(0, 9999)


@click.command()
@click.argument("name", shell_complete=targets.names_of(kinds.RAY_SERVICE))
@click.argument("import_path", required=False)
@click.option("--config", type=_FILE, help="A Serve config, in place of IMPORT_PATH. It replaces the service's.")
@click.option("-f", "--filename", type=_FILE, help="A RayService as the template. The other options go over it.")
@click.option("--image", help="The image of the head and the workers. A new service needs it, or -f.")
@click.option("--workers", type=_WORKERS, metavar="N", help="How many workers. A new service has a lone head.")
@click.option("--max-workers", type=_WORKERS, metavar="N", help="Autoscale between --workers and this many.")
@click.option(
    "--cpu",
    callback=run_options.checked_by(cluster_spec.check_cpu),
    help="The CPUs of each worker, or of a lone head. A new service has 2.",
)
@click.option(
    "--memory", callback=run_options.checked_by(cluster_spec.check_memory), help="Its memory. A new service has 4Gi."
)
@click.option("--gpu", type=click.IntRange(0, 1000), metavar="N", help="Its NVIDIA GPUs.")
@run_options.environment_options
@click.option("--keep-code", is_flag=True, help="Leave the code as it is, although the application is named.")
@click.option("--unset-env", multiple=True, metavar="NAME", help="Remove a variable.")
@click.option(
    "--in-place", is_flag=True, help="From now on, update the running cluster. Requests may fail during an update."
)
@click.option("--new-cluster", is_flag=True, help="From now on, give every version a new cluster.")
@click.option(
    "--deadline",
    metavar="DURATION",
    callback=run_options.as_seconds,
    help="How long a version may take to get the traffic, such as 20m. By default an update has an hour.",
)
@click.option("--retry", is_flag=True, help="Try a version that has failed again, although nothing has changed.")
@rollout.options
def deploy(name: str, import_path: str | None, **options: Any) -> None:
    """Ship a Serve application from this folder as a RayService, and wait until it has the traffic.

    IMPORT_PATH is such as `app:app`. With it or with --config, this folder is sent as the code, and has to have the
    module. With --no-working-dir the version has only the code in its image.

    Whatever a later call does not name stays as it was, and the same input twice changes nothing. --runtime-env
    replaces only the fields that it names, and a null removes one.

    New code or variables get a new cluster, and the old one serves until that is ready. If the version fails, the exit
    code is 1, and the last one that served keeps the traffic. Ctrl-C leaves the update going on.
    `metaray logs rayservice/NAME [-f]` prints what the replicas print.

    You need the rights to get, create, patch and delete RayServices, to get, list, create and delete Secrets,
    and to get Services and the ConfigMaps that the service names.
    """
    keywords: Any = {
        **pick(options, "config", "image", "workers", "max_workers", "cpu", "memory", "gpu", "keep_code", "unset_env"),
        **pick(options, "in_place", "new_cluster", "deadline", "retry"),
        "template": options["filename"],
        **run_options.environment_of(options),
    }
    name = rollout.service_name(name)
    with connected(options) as client:
        if options["dry_run"]:
            show_objects(client.dry_deploy(name, import_path, **keywords), options["output"])
        else:
            rollout.follow(client.deploy(name, import_path, **keywords), detach=options["detach"])
