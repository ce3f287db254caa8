"""Changes to a model, stated once for every format. Each format finds the least change of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ..core.dims import Shape
from ..core.dtypes import Array
from ..core.graph import Layer
from ..text import TextEdit


class SetType(NamedTuple):
    layer: Layer
    type: str


class SetVersion(NamedTuple):
    layer: Layer
    version: str


class SetAttribute(NamedTuple):
    """`name` and `value` are spelled as in `SourceLayer.attributes`."""

    layer: Layer
    name: str
    value: str


class SetField(NamedTuple):
    """In ONNX, a node's "name", a stored tensor's "length", or the model's "ir_version"."""

    layer: Layer
    name: str
    value: str


class ImportOpset(NamedTuple):
    """Sets the version of a domain for the ONNX model that has `layer`."""

    layer: Layer
    domain: str
    version: int


class DeclareType(NamedTuple):
    """Rewrites the element type that ONNX's `value_info` states for a tensor of the layer."""

    layer: Layer
    tensor: str
    dtype: str


class RemoveAttribute(NamedTuple):
    layer: Layer
    name: str


@dataclass(frozen=True, eq=False)
class SetBlob:
    """Gives one of `SourceLayer.blobs` other contents, in the type that it has."""

    layer: Layer
    name: str
    contents: Array


class DeclareDims(NamedTuple):
    """Rewrites the dims that a port states. What the model computes stays the same."""

    layer: Layer
    is_output: bool
    port: int
    dims: Shape


class SetInputShape(NamedTuple):
    """Gives a model input another shape, perhaps with open dims."""

    layer: Layer
    dims: Shape


class SetReshapeTarget(NamedTuple):
    """`target` copies an input dim where it has 0, and takes what is left where it has -1."""

    layer: Layer
    target: tuple[int, ...]
    shape: Shape
    """The result, for a format in which 0 does not copy."""


class SetAxes(NamedTuple):
    """The axes of a Squeeze, an Unsqueeze or a reduction, be they an attribute or an input."""

    layer: Layer
    axes: tuple[int, ...]


class MarkPrecise(NamedTuple):
    """Asks OpenVINO to leave a layer in f32 when it lowers the model to f16. For modern IR."""

    layer: Layer


@dataclass(frozen=True)
class Existing:
    """An output of a layer that is in the model."""

    layer: Layer
    port: int = 0


@dataclass(frozen=True, eq=False)
class Apply:
    """A new layer: a core op of opset 1 to 3, by name, with one output."""

    op: str
    inputs: Sequence[Term]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    opset: int | None = None
    """For modern IR, the opset to take the op from; by default the oldest that serves."""


Term: TypeAlias = Existing | Apply | Array
"""What can feed an input. An array is a new constant."""


@dataclass(frozen=True, eq=False)
class Feed:
    """Gives an input of a layer another source. What fed only that input is removed."""

    layer: Layer
    input: int
    term: Term


class Bypass(NamedTuple):
    """Removes a layer, and the constants that only it used. Its consumers get its first input."""

    layer: Layer


class Replace(NamedTuple):
    """Puts new layers in the place of one with one output. The last takes over its names."""

    layer: Layer
    term: Apply


Edit: TypeAlias = (
    SetType
    | SetVersion
    | SetAttribute
    | SetField
    | ImportOpset
    | DeclareType
    | RemoveAttribute
    | SetBlob
    | DeclareDims
    | SetInputShape
    | SetReshapeTarget
    | SetAxes
    | MarkPrecise
    | Feed
    | Bypass
    | Replace
)


class Patch(NamedTuple):
    edits: list[TextEdit]
    appended: bytes = b""
    """New bytes for the end of the weights file. Existing bytes never change."""
    contents: bytes | None = None
    """For a binary format, the whole new file in the place of `edits`."""
