"""Infers every shape of one scope again, with N in the place of the batch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ..core.graph import Graph, GraphEdit, Lowered
from ..core.traversal import reach
from ..inference.propagation import Inference
from ..ops.control import If, Iteration
from ..ops.data.boundary import Parameter
from ..problems import Problem, Undecided
from .bodies import follow_branches, follow_loop
from .nodes import follow_node
from .origins import Origins
from .steps import UNTRACKED, Blocker, NodeContext, PlacementHint, Step
from .tensors import Batched, other_batch

_INTERLEAVES = (
    "it lays copies along the batch axis, so a larger batch silently interleaves the rows"
)


class Sweep:
    """After a blocker it goes on with the fixed shape, or the next blocker would stay hidden.

    Merging the samples into another axis is a fault only if a later layer cannot cope. That
    layer then leaves a wish for the one that merged them, and the sweep is repeated from there.
    """

    def __init__(
        self,
        inference: Inference,
        graph: Graph,
        supplied: Mapping[int, Batched],
        present: int,
        previous: Sweep | None = None,
    ) -> None:
        self.graph = graph
        self.supplied = supplied
        self._inference = inference
        self._present = present
        self._batch = other_batch(present)
        self._origins = Origins(graph, supplied)
        self._hints: dict[int, PlacementHint] = {}
        self._hinted: set[int] = set()
        """The layers with a placement hint that they have not seen yet."""
        self._repeated: dict[object, Step] = {}
        """The steps of layers that are alike, which large models are made of."""
        edit = previous and graph.edit_since(previous.graph)
        if not (previous and edit and self._resume(previous, edit)):
            self._start()
        self._repeated.clear()

    @cached_property
    def steps(self) -> Sequence[Step]:
        steps, consumers = list(self._steps), self.graph.wiring.consumers
        for position, step in self._cuts.items():
            steps[position] = step
        after = (consumer for position in self._cuts for consumer in consumers[position])
        for position in reach(after, consumers.__getitem__):
            steps[position] = UNTRACKED
        return steps

    @property
    def blocked(self) -> list[tuple[int, Step]]:
        """The layers with a blocker of their own or in a body."""
        steps = ((position, self.steps[position]) for position in sorted(self._suspects))
        return [(position, step) for position, step in steps if step.blocker or step.inner]

    def is_reached(self, position: int) -> bool:
        return self._inputs(position, self.steps) is not None

    def _start(self) -> None:
        self._hints, self._hinted, self._is_resumed = {}, set(), False
        self._steps = [UNTRACKED] * len(self.graph.lowered)
        self._cuts: dict[int, Step] = {}
        """Where an edit has made the trail end. `_steps` goes on from what was there before, so
        that neither the typo nor its undoing has to visit every later layer."""
        self._suspects: set[int] = set()
        self._named: set[int] = set()
        """The layers that a `Place` knows by their position."""
        changed: Iterable[int] = range(len(self._steps))
        while self.supplied and changed:
            self.graph.wiring.sweep(changed, self._update)
            if not self._hinted:
                self._hint_for_rows()
            changed, self._hinted = self._hinted, set()

    def _resume(self, previous: Sweep, edit: GraphEdit) -> bool:
        """False if placement hints arise, which may be owed to what is no longer there."""
        splice = edit.splice
        supplied = dict(zip(splice.moved(previous.supplied), previous.supplied.values()))
        is_alike = len(supplied) == len(previous.supplied) and supplied == self.supplied
        if previous._hints or not (is_alike and previous._present == self._present):
            return False
        self._steps, self._is_resumed = splice.applied(previous._steps, UNTRACKED), True
        self._cuts = {
            new: step for at, step in previous._cuts.items() for new in splice.moved([at])
        }
        self._suspects = set(splice.moved(previous._suspects))
        self._named = set(splice.moved(previous._named))
        renamed = (at for at in self._named if splice.growth and at >= splice.start)
        self.graph.wiring.sweep([*edit.changed, *renamed] if self.supplied else (), self._update)
        self._hint_for_rows()
        return not self._hints

    def _inputs(self, position: int, steps: Sequence[Step]) -> list[Batched] | None:
        inputs = []
        for source in self.graph.sources[position]:
            outputs = source and steps[source.layer].outputs
            if not source or not outputs or source.port >= len(outputs):
                return None
            inputs.append(outputs[source.port])
        return inputs

    def _update(self, position: int) -> bool:
        old, inputs = self._steps[position], self._inputs(position, self._steps)
        new = UNTRACKED if inputs is None else self._follow(position, inputs)
        if new.outputs is None or new.blocker:
            places = [each.place for each in inputs or () if each.place]
            is_stuck = new.blocker is not None and new.blocker.kind not in ("reshape", "constant")
            for place in places:
                if place.is_folded or (is_stuck and self._present == 1):
                    self._hint(place.merged_at, "rows" if place.is_folded else "apart")
                if is_stuck:
                    self._hint(place.guessed_at, "elsewhere")
        if new.blocker or new.inner:
            self._suspects.add(position)
        else:
            self._suspects.discard(position)
        if self._is_resumed and not new.outputs and old.outputs:
            self._cuts[position] = new
            return False
        self._cuts.pop(position, None)
        self._steps[position] = new
        return new.outputs != old.outputs

    def _hint_for_rows(self) -> None:
        """The model's outputs should have one row for each sample."""
        for position, port in self.graph.outputs:
            outputs = self._steps[position].outputs
            place = outputs[port].place if outputs and port < len(outputs) else None
            if place and (place.is_folded or place.outer != 1):
                self._hint(place.merged_at, "rows")
            if place and place.dropped_at:
                self._hint(place.guessed_at, "elsewhere")

    def _hint(self, at: int | None, hint: PlacementHint) -> None:
        if at is not None and self._hints.get(at) not in (hint, "apart", "elsewhere"):
            self._hints[at] = hint
            self._hinted.add(at)

    def _follow(self, position: int, inputs: list[Batched]) -> Step:
        lowered = self.graph.lowered[position]
        is_untouched = not inputs or all(
            each.place is None and each.info == info for each, info in zip(inputs, lowered.inputs)
        )
        if is_untouched and position not in self.supplied:
            return Step(tuple(map(Batched, lowered.outputs)))
        if lowered.results is None:
            return UNTRACKED
        hint, key = self._hints.get(position), (id(lowered.nodes), *inputs)
        if hint or (step := self._repeated.get(key)) is None:
            try:
                step = self._follow_nodes(position, lowered, inputs)
            except (Problem, Undecided):
                return UNTRACKED
            if any(_mentions(each, position) for each in step.outputs or ()):
                self._named.add(position)
            elif not hint:
                self._repeated[key] = step
        is_interleaved = any(each.place and each.place.outer != 1 for each in step.outputs or ())
        if hint == "rows" and is_interleaved and not step.blocker:
            return Step(None, Blocker("mixing", _INTERLEAVES))
        if step.blocker and step.blocker.kind in ("constant", "other"):
            return self._with_doubts(position, step)
        return step

    def _follow_nodes(self, position: int, lowered: Lowered, values: list[Batched]) -> Step:
        whole = Step(())
        for node in lowered.nodes:
            if isinstance(node.op, Parameter):
                step = Step((self.supplied.get(position, Batched(node.outputs[0].info)),))
            elif all(values[value.slot] == Batched(value.info) for value in node.inputs):
                step = Step(tuple(Batched(value.info) for value in node.outputs))
            else:
                hint = self._hints.get(position)
                context = NodeContext(
                    self._inference,
                    self._batch,
                    self._present,
                    position,
                    lowered,
                    hint,
                    values,
                    node,
                )
                step = self._follow_node(context)
            if step.is_for_layer:
                return step
            whole = Step(
                None,
                whole.blocker or step.blocker,
                whole.lift or step.lift,
                whole.inner + step.inner,
            )
            if step.outputs is None:
                return whole
            values = [*values, *step.outputs]
        return whole._replace(outputs=tuple(values[value.slot] for value in lowered.results or ()))

    def _follow_node(self, context: NodeContext) -> Step:
        if isinstance(context.node.op, Iteration):
            return follow_loop(context, self._follow_body)
        if isinstance(context.node.op, If):
            return follow_branches(context, self._follow_body)
        return follow_node(context)

    def _follow_body(self, graph: Graph, supplied: Mapping[int, Batched]) -> Sequence[Step]:
        return Sweep(self._inference, graph, supplied, self._present).steps

    def _with_doubts(self, position: int, step: Step) -> Step:
        """Which axis of a further input is the batch is a guess, and a state is no constant."""
        assert step.blocker is not None
        sources = self.graph.sources[position]
        held = [sources[index] for index in step.blocker.inputs] or sources
        origin = self._origins.of([source.layer for source in held if source])
        if origin.has_unbatched_input or (step.blocker.kind == "other" and len(origin.inputs) > 1):
            return UNTRACKED
        if origin.has_state:
            return step._replace(blocker=step.blocker._replace(fix=None))
        return step


def _mentions(tensor: Batched, position: int) -> bool:
    place = tensor.place
    return place is not None and position in (place.merged_at, place.guessed_at, *place.dropped_at)
