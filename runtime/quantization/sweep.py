"""Runs many variants of a model side by side, layer by layer.

A variant costs nothing before its first change, and holds only the tensors in which it differs.
Each weight is read once for all of them, and their rows share one matrix product.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.traversal import dependencies_first
from ...model.ops.math.linear import MatMul
from ...model.quantization.inventory import varying_layers
from ...model.quantization.parts import Use
from ..backends.computed import LayerError, ensure_connected
from ..backends.registry import stepping_backend
from ..limits import max_memory

_MAX_KEPT_BYTES = 2**31
_MAX_VARIANT_BYTES = 2**29
# About so many of a run's largest tensor are alive at once.
_LIVE_TENSORS = 3
# What a layer, one of its values and one of its FLOPs take, in seconds of an ordinary core.
_LAYER_COST, _VALUE_COST, _FLOP_COST = 2e-5, 1.5e-9, 1.3e-11

Watcher: TypeAlias = Callable[[Layer, Sequence[Array]], None]
"""Is shown each layer of the baseline, with its inputs."""


@dataclass
class Variant:
    """Other inputs for some layers."""

    maps: dict[Use, Callable[[Array], Array]] = field(default_factory=dict)
    constants: dict[Use, Callable[[], Array]] = field(default_factory=dict)


class Kept:
    """Keeps the first arrays that fit. Runs go round in one order, so none is a better choice."""

    def __init__(self) -> None:
        self._arrays: dict[Hashable, Array] = {}
        self._room = min(_MAX_KEPT_BYTES, max_memory() / 4)

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        if (array := self._arrays.get(key)) is None:
            array = make()
            if array.nbytes <= self._room:
                self._arrays[key], self._room = array, self._room - array.nbytes
        return array


class Constants:
    """The tensors of a model that no input changes."""

    def __init__(self, model: Model) -> None:
        self._top = model.top
        self._runner = stepping_backend(model).create_runner(model, "f32")

    def compute(self, tensor: Output) -> Array:
        done: dict[int, Sequence[Array]] = {}
        sources = self._top.graph.sources

        def waiting(at: int) -> list[int]:
            return [each.layer for each in sources[at] if each and each.layer not in done]

        for at in dependencies_first(tensor.layer, waiting):
            if at not in done:
                inputs = [done[each.layer][each.port] for each in sources[at] if each]
                done[at] = self._runner.run_layer(self._top.layer(at), inputs).outputs
        return done[tensor.layer][tensor.port]


class _Step(NamedTuple):
    layer: Layer
    sources: Sequence[Output]
    is_product: bool
    """Whether each row of its first input is multiplied by its second."""
    last_uses: list[int]


class Sweep:
    """Layers that are `passed` give their first input. The `packed` ones are matrix products
    whose weights the baseline supplies, each with the input of its bias. Variants may change
    those, and the `touched` ones.
    """

    def __init__(
        self,
        model: Model,
        kept: Kept,
        *,
        passed: Collection[Layer],
        packed: Mapping[Layer, int | None],
        touched: Collection[Layer],
    ) -> None:
        self._model, self._kept, self._passed, self._packed = model, kept, set(passed), packed
        backend, graph = stepping_backend(model), model.graph
        self._runner = backend.create_runner(model, "f32")
        # Only a runner that is observed counts FLOPs.
        self._counting = backend.create_runner(model, "f32", lambda _: None)
        self._constants = Constants(model)
        stepped = varying_layers(model) | graph.downstream(e.position for e in (*passed, *touched))
        stepped &= graph.wiring.upstream(output.layer for output in graph.outputs)
        order = [at for at in graph.wiring.order if at in stepped and at not in graph.inputs]
        self._steps = [self._step(model.top.layer(at)) for at in order]
        last = {source.layer: step for step in self._steps for source in step.sources}
        for position in (last.keys() & stepped) - {output.layer for output in graph.outputs}:
            last[position].last_uses.append(position)
        self._largest = 0
        self.costs: dict[Layer, float] = {}
        """Of a variant that starts at each layer, as the shapes of the last watched run suggest."""

    def watched(
        self, inputs: Mapping[int, Array], baseline: Variant, watch: Watcher
    ) -> list[Array]:
        """The baseline's outputs. A first run like this tells how much memory a variant needs."""
        own: dict[Layer, float] = {}

        def run(step: _Step, given: Sequence[Array]) -> Sequence[Array]:
            watch(step.layer, given)
            if step.layer in self._passed or step.layer in self._packed:
                outputs = self._run(step, given)
                flops = 2 * outputs[0].size * given[0].shape[-1] if step.is_product else 0
            else:
                computed = self._counting.run_layer(step.layer, given)
                outputs, flops = computed.outputs, computed.flops or 0
            size = sum(each.size for each in outputs)
            self._largest = max(self._largest, sum(each.nbytes for each in outputs))
            own[step.layer] = _LAYER_COST + size * _VALUE_COST + flops * _FLOP_COST
            return outputs

        (outputs,) = self._pass(inputs, baseline, [], run)
        self.costs = dict(zip(reversed(own), np.cumsum(list(own.values())[::-1]).tolist()))
        return outputs

    def run(
        self, inputs: Mapping[int, Array], baseline: Variant, variants: Sequence[Variant]
    ) -> Iterator[list[Array]]:
        """The outputs of each variant, which is a change to the baseline."""
        room = min(_MAX_VARIANT_BYTES, max_memory() / 8)
        count = max(int(room / max(_LIVE_TENSORS * self._largest, 1)), 1)
        for start in range(0, len(variants), count):
            yield from self._pass(inputs, baseline, variants[start : start + count], self._run)[1:]

    def _step(self, layer: Layer) -> _Step:
        ensure_connected(layer)
        sources = [each for each in layer.view.graph.sources[layer.position] if each]
        node = layer.node(MatMul) if layer.active_ops == {"MatMul"} else None
        is_product = node and isinstance(node.op, MatMul) and not node.op.transpose_a
        is_product = bool(is_product and len(sources) == 2) or layer in self._packed
        return _Step(layer, sources[:1] if layer in self._passed else sources, is_product, [])

    def _pass(
        self,
        inputs: Mapping[int, Array],
        baseline: Variant,
        variants: Sequence[Variant],
        run_baseline: Callable[[_Step, Sequence[Array]], Sequence[Array]],
    ) -> list[list[Array]]:
        """The baseline's outputs, and then those of the variants."""
        fed = [Output(at, 0) for at in inputs]
        arrays = self._runner.infer(self._model.top, inputs, fed)
        alive: dict[int, Sequence[Array]] = {at.layer: [a] for at, a in zip(fed, arrays)}
        differing: dict[int, dict[int, Sequence[Array]]] = {}
        changed: dict[Layer, set[int]] = {}
        for number, variant in enumerate(variants):
            for layer, _ in (*variant.maps, *variant.constants):
                changed.setdefault(layer, set()).add(number)

        def value(source: Output) -> Array:
            if source.layer in alive:
                return alive[source.layer][source.port]
            return self._kept.get(source, lambda: self._constants.compute(source))

        for step in self._steps:
            layer, sources = step.layer, step.sources
            suppliers = (baseline.constants.get((layer, at)) for at in range(len(sources)))
            given = [supply() if supply else value(s) for s, supply in zip(sources, suppliers)]
            maps = [(at, f) for at in range(len(sources)) if (f := baseline.maps.get((layer, at)))]
            own = {n: list(given) for n in changed.get(layer, ())}
            for at, source in enumerate(sources):
                for number, outputs in differing.get(source.layer, {}).items():
                    own.setdefault(number, list(given))[at] = outputs[source.port]
            for operands in (given, *own.values()) if maps else ():
                for at, change in maps:
                    operands[at] = change(operands[at])
            for number in changed.get(layer, ()):
                _change(layer, variants[number], own[number])
            alive[layer.position] = outputs = run_baseline(step, given)
            if own and (results := self._run_variants(step, given, outputs, own)):
                differing[layer.position] = results
            for position in step.last_uses:
                alive.pop(position, None)
                differing.pop(position, None)
        ends = self._model.graph.outputs
        found = [[value(end) for end in ends] for _ in range(len(variants) + 1)]
        for at, end in enumerate(ends):
            for number, outputs in differing.get(end.layer, {}).items():
                found[number + 1][at] = outputs[end.port]
        return found

    def _run_variants(
        self,
        step: _Step,
        given: Sequence[Array],
        outputs: Sequence[Array],
        own: Mapping[int, list[Array]],
    ) -> dict[int, Sequence[Array]]:
        """Those whose outputs are not the baseline's."""
        results: dict[int, Sequence[Array]] = {}
        if step.is_product and given[1].ndim == 2 and given[0].size:
            shared = [
                number
                for number, operands in own.items()
                if operands[0].shape == given[0].shape
                and all(a is b for a, b in zip(operands[1:], given[1:]))
            ]
            if len(shared) > 1:
                rows = np.stack([own[number][0] for number in shared])
                (product,) = self._run(step, [rows, *given[1:]])
                results = {number: [part] for number, part in zip(shared, product)}
        is_whole = all(each.dtype.kind != "f" for each in outputs)
        for number in own.keys() - results.keys():
            try:
                arrays = self._run(step, own[number])
            except LayerError:
                # Its harm has reached a shape or an index. The outputs show that as NaN.
                arrays = [each * np.nan if each.dtype.kind == "f" else each for each in outputs]
            # So a change ends at a ShapeOf, and masks are not made again.
            if not (is_whole and all(map(np.array_equal, arrays, outputs))):
                results[number] = arrays
        return results

    def _run(self, step: _Step, given: Sequence[Array]) -> Sequence[Array]:
        layer = step.layer
        if layer in self._passed:
            return given[:1]
        if layer in self._packed:
            product = MatMul().compute(given[0], given[1])
            return [product + given[at] if (at := self._packed[layer]) else product]
        return self._runner.run_layer(layer, given, is_repeat=True).outputs


def _change(layer: Layer, variant: Variant, operands: list[Array]) -> None:
    for at in range(len(operands)):
        if supply := variant.constants.get((layer, at)):
            operands[at] = supply()
        elif change := variant.maps.get((layer, at)):
            operands[at] = change(operands[at])
