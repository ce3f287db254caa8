"""Analyses a model again when its settings or its weights change on disk."""

from __future__ import annotations

import asyncio

from lsprotocol import types

from ...analyzers.config.loading import FILE_NAMES
from ..core import Server
from .sync import refresh

_SECONDS_BETWEEN_LOOKS = 1
_WATCHED = (*FILE_NAMES, "*.bin", "*.caffemodel")


def register(server: Server) -> None:
    @server.feature(types.INITIALIZED)
    def start(params: types.InitializedParams) -> None:
        able = server.supports("workspace", "did_change_watched_files")
        watchers = [
            types.FileSystemWatcher(types.RelativePattern(folder, f"**/{name}"))
            for folder in server.workspace.folders
            for name in _WATCHED
        ]
        if watchers and able and able.dynamic_registration and able.relative_pattern_support:
            method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            registration = types.Registration("irlens-files", method, options)
            server.client_register_capability(types.RegistrationParams([registration]))
        # Other clients watch nothing, and a model may lie outside the workspace.
        server.watcher = asyncio.ensure_future(_keep_looking(server))

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed(params: types.DidChangeWatchedFilesParams) -> None:
        refresh_stale(server)


def refresh_stale(server: Server) -> None:
    for buffer in server.buffers.values():
        if buffer.is_stale:
            refresh(server, buffer)


async def _keep_looking(server: Server) -> None:
    while True:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        try:
            refresh_stale(server)
        except Exception as error:
            server.report_server_error(error, None)
