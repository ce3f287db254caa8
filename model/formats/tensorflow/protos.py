"""TensorFlow's messages, taken from TensorBoard: importing TensorFlow itself takes seconds."""

from __future__ import annotations

import importlib
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from ...problems import IrlensError

Message: TypeAlias = Any
"""A protobuf message. Their classes are made at run time, so no checker knows their fields."""

INSTALL_ADVICE = "run `pip install 'irlens[tensorflow]'`"

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {int: _Field.TYPE_INT64, bytes: _Field.TYPE_BYTES}


def _module(name: str) -> Any:
    try:
        return importlib.import_module(f"tensorboard.compat.proto.{name}_pb2")
    except ImportError:
        raise IrlensError(
            f"TensorFlow models need the tensorflow extra: {INSTALL_ADVICE}"
        ) from None


GraphDef = _module("graph").GraphDef
MetaGraphDef = _module("meta_graph").MetaGraphDef
NodeDef = _module("node_def").NodeDef
TensorProto = _module("tensor").TensorProto
TensorShapeProto = _module("tensor_shape").TensorShapeProto
DataType = _module("types").DataType


def _declare(name: str, **fields: tuple[int, Any]) -> Any:
    """A message that TensorBoard lacks. A field is a number and a type, in a list if repeated."""
    file = descriptor_pb2.FileDescriptorProto(name=f"irlens/{name}.proto", package="irlens")
    file.syntax = "proto3"
    message = file.message_type.add(name=name)
    for field_name, (number, kind) in fields.items():
        field = message.field.add(name=field_name, number=number, label=_Field.LABEL_OPTIONAL)
        if isinstance(kind, list):
            field.label, kind = _Field.LABEL_REPEATED, kind[0]
        if kind in _SCALARS:
            field.type = _SCALARS[kind]
        else:
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind.DESCRIPTOR.full_name}"
            file.dependency.append(kind.DESCRIPTOR.file.name)
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name[name])


SavedModel = _declare(
    "SavedModel", saved_model_schema_version=(1, int), meta_graphs=(2, [MetaGraphDef])
)
BundleHeader = _declare("BundleHeader", num_shards=(1, int))
BundleEntry = _declare(
    "BundleEntry",
    dtype=(1, int),
    shape=(2, TensorShapeProto),
    shard_id=(3, int),
    offset=(4, int),
    size=(5, int),
    slices=(7, [bytes]),
)
