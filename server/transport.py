"""Connects a server to its client."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
import threading
from contextlib import suppress

from pygls.io_ import run_async

from ..model.problems import IrlensError
from ..runtime.worker.streams import take_stdin
from .app import create_server

_LOOPBACK = "127.0.0.1"


def serve_stdio() -> None:
    sys.stdin = os.fdopen(take_stdin())
    _silence_logs()
    server = create_server()
    try:
        server.start_io()
    finally:
        server.close()


def serve_tcp(port: int) -> None:
    """Each connection gets a server of its own, and the process outlives them."""
    _silence_logs()
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_listen(port))
    except OSError as error:
        raise IrlensError(f"cannot listen on port {port}: {error.strerror}") from None


async def _listen(port: int) -> None:
    async with await asyncio.start_server(_converse, _LOOPBACK, port) as listener:
        print(f"Listening on {_LOOPBACK}:{listener.sockets[0].getsockname()[1]}", file=sys.stderr)
        await listener.serve_forever()


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    server = create_server()
    server.protocol.set_writer(writer)
    try:
        # pygls answers the `exit` notification with sys.exit.
        with suppress(SystemExit, ConnectionError, asyncio.IncompleteReadError):
            await run_async(threading.Event(), reader, server.protocol)
    finally:
        server.close()
        writer.close()


def _silence_logs() -> None:
    """pygls logs a traceback for every refused request; the client gets the message instead."""
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
