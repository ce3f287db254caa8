"""Reads the options that follow the URI in a command's arguments."""

from __future__ import annotations

from typing import Any, TypeVar

from cattrs import BaseValidationError, Converter, transform_error
from lsprotocol import types

from ...model.core.graph import Layer
from ...model.problems import IrlensError
from ..buffer import Buffer
from ..protocol import InvalidArguments

_Options = TypeVar("_Options")
_CONVERTER = Converter(forbid_extra_keys=True)


def read_arguments(
    params: types.ExecuteCommandParams, shorthand: str | None = None
) -> dict[str, Any]:
    """An argument that is no object is the value of the option called `shorthand`."""
    given: dict[str, Any] = {}
    for argument in filter(None, (params.arguments or ())[1:]):
        if isinstance(argument, dict):
            given |= argument
        elif shorthand:
            given[shorthand] = argument
        else:
            raise _refusal(params, "expected an object")
    return given


def read_options(params: types.ExecuteCommandParams, kind: type[_Options]) -> _Options:
    """For the options of a view. Those of a run are settings, which `Config` checks."""
    try:
        return _CONVERTER.structure(read_arguments(params), kind)
    except BaseValidationError as error:
        raise _refusal(params, transform_error(error)[0]) from None


def _refusal(params: types.ExecuteCommandParams, reason: str) -> IrlensError:
    return InvalidArguments(f"the options of {params.command} are wrong: {reason}")


def find_layer(
    buffer: Buffer, key: str | None, position: types.Position | None = None
) -> Layer | None:
    """The layer with this `Layer.key`; without a key, the one at the position."""
    if key is not None:
        return buffer.require_model().find(key)
    return position and buffer.navigator.layer_at(buffer.positions.offset(position))
