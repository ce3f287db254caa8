"""Infers every shape again with symbols for the sizes that change, fixing layers on the way."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations

from ..core.dims import Dim, OpenDim, is_anonymous
from ..core.graph import Lowered, View
from ..core.model import Model
from ..core.tensor import TensorInfo
from ..edit.edits import Edit, Existing
from ..inference.propagation import Inference
from ..ops.movement.indexing import with_dim
from ..problems import ShapeProblem, Undecided
from .blocker import Exactness, SizeBlocker, Unfixable, Visit
from .constants import Constants
from .extents import follow_extents
from .operands import ensure_weights_fit, follow_operands
from .reshapes import follow_reshape
from .symbols import InputAxis, Sizes, input_name
from .terms import SizeTerms

# Each sweep starts from the traced sizes that the last one has learned from constants.
_MAX_SWEEPS = 3


class SizeFlow:
    def __init__(
        self, model: Model, axes: Sequence[InputAxis], batch: Mapping[int, tuple[int, OpenDim]] = {}
    ) -> None:
        """`batch` has the axis of each input that must go on taking any batch, with its symbol."""
        # It keeps the bodies that it has inferred, which the model's own should not.
        self._inference = Inference(model.document.dialect, model.weights)
        learned: dict[str, int] = {}
        for _ in range(_MAX_SWEEPS):
            count, self._sizes = len(learned), Sizes(learned)
            self.blockers: list[SizeBlocker] = []
            """In the order of the run. One without edits is an obstacle."""
            self._sweep(model.top, self._supplied(model, axes, batch))
            # A mask is as long as the tokens, although it may meet no constant that says so.
            for one, other in permutations(axes, 2):
                if one[1:] == other[1:] and (size := learned.get(input_name(one))):
                    learned.setdefault(input_name(other), size)
            if len(learned) == count:
                break
        self.limits = self._sizes.limits
        self.traced = {axis: self._sizes.traced_input(axis) for axis in axes}

    @property
    def obstacles(self) -> list[SizeBlocker]:
        return [each for each in self.blockers if not each.edits]

    @property
    def exactness(self) -> Exactness:
        return max((each.exactness for each in self.blockers), default=Exactness.COMPUTED)

    @property
    def edits(self) -> list[Edit]:
        return [edit for each in self.blockers for edit in each.edits]

    @property
    def edits_in_bodies(self) -> list[Edit]:
        """They suit every size. What a body gives is known only once they are made."""
        return [edit for edit in self.edits if edit.layer.view.owner]

    def _supplied(
        self, model: Model, axes: Sequence[InputAxis], batch: Mapping[int, tuple[int, OpenDim]]
    ) -> dict[int, TensorInfo]:
        infos = {layer.position: layer.lowered.outputs[0] for layer in model.inputs}
        dims: list[tuple[int, int, Dim]] = [(at, *each) for at, each in batch.items()]
        for each in axes:
            size = self._sizes.add(input_name(each), each, each.traced, each.wanted)
            dims.append((each.position, each.axis, size))
        for at, axis, dim in dims:
            infos[at] = infos[at].with_shape(with_dim(infos[at].dims, axis, dim))
        return infos

    def _sweep(self, view: View, supplied: Mapping[int, TensorInfo]) -> None:
        graph, sizes = view.graph, self._sizes
        terms = SizeTerms(sizes, are_final=view.owner is None)
        constants = Constants(sizes, terms, self._inference.weights)
        outputs = [lowered.outputs for lowered in graph.lowered]
        for position in graph.wiring.order:
            layer, sources = view.layer(position), graph.sources[position]
            inputs = [
                outputs[source.layer][source.port] if source else info
                for source, info in zip(sources, layer.lowered.inputs)
            ]
            if position in supplied:
                outputs[position] = (supplied[position],)
            elif tuple(inputs) != layer.lowered.inputs:
                outputs[position] = self._visit(Visit(layer, inputs, sizes, terms, constants))
            for port, info in enumerate(outputs[position]):
                terms.note(Existing(layer, port), info)

    def _visit(self, visit: Visit) -> tuple[TensorInfo, ...]:
        layer, sizes = visit.layer, self._sizes
        origins = sizes.origins(dim for info in visit.inputs for dim in info.shape or ())
        try:
            result = self._fix(visit) if any(map(sizes.affects, visit.inputs)) else None
            outputs = (result,) if result else self._infer(visit)
        except Unfixable as reason:
            self.blockers.append(SizeBlocker(layer, str(reason), origins))
            return layer.lowered.outputs
        self.blockers += visit.blockers
        return outputs

    def _fix(self, visit: Visit) -> TensorInfo | None:
        try:
            follow_operands(visit)
            follow_extents(visit)
            return follow_reshape(visit)
        except Undecided:
            return None

    def _infer(self, visit: Visit) -> tuple[TensorInfo, ...]:
        layer, sizes = visit.layer, self._sizes
        lowered = self._inference.lower(layer.source, tuple(visit.inputs))
        ensure_weights_fit(visit, lowered.nodes)
        for name, body in lowered.bodies.items():
            if name in layer.lowered.bodies:
                given = {at: body.lowered[at].outputs[0] for at in body.inputs}
                self._sweep(View(layer.lowered.bodies[name], layer, name), given)
        if lowered.results is None:
            return tuple(self._guessed(visit, old) for old in layer.lowered.outputs)
        # Unlike `outputs`, the results take nothing from the dims that the file declares.
        infos = [value.info for value in lowered.results]
        changing = [dim for info in visit.inputs for dim in info.shape or () if sizes.varies(dim)]
        changing += [dim for info in visit.inputs for dim in info.values or () if sizes.varies(dim)]
        if changing and any(is_anonymous(dim) for info in infos for dim in info.shape or ()):
            infos = self._named(visit, infos, changing[0])
        return (*infos, *layer.lowered.outputs[len(infos) :])

    def _named(self, visit: Visit, infos: list[TensorInfo], first: Dim) -> list[TensorInfo]:
        """A size that is no polynomial, as after a stride, gets a symbol of its own."""
        layer, sizes, given = visit.layer, self._sizes, visit.inputs[0].shape or ()
        traced, wanted = self._at(visit, sizes.traced), self._at(visit, sizes.wanted)
        if isinstance(wanted.problem, ShapeProblem) and not layer.lowered.bodies:
            raise Unfixable(f"at that size, {wanted.problem.message}")
        for port, info in enumerate(infos):
            dims = list(info.shape or ())
            for axis in (axis for axis, dim in enumerate(dims) if is_anonymous(dim)):
                source = given[axis] if len(given) == len(dims) else first
                origin = sizes.origin(source if sizes.varies(source) else first)
                old, new = (_size(each, port, axis) for each in (traced, wanted))
                if old is not None or origin.traced is None:
                    dims[axis] = sizes.add(f"{layer.key}:{port}[{axis}]", origin, old, new)
            infos[port] = info if info.shape is None else info._replace(shape=tuple(dims))
        return infos

    def _at(self, visit: Visit, size_of: Callable[[Dim], Dim]) -> Lowered:
        def sized(info: TensorInfo) -> TensorInfo:
            values = info.values and tuple(
                size_of(value) if isinstance(value, OpenDim) else value for value in info.values
            )
            return TensorInfo(info.dtype, info.shape and tuple(map(size_of, info.shape)), values)

        return self._inference.lower(visit.layer.source, tuple(map(sized, visit.inputs)))

    def _guessed(self, visit: Visit, old: TensorInfo) -> TensorInfo:
        """For a layer without a shape rule: an axis that was as long as the input's still is."""
        given = visit.inputs[0].shape if visit.inputs else None
        if old.shape is None or given is None:
            return old
        pairs = zip(old.dims, (*given, *old.dims[len(given) :]))
        return old.with_shape(new if self._sizes.traced(new) == dim else dim for dim, new in pairs)


def _size(lowered: Lowered, port: int, axis: int) -> int | None:
    shape = lowered.results[port].info.shape if lowered.results else None
    return size if shape and isinstance(size := shape[axis], int) else None
