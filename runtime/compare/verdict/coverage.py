"""Finds what a comparison left untested: unmatched outputs, idle outputs and untaken branches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Output
from ....model.ops.control import If
from ....model.ops.traits import Trait
from ...decoding.caches import explicit_caches, past_inputs
from ...measures import output_difference
from ...tolerances import TOLERANCES
from ..experiment import Experiment
from ..sides import Side, data_tensors, upstream
from .output_checks import CheckedOutput

# An output shows the model's work if inputs move it this many times further than it is off.
_MIN_RESPONSE_IN_F32 = 20
_MIN_RESPONSE = 2


def unmatched_outputs(experiment: Experiment) -> tuple[list[str], list[str]]:
    """The outputs that only the own side has, and those that only the other has."""
    own, other, pairing = experiment.own, experiment.other, experiment.pairing
    ours = _left(own, {link.own for link in pairing.outputs} | _spare_caches(own, other))
    if other.model:
        paired = {link.other for link in pairing.outputs}
        return ours, _left(other, paired | _spare_caches(other, own))
    if other.manifest and own.model:
        # An export may keep only some of a module's outputs.
        return ours, []
    links = pairing.links.values()
    left = [t for t in other.tensors if t not in {link.other for link in links}]
    if own.model is None:
        # Nothing marks the outputs of a recording, but a run ends with one.
        return ours, [other.name(t) for t in left if t.layer == len(other.names) - 1]
    has_layers = any(not (own.is_input(link.own) or link.own in own.outputs) for link in links)
    is_interface = not (has_layers or experiment.is_recorded)
    return ours, [other.name(t) for t in left if is_interface and not _is_input_like(own, other, t)]


def _spare_caches(side: Side, other: Side) -> set[Output]:
    """Outputs that only carry a cache, which the other side holds as state or does without."""
    if side.model is None or (other.model and past_inputs(other.model)):
        return set()
    return set(explicit_caches(side.model).values())


def _left(side: Side, paired: set[Output]) -> list[str]:
    if (model := side.model) is None:
        return []
    # Where a format declares no outputs, every loose end counts as one, constants included.
    data = data_tensors(model)
    outputs = (t for t in model.graph.outputs if t not in paired and t in data)
    return list(dict.fromkeys(map(side.output_name, outputs)))


def _is_input_like(own: Side, recording: Side, tensor: Output) -> bool:
    """An input that the converter has dropped, such as token types, is no lost output."""
    array = recording.tensors[tensor]
    return array.dtype.kind != "f" and any(array.shape == a.shape for a in own.inputs.values())


class Coverage:
    """Is shown each input's stage, and tells what none of them has exercised."""

    def __init__(self) -> None:
        self._first: dict[Output, Array] = {}
        self._changes: dict[Output, float] = {}
        """How far each watched tensor has been from its first values."""
        self._branches: set[tuple[str, str]] = set()

    def add(self, experiment: Experiment, outputs: Sequence[CheckedOutput]) -> None:
        self._branches |= experiment.own.branches
        if not self._first:
            watched = (t for each in outputs for t in _watched(experiment, each))
            self._first = {tensor: experiment.own.tensors[tensor] for tensor in watched}
        else:
            self._compare(experiment, experiment.own.tensors)

    def idle_outputs(self, experiment: Experiment, outputs: Sequence[CheckedOutput]) -> list[str]:
        """Those that no input changes, unless the others' changes cover their weights."""
        own = experiment.own
        if own.model is None or not own.model.inputs:
            return []
        data = data_tensors(own.model)
        varying = [each for each in outputs if each.link.own in data]
        if self._idle(experiment, varying):
            if experiment.probe is None:
                return []
            self._compare(experiment, experiment.probe.tensors)
        idle = self._idle(experiment, varying)
        covered, _ = upstream(own, (each.link.own for each in varying if each not in idle))

        def has_own_weights(output: CheckedOutput) -> bool:
            before = upstream(own, [output.link.own])[0] - covered
            return any(own.layer(tensor).does(Trait.WEIGHTED) for tensor in before)

        return [each.name for each in idle if not covered or has_own_weights(each)]

    def untaken_branches(self, experiment: Experiment) -> Iterator[tuple[Layer, str]]:
        """Those that the values of an input choose. One that a shape chooses is fixed."""
        own = experiment.own
        for layer in own.model.top.layers(If) if own.model and self._branches else ():
            if own.sources(layer.position)[0] in own.tensors:
                bodies = layer.lowered.bodies
                yield from ((layer, b) for b in bodies if (layer.key, b) not in self._branches)

    def _compare(self, experiment: Experiment, tensors: Mapping[Output, Array]) -> None:
        for tensor in self._first.keys() & tensors.keys():
            meaning = experiment.pairing.meanings.get(tensor)
            meaning = meaning and meaning._replace(valid=None)
            difference = output_difference(self._first[tensor], tensors[tensor], meaning)
            change = 1.0 if difference.is_discrete else difference.distance
            self._changes[tensor] = max(change, self._changes.get(tensor, 0.0))

    def _idle(
        self, experiment: Experiment, outputs: Sequence[CheckedOutput]
    ) -> list[CheckedOutput]:
        def is_idle(output: CheckedOutput) -> bool:
            difference, floor = output.difference, TOLERANCES["f32"]
            is_measured = experiment.setup.options.tolerance is None and not difference.is_discrete
            distance = difference.distance if is_measured else 0.0
            factor = _MIN_RESPONSE_IN_F32 if distance <= floor else _MIN_RESPONSE
            change = max(
                (self._changes.get(t, 0.0) for t in _watched(experiment, output)), default=0
            )
            return change <= max(floor, factor * distance)

        return list(filter(is_idle, outputs))


def _watched(experiment: Experiment, output: CheckedOutput) -> list[Output]:
    """A label often stays the same. The scores behind it show the inputs' effect, if they agree."""
    own, pairing, tensor = experiment.own, experiment.pairing, output.link.own
    if own.model is None or own.tensors[tensor].dtype.kind == "f":
        return [tensor]
    _, scores = upstream(own, [tensor], lambda each: own.tensors[each].dtype.kind == "f")
    agreeing = (s for s in scores if s in pairing.links and pairing.links[s].error <= pairing.limit)
    return [tensor, *agreeing]
