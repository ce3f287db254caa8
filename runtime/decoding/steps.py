"""The one loop over the steps of a run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from ...model.core.dims import OpenDim
from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.ops.data.state import ReadValue
from ..backends.backend import Runner
from ..inputs.prepare import Inputs
from ..inputs.roles import Kind, is_own_mask, role_of
from .caches import explicit_caches
from .decoder import Decoder


class Steps:
    """Iterating runs them, and gives the `outputs` of each.

    With an `Inputs.continuation`, each later step is fed one more token. Otherwise the first
    inputs are repeated, as the continuation of themselves.
    """

    def __init__(
        self,
        runner: Runner,
        model: Model,
        first: Mapping[int, Array],
        count: int,
        outputs: Sequence[Output] = (),
    ) -> None:
        self.runner, self._model, self._first = runner, model, first
        self.count, self.outputs = count, list(outputs or model.graph.outputs)
        self.index = 0
        """Of the step that is running, from 0."""
        self.fed = first
        """Its inputs."""
        self.on_start: Callable[[], None] = lambda: None
        """Is called before each inference."""
        self.scores: Array | None = None
        """What the last step gave for the next token, by row."""
        self.choices: list[Array] = []
        """The best token of each step by row, whichever was fed to the next."""
        self.decoder: Decoder | None = None
        self._continuation: list[Array] = []
        if isinstance(first, Inputs) and first.continuation is not None:
            self.decoder, self._continuation = Decoder.of(model, first), first.continuation

    @property
    def is_last(self) -> bool:
        return self.index == self.count - 1

    def __iter__(self) -> Iterator[list[Array]]:
        model, decoder = self._model, self.decoder
        added = [np.full(decoder.rows, token) for token in decoder.pending] if decoder else []
        lead = len(added)
        caches = explicit_caches(model) if self.count + lead > 1 else {}
        fetched = self.outputs
        if decoder or caches:
            fetched = list(dict.fromkeys([*model.graph.outputs, *fetched]))
        carried: dict[int, Array] = {}
        with self.runner.repeating() if self.count + lead > 1 else nullcontext():
            for turn in range(lead + self.count):
                self.index = max(turn - lead, 0)
                if turn and decoder:
                    self.fed = decoder.next_step([*added, *self._continuation][:turn]) | carried
                elif turn:
                    self.fed = _repeated(model, self._first, turn, list(caches)) | carried
                self.on_start()
                arrays = dict(zip(fetched, self.runner.infer(model.top, self.fed, fetched)))
                # A merged decoder gives the encoder's keys once, and empty tensors after that.
                carried |= {at: arrays[new] for at, new in caches.items() if arrays[new].size}
                if turn < lead:
                    continue
                if decoder:
                    self._choose(decoder.scores(arrays[decoder.logits], turn))
                yield [arrays[output] for output in self.outputs]

    def finish(self) -> list[Array]:
        """Runs them all, and gives the outputs of the last."""
        last: list[Array] = []
        for arrays in self:
            last = arrays
        return last

    def _choose(self, scores: Array) -> None:
        # A view would keep the logits of the whole prompt alive.
        self.scores = scores.copy()
        self.choices.append(scores.argmax(-1))
        if len(self._continuation) == self.index:
            self._continuation.append(self.choices[-1])


def _repeated(
    model: Model, first: Mapping[int, Array], step: int, pasts: Sequence[int]
) -> dict[int, Array]:
    """A cache has grown by every earlier step: the mask covers those, and positions go on."""
    inputs = dict(first)
    if not any(map(_can_grow, (*model.layers(ReadValue), *map(model.top.layer, pasts)))):
        return inputs
    for layer in (each for each in model.inputs if each.position in first):
        role, array = role_of(model, layer), first[layer.position]
        shape = layer.lowered.outputs[0].shape
        if role.kind is Kind.POSITIONS:
            inputs[layer.position] = array + step * (array.shape or (1,))[-1]
        elif is_own_mask(role) and array.ndim and (not shape or isinstance(shape[-1], OpenDim)):
            # Padding in the first step is repeated with its tokens, and stays masked.
            inputs[layer.position] = np.concatenate([array] * (step + 1), axis=-1)
    return inputs


def _can_grow(layer: Layer) -> bool:
    shape = layer.lowered.outputs[0].shape
    return shape is None or any(isinstance(dim, OpenDim) for dim in shape[1:])
