"""`clfarm web`."""

from typing import Annotated

from typer import Option

from farm.cli import options
from farm.cli.messages import note
from farm.cli.options import command
from farm.config.listening import LOOPBACK, Place

PublicUrl = Annotated[
    str | None,
    Option("--web-url", metavar="URL", help="The dashboard's address for others, as behind a proxy."),
]


@command()
def web(
    client: "options.Client",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="With 0, any that is free.")] = 8470,
    host: Annotated[str, Option("--host", metavar="HOST", help="Any other needs a token.")] = LOOPBACK,
    web_url: PublicUrl = None,
) -> None:
    """Show this machine's history in a browser, until stopped. For a farm's, give --web to `clfarm serve`."""
    from farm.web.listener import listen
    from farm.web.server import serve_pages

    client.history.runs(1)  # So that a damaged history is an error now.
    server, listener = client.server, listen(Place(host, port), web_url)
    note(listener.announcement)
    try:
        serve_pages(listener.socket, listener.access, server, farm_only=False)
    except KeyboardInterrupt:
        note("stopped")
