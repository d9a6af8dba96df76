"""`metaray serve`."""

import os
import ssl
from pathlib import Path

import click
import uvicorn

from metaray.cli import configuration
from metaray.cli.options import cluster_options
from metaray.clients import connection
from metaray.clients.live import Live
from metaray.server import logs
from metaray.server.app import create_app
from metaray.server.authentication import CallerToken
from metaray.server.tls import renewing_context
from metaray.server.warm_up import warm_up

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    envvar="METARAY_HOST",
    help="The address to listen on. `*` is every address of IPv4 and IPv6.",
)
@click.option(
    "--port",
    default=8000,
    show_default=True,
    type=click.IntRange(0, 65535),
    envvar="METARAY_LISTEN_PORT",
    help="The port to listen on.",
)
@click.option("--config", type=_FILE, envvar="METARAY_CONFIG", help="A file of settings.")
@click.option("--token-file", type=_FILE, envvar="METARAY_TOKEN_FILE", help="The bearer token that callers must send.")
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this certificate.")
@click.option("--tls-key", type=_FILE, help="The certificate's key.")
@click.option(
    "--log-level",
    type=click.Choice(["info", "error"]),
    default="info",
    show_default=True,
    help="`info` logs each change.",
)
@cluster_options
@click.option("--offline", is_flag=True, help="Read no cluster, and take every request as true.")
@click.option("--watch-namespace", help="The namespaces to serve, separated by commas.")
@click.option("--batch-scheduler", help="The scheduler of all Ray pods.")
@click.option("--collector-image", help="The history collector's image, where a cluster names none.")
@click.option("--feature-gates", help="Gates as Name=true,Other=false.")
@click.option("--use-kubernetes-proxy", is_flag=True, default=None, help="Reach Ray through the API server.")
def serve(
    host: str,
    port: int,
    config: Path | None,
    token_file: Path | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    log_level: str,
    kubeconfig: str | None,
    context: str | None,
    offline: bool,
    **flags: object,
) -> None:
    """Run the hooks."""
    logs.configure(log_level)
    settings = configuration.load(config, os.environ, flags)
    reads_cluster = not offline and connection.is_configured(kubeconfig)
    if reads_cluster and host not in _LOOPBACK and not token_file:
        raise click.UsageError(f"--token-file is required to serve a cluster on {host}")
    tls = _tls(tls_cert, tls_key)
    live = None
    if reads_cluster:
        cluster = connection.connect(kubeconfig, context)
        settings = settings.on_cluster(cluster.server)
        live = Live(cluster, settings)
    app = create_app(settings, live, _token(token_file) if token_file else None)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    logs.log.info("Serving on %s%s", address, "" if live else ". No cluster is read: requests are taken as true")
    warm_up(settings)
    uvicorn.run(
        app,
        host="" if host == "*" else host,  # asyncio then listens on each family that the machine has
        port=port,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=120,  # longer than Metacontroller keeps an idle connection
    )


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if key and not certificate:
        raise click.UsageError("--tls-key needs --tls-cert")
    try:
        return renewing_context(certificate, key) if certificate else None
    except OSError as error:
        raise click.BadParameter(f"is no certificate that fits --tls-key: {error}", param_hint="--tls-cert") from error


def _token(path: Path) -> CallerToken:
    try:
        return CallerToken(path)
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="--token-file") from error
