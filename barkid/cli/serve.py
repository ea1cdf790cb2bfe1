from importlib.util import find_spec

import click

from barkid.cli._options import plugin_option
from barkid.errors import BarkidError


@click.command()
@click.option(
    "-m", "--model", metavar="MODEL", help="A model file.  [default: the ready model, europe-trees]"
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. 0.0.0.0 lets in your phone, and everyone else on the network.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port."
)
@click.option(
    "--allow-host", "names", multiple=True, metavar="NAME", help="A host name that the server is reached by."
)
@click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="Another site whose pages may call the API.",
)
@click.option(
    "-j", "--workers", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]"
)
@plugin_option
def serve(
    model: str | None,
    host: str,
    port: int,
    names: tuple[str, ...],
    origins: tuple[str, ...],
    workers: int | None,
) -> None:
    """Serve a page for the phone, and an HTTP API."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise BarkidError("The server needs the extra `serve`: pip install '.[serve]' in barkid's folder")
    import ipaddress
    import socket

    import barkid
    from barkid.model import READY_MODEL
    from barkid.server.app import create_app
    from barkid.server.running import run
    from barkid.server.uploads import Limits

    if not host:
        raise click.BadParameter("name an address, such as 127.0.0.1.", param_hint="--host")
    loaded = barkid.load(model or READY_MODEL)
    app = create_app(loaded, workers=workers, processes=True, names=(host, *names), origins=origins)
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BarkidError(
            f"Cannot listen on {shown}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    with listener:
        # Otherwise an answer's body waits for its head to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        where = f"http://{'localhost' if address.is_unspecified else shown}:{port}"
        click.echo(f"Serving {len(loaded.species)} species at {where} (Ctrl+C stops).")
        if not address.is_loopback:
            click.echo(
                "Anyone on the network can use it, with no password, at this computer's address.",
                err=True,
            )
        run(app, listener, Limits().pause_seconds)
