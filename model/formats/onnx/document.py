"""Reads an ONNX file. External data and large tensors stay where they are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

from ...core.source import Scope
from ...core.weights import Weights
from ...edit.edits import Edit, Patch
from ..listing import BinaryDocument, explain_unreadable
from .dialect import OnnxDialect
from .format import ONNX
from .large_tensors import with_large_tensors
from .natives import imported_opsets
from .scopes import read_scope
from .tensors import External, external_data

# The first field of a model, its IR version, is a small number.
_FIRST_BYTE = b"\x08"
_NEWEST_IR_VERSION = 99


class OnnxDocument(BinaryDocument):
    format = ONNX

    def __init__(self, contents: bytes, path: Path | None) -> None:
        self.contents = contents
        self.path = path
        self.dialect = OnnxDialect()
        self.description = "ONNX"
        self.proto = _parse(contents)
        """None if the file cannot be parsed. It is never changed."""
        if self.proto is None:
            fault = explain_unreadable(contents, "an ONNX model", contents[:1] == _FIRST_BYTE)
            self.scope, self.problems = Scope(), [fault]
            return
        self.scope, self.problems = read_scope(self.proto, path), []
        if version := imported_opsets(self.proto.opset_import).get(""):
            self.description += f" opset {version}"

    def to_bytes(self) -> bytes:
        return with_large_tensors(self.contents or b"", self.path)

    def data_files(self) -> list[Path]:
        return sorted({external.path for external in self._externals if external.path})

    def with_data_locations(self, locations: Mapping[Path, str]) -> OnnxDocument:
        if not locations:
            return self
        model = ModelProto.FromString(self.contents or b"")
        for tensor, external in external_data(model, self.path):
            for entry in tensor.external_data:
                if entry.key == "location" and external.path and external.path in locations:
                    entry.value = locations[external.path]
        return self.with_contents(model.SerializeToString())

    def outside_data(self) -> str | None:
        return next((each.location for each in self._externals if each.path is None), None)

    def with_contents(self, contents: bytes) -> OnnxDocument:
        return OnnxDocument(contents, self.path)

    def patch(self, edits: Sequence[Edit], weights: Weights) -> Patch:
        from .edit.patching import apply_to_bytes

        self.ensure_intact("fix")
        return Patch([], contents=apply_to_bytes(self.contents or b"", self.path, edits))

    @cached_property
    def _externals(self) -> list[External]:
        found = [] if self.proto is None else external_data(self.proto, self.path)
        return [external for _, external in found]


def _parse(contents: bytes) -> ModelProto | None:
    """None unless the model is whole: a file that is cut between two fields still parses."""
    try:
        model = ModelProto.FromString(contents)
    except DecodeError:
        return None
    is_whole = model.HasField("graph") and (model.opset_import or model.ir_version < 3)
    return model if is_whole and 0 < model.ir_version <= _NEWEST_IR_VERSION else None
