"""Finds the layer at which one step of decoding parts from one pass over the whole text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...model.core.dims import format_shape
from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.traversal import reach
from ...model.ops.data.state import Assign, ReadValue
from ...model.ops.traits import Trait
from ...model.problems import IrlensError
from ...model.text import plural
from ..backends.computed import Computed
from ..backends.registry import stepping_backend
from ..backends.scheduling import fixed_layers
from ..formatting import format_values
from ..measures import is_numeric, output_difference, relative_error
from .caches import CARRYING, explicit_caches

_Standing: TypeAlias = Literal["same", "unknown", "restarts", "differs"]
"""`restarts` counts from the start of the step, as is right before the past's length is added."""

_MAX_SHAPE_LENGTH = 8
_MAX_TRIALS = 200
_MAX_VALUES_SHOWN = 6
_ABOUT_LENGTHS = "Masks and positions must count the tokens in the cache as well as the new ones."


class Tensors(dict[Output, Array]):
    """What a run computed from its inputs or its state. Weights are left out."""

    _fixed: set[int] | None = None

    def see(self, computed: Computed) -> None:
        layer = computed.layer
        if layer.view.owner is None:
            self._fixed = fixed_layers(layer.view.graph) if self._fixed is None else self._fixed
            for port, array in enumerate(() if layer.position in self._fixed else computed.outputs):
                self[Output(layer.position, port)] = array


@dataclass(frozen=True)
class Evidence:
    """The step has the `new` tokens after `past` ones. The one pass has `total` tokens."""

    model: Model
    stepped: Tensors
    whole: Tensors
    step_inputs: Mapping[int, Array]
    whole_inputs: Mapping[int, Array]
    past: int
    new: int
    total: int
    limit: float


class Culprit(NamedTuple):
    layer: Layer
    fault: str
    advice: str
    seen_at: Layer


def find_culprit(evidence: Evidence, end: Layer) -> Culprit:
    """`end` gives the wrong logits, or fails in the step."""
    return _Search(evidence).culprit(end)


