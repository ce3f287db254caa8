"""Puts the features together. Each is a module with a `register` function."""

from __future__ import annotations

from . import (
    actions,
    any_batch,
    binary,
    comparing,
    completion,
    configuring,
    fix_all,
    graph_view,
    hints,
    hover,
    lenses,
    navigation,
    running,
    suppressing,
    symbols,
    sync,
    tensor_view,
    upgrading,
    watching,
)
from .core import Server


def create_server() -> Server:
    server = Server()
    for feature in (
        sync,
        watching,
        hover,
        navigation,
        symbols,
        completion,
        hints,
        actions,
        upgrading,
        suppressing,
        fix_all,
        any_batch,
        lenses,
        running,
        comparing,
        binary,
        configuring,
        graph_view,
        tensor_view,
    ):
        feature.register(server)
    return server
