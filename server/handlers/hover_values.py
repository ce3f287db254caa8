"""The parts of a hover that show numbers: small constants, weights and the last run."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

from ...model.core.dims import format_shape
from ...model.core.graph import Layer
from ...model.core.tensor import TensorInfo
from ...model.core.weights import Weights
from ...model.ops.data.boundary import Constant, ForeignConstant, StoredConstant
from ...runtime.formatting import format_histogram, format_number, format_share
from ...runtime.run.statistics import Statistics, summarize
from ...runtime.worker.protocol import RunResult
from ..buffer import Buffer
from ..markdown import code, code_block, outdated

MAX_PORTS_SHOWN = 12
# Hover has to be instant, and an embedding table may hold a billion values.
_MAX_WEIGHTS_READ = 1 << 20
_MAX_VALUES_SHOWN = 16


def few_values(info: TensorInfo) -> str:
    """The tensor's contents, if they are known and short."""
    values = info.values if info.values and len(info.values) <= _MAX_VALUES_SHOWN else ()
    return ", ".join(format_number(v) if isinstance(v, float) else str(v) for v in values)


def result_source(layer: Layer) -> tuple[Layer, int] | None:
    """For a Result, which has no values of its own, the layer and output that it is given."""
    source = next(iter(layer.view.graph.sources[layer.position]), None)
    if source is None or layer.lowered.outputs:
        return None
    return layer.view.layer(source.layer), source.port


def describe_weights(weights: Weights, layer: Layer) -> Iterator[str]:
    for name, op in _stored(layer):
        count = math.prod(op.shape)
        is_shown_as_input = count <= _MAX_VALUES_SHOWN and not (
            layer.is_constant or layer.source.blobs
        )
        if is_shown_as_input or op.element_type == "string":
            continue
        heading = f"**Weights** {code(name)}, {code(f'{op.element_type} {format_shape(op.shape)}')}"
        statistics = _weight_statistics(weights, op)
        if statistics is None:
            yield f"{heading}: cannot be read from the weights file."
        elif statistics.size < count:
            yield f"{heading}, first {statistics.size:,} values\n{_block(statistics)}"
        else:
            yield f"{heading}\n{_block(statistics)}"


def _stored(layer: Layer) -> Iterator[tuple[str, Constant]]:
    """The layer's own blobs, and the constants that feed it."""
    names = {blob.offset: name for name, blob in layer.source.blobs.items() if layer.source.inputs}
    for node in layer.lowered.nodes:
        if isinstance(node.op, StoredConstant):
            yield names.get(node.op.offset, layer.name), node.op
        elif isinstance(node.op, ForeignConstant):
            yield layer.name, node.op
    for producer in dict.fromkeys(layer.producers[:MAX_PORTS_SHOWN]):
        if producer and producer.is_constant:
            yield from _stored(producer)


@lru_cache(maxsize=256)
def _weight_statistics(weights: Weights, op: Constant) -> Statistics | None:
    values = op.read(weights, min(math.prod(op.shape), _MAX_WEIGHTS_READ))
    return None if values is None else summarize(values, op.element_type)


def describe_run(buffer: Buffer, layer: Layer, ports: slice) -> Iterator[str]:
    shown, model = layer, buffer.require_model()
    if source := result_source(layer):
        shown, port = source
        ports = slice(port, port + 1)
    if (last_run := buffer.run_of(shown)) is None:
        return
    result = last_run.result.by_key[shown.key]
    heading = f"**Last run** ({last_run.description}){_describe_step(last_run.result)}"
    if last_run.is_outdated(shown, model):
        heading += outdated(last_run, "run")
    yield heading
    for output in result.outputs[ports]:
        yield f"{code(f'{output.dtype} {format_shape(output.shape)}')}\n{_block(output)}"
    for output in result.all_steps[ports]:
        yield f"Over all steps\n{_block(output)}"
    values = ((each, result.metric(each.name)) for each in last_run.result.metrics)
    phrases = [
        each.phrase.format(each.format(value)) for each, value in values if each.phrase and value
    ]
    if phrases and shown is layer:
        yield ", ".join(phrases)


def _describe_step(run: RunResult) -> str:
    if run.options.steps == 1:
        return ""
    labels = run.generated[0].labels if len(run.generated) == 1 else ()
    token = f", which gave {code(labels[run.step - 1])}" if run.step <= len(labels) else ""
    return f", step {run.step} of {run.options.steps}{token}"


def _block(statistics: Statistics) -> str:
    numbers = (
        f"{name} {format_number(getattr(statistics, name))}"
        for name in ("min", "max", "mean", "std")
    )
    zeros = f"zeros {statistics.zeros:,} ({format_share(statistics.zeros, statistics.size)})"
    lines = ["  ".join(numbers), f"NaN {statistics.nan:,}  Inf {statistics.inf:,}  {zeros}"]
    if len(statistics.histogram) > 1:
        lines.append(format_histogram(statistics))
    return code_block(lines)
