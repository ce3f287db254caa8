"""The inputs and outputs that a SavedModel or a MetaGraph says it serves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..graph.nodes import TensorRef
from ..protos import Message


class Served(NamedTuple):
    key: str
    """The name by which programs feed or fetch the tensor."""
    info: Message


class Serving(NamedTuple):
    inputs: Mapping[TensorRef, Served] = {}
    outputs: Mapping[TensorRef, Served] = {}


def read_serving(meta_graph: Message) -> Serving:
    """The signature `serving_default`, or else the first by name. Empty if there is none."""
    keys = [key for key in meta_graph.signature_def if not key.startswith("__")]
    if not keys:
        return Serving()
    chosen = meta_graph.signature_def["serving_default" if "serving_default" in keys else min(keys)]
    serving = Serving(_by_tensor(chosen.inputs), _by_tensor(chosen.outputs))
    return serving if serving.outputs else Serving()


def _by_tensor(infos: Mapping[str, Message]) -> dict[TensorRef, Served]:
    named = (Served(key, info) for key, info in sorted(infos.items()) if info.name)
    return {TensorRef.parse(served.info.name): served for served in named}
