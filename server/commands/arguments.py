"""Reads the options that follow the URI in a command's arguments."""

from __future__ import annotations

from typing import TypeVar

from cattrs import BaseValidationError, Converter, transform_error
from lsprotocol import types

from ...model.core.graph import Layer
from ...model.problems import IrlensError
from ..buffer import Buffer

_Options = TypeVar("_Options")
_CONVERTER = Converter(forbid_extra_keys=True)
# One string stands for a list of it. cattrs would make it a list of its characters.
_CONVERTER.register_structure_hook_func(
    lambda kind: kind == list[str],
    lambda value, _: [value] if isinstance(value, str) else [str(item) for item in value],
)


def read_options(
    params: types.ExecuteCommandParams, kind: type[_Options], shorthand: str | None = None
) -> _Options:
    """An argument that is no object is the value of the option called `shorthand`."""
    problem = f"the options of {params.command} are wrong"
    given: dict[str, object] = {}
    for argument in filter(None, (params.arguments or ())[1:]):
        if isinstance(argument, dict):
            given |= argument
        elif shorthand:
            given[shorthand] = argument
        else:
            raise IrlensError(f"{problem}: expected an object")
    try:
        return _CONVERTER.structure(given, kind)
    except BaseValidationError as error:
        raise IrlensError(f"{problem}: {transform_error(error)[0]}") from None


def find_layer(
    buffer: Buffer, key: str | None, position: types.Position | None = None
) -> Layer | None:
    """The layer with this `Layer.key`; without a key, the one at the position."""
    if key is not None:
        return buffer.require_model().find(key)
    return position and buffer.navigator.layer_at(buffer.positions.offset(position))
