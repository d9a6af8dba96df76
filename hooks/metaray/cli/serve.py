"""`metaray serve`."""

import gc
import os
from pathlib import Path

import click
import uvicorn

from metaray.cli import configuration
from metaray.readers import connection
from metaray.readers.live import Live
from metaray.server import logs
from metaray.server.app import create_app


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, envvar="METARAY_HOST")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535), envvar="METARAY_HOOKS_PORT")
@click.option("--config", type=click.Path(path_type=Path), envvar="METARAY_CONFIG", help="A file of settings.")
@click.option("--kubeconfig", help="The cluster to read. The default is the pod's own, or kubectl's.")
@click.option("--context", help="The context of the kubeconfig to use.")
@click.option("--offline", is_flag=True, help="Read no cluster, and take every request as true.")
def serve(
    host: str, port: int, config: Path | None, kubeconfig: str | None, context: str | None, offline: bool
) -> None:
    """Run the hooks."""
    logs.configure("info")
    settings = configuration.load(config, os.environ)
    live = None
    if not offline and connection.is_configured(kubeconfig):
        live = Live(connection.connect(kubeconfig, context), settings)
    app = create_app(settings, live)
    logs.log.info("Serving on %s:%s%s", host, port, "" if live else ". No cluster is read: requests are taken as true")
    gc.freeze()
    gc.set_threshold(50_000)  # a large request makes many objects and few cycles
    uvicorn.run(app, host=host, port=port, log_config=None, access_log=False, timeout_keep_alive=120)
