"""`irlens serve`."""

from __future__ import annotations

from typing import Annotated

import typer


def serve(
    tcp: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="PORT", help="Listen on loopback, not on stdio."),
    ] = None,
    # Editors' client libraries add this flag by themselves.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = False,
) -> None:
    """Start the language server."""
    from ...server import serve_stdio, serve_tcp

    if tcp is None:
        serve_stdio()
    else:
        serve_tcp(tcp)
