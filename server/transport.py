"""Connects a server to its client."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import sys
import threading
from contextlib import suppress
from typing import Any

from pygls.io_ import StdoutWriter

from ..model.problems import IrlensError
from ..runtime.worker.streams import take_stdin
from .app import create_server

_LOOPBACK = "127.0.0.1"
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_CHUNK_BYTES = 1 << 16
# How long a request waits for the interpreter while another document is analysed.
_SWITCH_SECONDS = 0.001


def serve_stdio() -> None:
    _prepare()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve_stdio(take_stdin()))


def serve_tcp(port: int) -> None:
    """Each connection gets a server of its own, and the process outlives them."""
    _prepare()
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_listen(port))
    except OSError as error:
        raise IrlensError(f"cannot listen on port {port}: {error.strerror}") from None


async def _serve_stdio(descriptor: int) -> None:
    reader, loop = asyncio.StreamReader(), asyncio.get_running_loop()

    def read() -> None:
        """On a thread, since Windows cannot wait for a pipe in an event loop."""
        with suppress(RuntimeError):
            with suppress(OSError):
                while chunk := os.read(descriptor, _CHUNK_BYTES):
                    loop.call_soon_threadsafe(reader.feed_data, chunk)
            loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=read, daemon=True).start()
    await _converse(reader, StdoutWriter(sys.stdout.buffer))


async def _listen(port: int) -> None:
    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await _converse(reader, writer)
        finally:
            writer.close()

    async with await asyncio.start_server(connected, _LOOPBACK, port) as listener:
        print(f"Listening on {_LOOPBACK}:{listener.sockets[0].getsockname()[1]}", file=sys.stderr)
        await listener.serve_forever()


async def _converse(reader: asyncio.StreamReader, writer: Any) -> None:
    """All messages that have arrived are taken in before any document is analysed."""
    server = create_server()
    server.protocol.set_writer(writer)
    try:
        # pygls answers the `exit` notification with sys.exit.
        with suppress(SystemExit, ConnectionError, EOFError, asyncio.LimitOverrunError):
            while True:
                if length := _LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
                    await server.protocol.receive(await reader.readexactly(int(length[1])))
    finally:
        server.close()


def _prepare() -> None:
    # pygls logs a traceback for every refused request; the client gets the message instead.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    sys.setswitchinterval(_SWITCH_SECONDS)
