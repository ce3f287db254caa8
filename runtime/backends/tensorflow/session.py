"""A session of TensorFlow itself, from which any plain tensor of a graph can be fetched."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from ....model.core.dtypes import Array
from ....model.formats.tensorflow.graph.nodes import TensorRef
from ....model.formats.tensorflow.graph.program import Program, RefusedError
from ....model.formats.tensorflow.protos import INSTALL_ADVICE
from ....model.problems import IrlensError

_NAMED_NODE = re.compile(r"\{\{node ([^}]+)\}\}|[Nn]ode:? '([^']+)'")
_BOILERPLATE = re.compile(r"\{\{function_node [^}]*\}\} ?| for '\{\{node.*|\s*\[\[.*")


class SessionError(Exception):
    """Why the graph cannot run. `node` names the node at fault, where that is known."""

    def __init__(self, reason: str, node: str | None = None) -> None:
        super().__init__(reason)
        self.node = node


class Session:
    def __init__(
        self, program: Program, variables: Mapping[TensorRef, Array], *, widens: bool
    ) -> None:
        """`widens` turns 16-bit floats into f32."""
        try:
            # The first pass needs no TensorFlow, which is slow to import.
            program.refuse_acting_ops()
            program.refuse_acting_ops(_is_stateful)
        except RefusedError as error:
            raise SessionError(str(error), error.node.name) from None
        tf = _tensorflow()
        self._program, self._enclosed = program, program.enclosed()
        self._graph = tf.Graph()
        with self._graph.as_default():
            _import_graph(program.graph_def(widens=widens).SerializeToString())
            values = {tensor: tf.placeholder(array.dtype) for tensor, array in variables.items()}
            assignments = [_assign(self._handle(tensor), value) for tensor, value in values.items()]
        self._session = tf.Session(graph=self._graph, config=_config())
        self._session.run(assignments, {values[t]: array for t, array in variables.items()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.close()

    def can_fetch(self, tensor: TensorRef) -> bool:
        dtype = self._handle(tensor).dtype.base_dtype
        is_plain = dtype.is_floating or dtype.is_integer or dtype.name in ("bool", "string")
        return is_plain and tensor.node not in self._enclosed

    def fetch(
        self, tensors: Sequence[TensorRef], feeds: Mapping[TensorRef, Array]
    ) -> tuple[dict[TensorRef, Array], dict[str, float]]:
        """The tensors' values, and the seconds that each node took."""
        tf = _tensorflow()
        trace = tf.RunMetadata()
        try:
            results = self._session.run(
                [self._handle(tensor) for tensor in tensors],
                {self._handle(tensor): array for tensor, array in feeds.items()},
                tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE),
                trace,
            )
        except (tf.errors.OpError, ValueError) as error:
            raise SessionError(_reason(error)) from None
        arrays = (np.asarray(each, object if isinstance(each, bytes) else None) for each in results)
        steps = (step for device in trace.step_stats.dev_stats for step in device.node_stats)
        seconds = {step.node_name: step.all_end_rel_micros / 1e6 for step in steps}
        return dict(zip(tensors, arrays)), seconds

    def _handle(self, tensor: TensorRef) -> Any:
        return self._graph.get_tensor_by_name(self._program.name(tensor))


@cache
def _tensorflow() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        return importlib.import_module("tensorflow.compat.v1")
    except ImportError:
        raise IrlensError(
            f"running this model needs TensorFlow: {INSTALL_ADVICE}; or try --backend simulator"
        ) from None


def _is_stateful(op: str) -> bool | None:
    _tensorflow()
    definition = importlib.import_module("tensorflow.python.framework.op_def_registry").get(op)
    return None if definition is None else definition.is_stateful


def _import_graph(serialized: bytes) -> None:
    tf = _tensorflow()
    try:
        tf.import_graph_def(tf.GraphDef.FromString(serialized), name="")
    except (ValueError, TypeError, tf.errors.OpError) as error:
        named = _NAMED_NODE.search(str(error))
        raise SessionError(_reason(error), named and (named[1] or named[2])) from None


def _assign(variable: Any, value: Any) -> Any:
    tf = _tensorflow()
    if variable.dtype == tf.resource:
        return tf.raw_ops.AssignVariableOp(resource=variable, value=value)
    return tf.raw_ops.Assign(ref=variable, value=value).op


def _config() -> Any:
    tf = _tensorflow()
    config = tf.ConfigProto(device_count={"GPU": 0})
    # Unoptimised, each node is computed as written, and fails on its own.
    config.graph_options.place_pruned_graph = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


def _reason(error: Exception) -> str:
    """The line of TensorFlow's message that says what is wrong."""
    message = getattr(error, "message", str(error)).partition("Original stack trace")[0]
    lines = [line for line in message.splitlines() if line[:1].strip()]
    telling = (
        line for line in lines if not line.startswith(("Graph execution", "Detected at", "Node: "))
    )
    return f"TensorFlow says: {_BOILERPLATE.sub('', next(telling, type(error).__name__))[:300]}"
