"""Puts the features together. Each is a module with a `register` function."""

from __future__ import annotations

from .actions import any_batch, any_size, fix_all, quick_fixes, reduce, suppress, upgrade
from .commands import check, compare, configure, profile, run, tensor_view, text_view
from .core import Server
from .graph import command as graph
from .handlers import completion, hints, hover, lenses, navigation, symbols, sync, watching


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
        quick_fixes,
        upgrade,
        suppress,
        fix_all,
        any_batch,
        any_size,
        lenses,
        check,
        run,
        compare,
        profile,
        reduce,
        text_view,
        configure,
        graph,
        tensor_view,
    ):
        feature.register(server)
    return server