class _Search:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._model = evidence, evidence.model
        self._stepped, self._whole = evidence.stepped, evidence.whole
        self._caches = explicit_caches(self._model)
        self._standings: dict[Output, _Standing] = {}

    def culprit(self, end: Layer) -> Culprit:
        """Only a difference that lasts to the end counts: much differs before it is masked."""
        last = Output(end.position, 0)
        reached = set(reach([last], self._unsettled_sources))
        suspects = [tensor for tensor in self._stepped if tensor in reached]
        first = next((each for each in suspects if self._standing(each) == "differs"), last)
        layer = self._layer(first)
        if self._is_cache(layer):
            return self._of_writer(layer)
        before = set(reach([first], self._sources)) - {first}
        repairs = self._repairs([tensor for tensor in self._stepped if tensor in before])
        for tensor, in_step, in_whole, fault in islice(repairs, _MAX_TRIALS):
            if self._is_repaired(first, last, tensor, in_step, in_whole):
                return Culprit(self._layer(tensor), fault, _ABOUT_LENGTHS, layer)
        return Culprit(layer, self._describe(first), self._advise(layer), layer)

    def _layer(self, tensor: Output) -> Layer:
        return self._model.top.layer(tensor.layer)

    def _sources(self, tensor: Output) -> list[Output]:
        return [s for s in self._model.graph.sources[tensor.layer] if s and s in self._stepped]

    def _unsettled_sources(self, tensor: Output) -> list[Output]:
        sources = () if self._is_cache(self._layer(tensor)) else self._sources(tensor)
        return [source for source in sources if self._standing(source) != "same"]

    def _is_cache(self, layer: Layer) -> bool:
        return layer.position in self._caches or layer.node(ReadValue) is not None

    def _standing(self, tensor: Output) -> _Standing:
        if tensor not in self._standings:
            self._standings[tensor] = self._judge(
                tensor, self._stepped[tensor], self._whole.get(tensor)
            )
        return self._standings[tensor]

    def _judge(self, tensor: Output, array: Array, whole: Array | None) -> _Standing:
        if whole is None or array.ndim != whole.ndim or not is_numeric(array):
            return "unknown"
        if self._is_size(tensor, array, whole):
            return "same" if np.array_equal(array, whole) else "unknown"
        if (expected := self._expected(tensor, array, whole, self._evidence.past)) is None:
            # Positions that were flattened together with another axis cannot be picked out.
            is_flattened = array.size * self._evidence.total == whole.size * self._evidence.new
            return "unknown" if is_flattened or not whole.size else "differs"
        if relative_error(expected, array) <= self._evidence.limit:
            return "same"
        if not self._is_counted(tensor) or array.shape != expected.shape:
            return "differs"
        start = self._expected(tensor, array, whole, 0)
        is_index = start is not None and np.array_equal(start, array) and array.dtype != bool
        return "restarts" if is_index and np.array_equal(array, np.rint(array)) else "differs"

    def _is_size(self, tensor: Output, array: Array, whole: Array) -> bool:
        """A length or a shape, which is rightly another in the step."""
        is_short = array.shape == whole.shape and array.size <= _MAX_SHAPE_LENGTH
        return is_short and (array.ndim <= 1 or array.size == 1) and self._is_counted(tensor)

    def _is_counted(self, tensor: Output) -> bool:
        """Whether it comes from sizes, masks and positions, and not from weights."""
        array, layer = self._stepped[tensor], self._layer(tensor)
        if array.dtype.kind != "f":
            return True
        is_plain = layer.does_only(Trait.MOVES | Trait.AFFINE, "Range")
        is_short = array.size <= self._evidence.new
        return is_plain and is_short and all(map(self._is_counted, self._sources(tensor)))

    def _expected(self, tensor: Output, array: Array, whole: Array, start: int) -> Array | None:
        """The part of the one pass that the step stands for, if its tokens began at `start`."""
        past, new, total = self._evidence.past, self._evidence.new, self._evidence.total
        if array.size and not whole.size:
            return self._expected_past(tensor, whole)
        parts = []
        for size, whole_size in zip(array.shape, whole.shape):
            if size != whole_size and (size, whole_size) != (new, total):
                return None if array.size or past else array
            parts.append(slice(None) if size == whole_size else slice(start, start + new))
        return whole[tuple(parts)]

    def _expected_past(self, tensor: Output, empty: Array) -> Array | None:
        """The one pass has an empty past, but shows where it is joined what that would hold."""
        later = reach([self._layer(tensor)], _carrying_users)
        join = next((layer for layer in later if layer.does(Trait.JOINS)), None)
        joined = join and self._whole.get(Output(join.position, 0))
        if joined is None or joined.ndim != empty.ndim:
            return None
        part = joined[tuple(slice(None if size else self._evidence.past) for size in empty.shape)]
        is_alike = all(size in (0, other) for size, other in zip(empty.shape, joined.shape))
        return part if is_alike else None

    def _repairs(self, tensors: list[Output]) -> Iterator[tuple[Output, Array, Array, str]]:
        """Other values for a tensor in the step and in the one pass, and the fault if they help."""
        past, new, total = self._evidence.past, self._evidence.new, self._evidence.total
        lengths = (
            (past, 0, "the number of tokens in the cache"),
            (past + new, total, "the number of all tokens so far"),
            (new, total, "the number of new tokens"),
        )
        replaceable = [t for t in tensors if len(self._layer(t).source.outputs) == 1]
        for tensor in (each for each in replaceable if each in self._whole):
            array, whole = self._stepped[tensor], self._whole[tensor]
            if array.size != 1 or not self._is_size(tensor, array, whole):
                continue
            for wanted, in_whole, meaning in lengths if array.dtype != bool else ():
                if array.item() != wanted:
                    fault = f"it gives {format_values(array)}, where {wanted} is needed, {meaning}"
                    yield tensor, np.full_like(array, wanted), np.full_like(whole, in_whole), fault
        for tensor in replaceable:
            if self._standing(tensor) == "restarts":
                array, whole = self._stepped[tensor], self._whole[tensor]
                expected = self._expected(tensor, array, whole, past)
                assert expected is not None
                fault = (
                    f"it gives {format_values(array)}, as if the cache were empty, where one "
                    f"pass has {format_values(expected)} for the same tokens"
                )
                yield tensor, expected, whole, fault

    def _is_repaired(
        self, seen: Output, last: Output, changed: Output, in_step: Array, in_whole: Array
    ) -> bool:
        evidence, old, old_whole = self._evidence, self._stepped.get(seen), self._whole.get(seen)
        try:
            array = self._rerun(evidence.step_inputs, self._stepped, seen, changed, in_step)
            whole = self._rerun(evidence.whole_inputs, self._whole, seen, changed, in_whole)
            # An empty or a constant tensor would agree too, and so would the whole text again.
            if old_whole is None or whole.shape != old_whole.shape or not array.size:
                return False
            is_flat = whole.min() == whole.max() and old_whole.min() != old_whole.max()
            if is_flat or self._judge(seen, array, whole) != "same":
                return False
            if old is None or old.shape != array.shape:
                if old is not None and self._expected(seen, old, whole, 0) is not None:
                    return False
                end = self._rerun(evidence.step_inputs, self._stepped, last, changed, in_step)
                is_kept = last not in self._stepped or end.shape == self._stepped[last].shape
                return is_kept and self._judge(last, end, self._whole.get(last)) == "same"
        except IrlensError:
            return False
        return True

    def _rerun(
        self,
        inputs: Mapping[int, Array],
        known: Tensors,
        wanted: Output,
        changed: Output,
        value: Array,
    ) -> Array:
        model = self._model
        after = model.graph.downstream([changed.layer]) - set(model.graph.positions_of(ReadValue))
        settled = {
            t.layer: array
            for t, array in known.items()
            if t.layer not in after and len(model.graph.lowered[t.layer].outputs) == 1
        }
        runner = stepping_backend(model).create_runner(model, "f32")
        return runner.infer(model.top, {**inputs, **settled, changed.layer: value}, [wanted])[0]

    def _of_writer(self, reader: Layer) -> Culprit:
        """A cache that holds the wrong thing is the fault of the layers that made it."""
        tensor, past = Output(reader.position, 0), self._evidence.past
        array, whole = self._stepped[tensor], self._whole[tensor]
        lengths = [size for size, other in zip(array.shape, whole.shape) if not other]
        held = "other values than one pass has for the earlier tokens"
        if lengths and lengths[0] != past:
            held = f"{plural(lengths[0], 'position')}, where {past} tokens came before"
        fault = f"{reader.label} finds in the cache {held}, and this layer made that cache"
        advice = "Store the past keys or values joined with the new ones, as attention takes them."
        return Culprit(self._writer(reader), fault, advice, reader)

    def _writer(self, reader: Layer) -> Layer:
        """The first layer that changes the joined cache on its way out; else the one at the end."""
        top, node = self._model.top, reader.node(ReadValue)
        if node is None:
            last = stored = self._layer(self._caches[reader.position])
        else:
            name = getattr(node.op, "variable_id", None)
            writers = (
                w for w in top.layers(Assign) if (n := w.node(Assign)) and _is_for(n.op, name)
            )
            if (last := next(writers, None)) is None or (stored := last.producers[0]) is None:
                return reader
        after, culprit = self._model.graph.downstream([reader.position]), last
        while stored and stored != reader and stored.position in after:
            if stored.does(Trait.JOINS):
                return culprit
            source = next(iter(self._sources(Output(stored.position, 0))), None)
            own = self._whole.get(Output(stored.position, 0))
            if source is None or own is None:
                break
            is_same = np.array_equal(own, self._whole[source]) and self._keeps(stored, source)
            culprit, stored = culprit if is_same else stored, self._layer(source)
        return last

    def _keeps(self, layer: Layer, source: Output) -> bool:
        own = self._stepped.get(Output(layer.position, 0))
        return own is None or own.shape == self._stepped[source].shape

    def _describe(self, tensor: Output) -> str:
        array, whole = self._stepped.get(tensor), self._whole.get(tensor)
        if array is None or whole is None:
            return "its inputs do not fit each other"
        expected = self._expected(tensor, array, whole, self._evidence.past)
        if expected is None or expected.shape != array.shape:
            tokens = f"{self._evidence.past} cached and {plural(self._evidence.new, 'new token')}"
            return (
                f"it gives the shape {format_shape(array.shape)} for {tokens}, where one pass "
                f"over {self._evidence.total} gives {format_shape(whole.shape)}"
            )
        if array.size <= _MAX_VALUES_SHOWN:
            return f"it gives {format_values(array)}, where one pass has {format_values(expected)}"
        difference = output_difference(expected, array).describe()
        return f"it is the first layer to part from one pass: its output {difference}"

    def _advise(self, layer: Layer) -> str:
        if not self._evidence.past:
            return "A token must not see later ones; check that the mask is causal."
        if layer.does(Trait.JOINS) and layer.lowered.outputs[0].dtype not in ("i32", "i64"):
            return "The past must come first, whole, and the new tokens after it."
        return _ABOUT_LENGTHS


def _is_for(op: object, variable: object) -> bool:
    return getattr(op, "variable_id", None) == variable


def _carrying_users(layer: Layer) -> list[Layer]:
    users = () if layer.does(Trait.JOINS) else layer.consumers()
    return [user for user, _ in users if user.does_only(CARRYING)]
