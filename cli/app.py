"""Puts the commands together, and turns every failure into one line and an exit status."""

from __future__ import annotations

import importlib
import io
import os
import sys
from typing import Annotated

import typer

from ..model.problems import IrlensError, explain_bug
from .output.console import CANNOT_DO, complain

_COMMANDS = (
    "check",
    "run",
    "compare",
    "diff",
    "fix",
    "profile",
    "reduce",
    "upgrade",
    "cut",
    "rule",
    "serve",
)
_MODULES = {"upgrade": "export", "cut": "export"}
_WRITERS = {"run", "compare", "fix", "profile", "reduce", "upgrade", "cut", "serve"}


def create_app(named: str = "") -> typer.Typer:
    """Loading only the command that is named keeps a small check quick."""
    app = typer.Typer(
        help="Finds the faulty layer of a neural network model, shows its values, and fixes it.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [named] if named in _COMMANDS else _COMMANDS:
        module = importlib.import_module(f".commands.{_MODULES.get(name, name)}", __package__)
        app.command()(getattr(module, name))
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"irlens {version('irlens')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def _prepare_streams() -> None:
    # Windows gives a pipe or a file its ANSI code page, which cannot spell most names.
    is_ansi = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if is_ansi else None, errors="backslashreplace")


def run_app() -> None:
    _prepare_streams()
    if _WRITERS.intersection(sys.argv[1:2]):
        from .signals import clean_up_on_termination

        clean_up_on_termination()
    try:
        create_app(*sys.argv[1:2])(prog_name="irlens")
    except IrlensError as error:
        complain(str(error))
        sys.exit(CANNOT_DO)
    except Exception as error:
        complain(explain_bug(error, "the command"))
        sys.exit(CANNOT_DO)
