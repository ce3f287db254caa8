"""Gives work to the worker process without holding up the editor, with progress and cancel."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from ..analyzers.fixes.verify_precision import CallWorker
from ..model.text import printable
from ..runtime.worker.client import OnProgress, Worker
from ..runtime.worker.protocol import Progress, Request

if TYPE_CHECKING:
    from .core import Server

_Result = TypeVar("_Result")


class Jobs:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._worker = Worker()
        self._turn = asyncio.Lock()
        # pygls reads stdin on its own pool, which a busy job must not starve.
        self._thread = ThreadPoolExecutor(1)

    async def call(
        self, title: str, request: Request[_Result], token: types.ProgressToken | None
    ) -> _Result:
        return await self.do(title, lambda call: call(request), token)

    async def do(
        self, title: str, job: Callable[[CallWorker], _Result], token: types.ProgressToken | None
    ) -> _Result:
        """Runs `job` on a thread, where it may call the worker as often as it needs."""
        loop = asyncio.get_running_loop()
        async with self._progress(title, token) as show, self._turn:

            def forward(update: Progress) -> None:
                loop.call_soon_threadsafe(show, update)

            def call(request: Request[Any]) -> Any:
                return self._worker.call(request, forward)

            work = loop.run_in_executor(self._thread, job, call)
            try:
                return await asyncio.shield(work)
            except asyncio.CancelledError:
                # The job may not have reached the worker yet, and would then start a new one.
                while not work.done():
                    self._worker.stop()
                    await asyncio.wait([work], timeout=0.05)
                work.exception()
                raise

    def close(self) -> None:
        self._worker.stop()
        self._thread.shutdown(wait=False, cancel_futures=True)

    @asynccontextmanager
    async def _progress(
        self, title: str, token: types.ProgressToken | None
    ) -> AsyncIterator[OnProgress]:
        progress, task = self._server.work_done_progress, asyncio.current_task()
        if token is None and self._server.supports("window", "work_done_progress"):
            with suppress(JsonRpcException):
                await progress.create_async(created := str(uuid.uuid4()))
                token = created
        if token is None or task is None:
            yield lambda update: None
            return

        def show(update: Progress) -> None:
            if token in progress.tokens:
                report = types.WorkDoneProgressReport(
                    message=printable(update.message), percentage=int(100 * update.fraction)
                )
                progress.report(token, report)

        progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True, percentage=0))
        progress.tokens[token].add_done_callback(lambda _: task.cancel())
        try:
            yield show
        finally:
            progress.end(token, types.WorkDoneProgressEnd())
