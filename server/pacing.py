"""Yields to the event loop during a long answer, so that other requests are served."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from .buffer import Buffer

_TURN_SECONDS = 0.002
# Long enough for the thread that reads the next message to get its turn.
_PAUSE_SECONDS = 0.0005

_Item = TypeVar("_Item")


async def paced(buffer: Buffer, items: Iterable[_Item]) -> AsyncIterator[_Item]:
    """The items, until an edit makes the answer useless. The editor then asks again."""
    text, turn_start = buffer.positions.text, time.monotonic()
    for item in items:
        if time.monotonic() - turn_start > _TURN_SECONDS:
            await asyncio.sleep(_PAUSE_SECONDS)
            turn_start = time.monotonic()
        if buffer.positions.text is not text or buffer.backlog.starts_with_change:
            raise JsonRpcException("the document has changed", types.LSPErrorCodes.ContentModified)
        yield item
