"""Runs or reads the two sides of a comparison, and pairs their tensors."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...model.core.dtypes import FLOAT16_TYPES, Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.edit.packing import PackedEdits, unpack_edits
from ...model.formats.loading import load
from ...model.problems import IrlensError
from ..backends.backend import Adjuster, Runner
from ..backends.registry import create_runner, find_backend
from ..inputs.prepare import input_sets, prepare_inputs
from ..number_formats import model_format, recording_format
from ..options import Precision, RunOptions
from ..tolerances import TOLERANCES, coarsest
from ..verify.engines import real_engine
from ..worker.protocol import ModelSource, ReportProgress
from .feeding import feed_beside, feed_both, share_decoding
from .messages import CompareRequest, is_recording
from .pairing.pairs import Pairing, TensorLink
from .random_layers import SharedNoise, noise_tensors
from .sides import Side, read_recording, run_side, run_whole
from .verdict.rounding_noise import Roundings


def read_models(request: CompareRequest) -> tuple[Model | None, Model | None]:
    """The model to blame, and the reference if that is another model. One file is read once."""
    setup = request.setup
    if setup.recording and setup.options.backend:
        raise IrlensError("a recording has been run already; leave out --backend")
    model = request.model and request.model.read()
    if model is None and not setup.reference:
        raise IrlensError("a recording cannot be checked alone; name what to compare it with")
    if model is None or is_recording(setup.recording or setup.reference):
        return model, None
    if not setup.reference:
        return model, model
    reference = load(setup.reference)
    return model, model if ModelSource.of(reference) == request.model else reference


class Experiment:
    """`own` is the model to blame, run in f32 so that its faults show apart from its rounding.

    `other` is the reference, or a recorded candidate. `device` is what a device computed for
    `own`. Of two recordings, `own` is the candidate. The tensors are those of the last of `steps`.
    """

    def __init__(
        self,
        request: CompareRequest,
        models: tuple[Model | None, Model | None],
        report: ReportProgress,
        steps: int = 1,
    ) -> None:
        setup = self.setup = request.setup
        self.report, self.steps = report, steps
        self.is_recorded = bool(setup.recording and request.model)
        """Whether the candidate is a recording, which makes `own` the reference."""
        self.is_generated = not setup.options.has_inputs
        """Whether the inputs are random values."""
        self.input_notes: Sequence[str] = ()
        self.device: Side | None = None
        self.shared_noise: SharedNoise | None = None
        self.shared_roundings: set[Hashable] = set()
        """The narrow constants and the quantizers that both models have."""
        model, reference = models
        is_device = bool(setup.options.backend and find_backend(setup.options.backend).is_device)
        backend = None if is_device else setup.options.backend
        if model is None:
            self.own, self.other = map(read_recording, (setup.recording or "", setup.reference))
            self.is_generated = False
            return
        if reference is None:
            self.other = read_recording(setup.recording or setup.reference)
            inputs, self.is_generated = feed_beside(model, self.other, setup.options)
            self.own = self.run(model, inputs, "f32", backend)
        else:
            theirs, inputs = feed_both(reference, model, setup.options, is_signed=setup.is_signed)
            share_decoding(reference, theirs, model, inputs, steps)
            self._run_both(reference, theirs, model, inputs, backend)
        self.input_notes = inputs.notes
        if setup.is_on_real_engine and (engine := real_engine(model)):
            self.device = run_whole(engine, model, inputs, steps)
        elif is_device:
            self.device = self.run(model, inputs, setup.options.precision, setup.options.backend)
            if self.device.failure:
                raise IrlensError(self.device.failure)
        elif self.is_recorded:
            self.device = self.other

    def _run_both(
        self,
        reference: Model,
        theirs: dict[int, Array],
        model: Model,
        inputs: dict[int, Array],
        backend: str | None,
    ) -> None:
        are_narrow = all(model_format(each) != "f32" for each in (reference, model))
        their_roundings, roundings = ([Roundings()] if are_narrow else [] for _ in range(2))
        other = self.other = self.run(reference, theirs, "f32", None, their_roundings)
        drawn = (tensor for tensor in noise_tensors(reference) if tensor in other.tensors)
        other.give({tensor.layer: other.tensors[tensor] for tensor in drawn})
        if reference is model and backend is None:
            self.own = other
            return
        self.shared_noise = SharedNoise(model, other)
        self.own = self.run(model, inputs, "f32", backend, [*roundings, self.shared_noise])
        self.own.give(self.shared_noise.given)
        if are_narrow:
            self.shared_roundings = roundings[0].seen & their_roundings[0].seen

    def run(
        self,
        model: Model,
        inputs: Mapping[int, Array],
        precision: Precision,
        backend: str | None,
        adjusters: Sequence[Adjuster] = (),
    ) -> Side:
        done, total = 0, len(model.graph.lowered) * self.steps

        def on_layer(layer: Layer) -> None:
            nonlocal done
            done += 1
            self.report(done / total, f"running {layer.name}")

        return run_side(model, inputs, precision, backend, on_layer, self.steps, adjusters)

    @property
    def device_precision(self) -> str | None:
        """What a real device says that it computed in."""
        return getattr(self.device.runner, "used_precision", None) if self.device else None

    @cached_property
    def half(self) -> Precision | None:
        """The 16-bit type in which the candidate, or a recording, computed as far as is known."""
        asked = self.setup.options.precision
        if used := self.device_precision:
            return used if used in FLOAT16_TYPES else None
        if asked == "declared":
            recordings = (side for side in (self.own, self.other) if side.model is None)
            recorded = (
                recording_format(side.tensors.values())
                for side in recordings
                if self.setup.recording
            )
            asked = coarsest(_computing_format(self.own), *recorded)
        return "f16" if asked == "f16" else "bf16" if asked == "bf16" else None

    @cached_property
    def assumed_half(self) -> Precision | None:
        """`half`; or what a recording that does not say may have been computed in."""
        if self.half or self.setup.options.precision != "declared":
            return self.half
        if self.is_recorded:
            return "f16"
        recorded = (
            recording_format(self.other.tensors.values()) if self.other.model is None else "f32"
        )
        return "f16" if recorded == "f16" else "bf16" if recorded == "bf16" else None

    @property
    def simulation(self) -> tuple[Precision, str | None]:
        """The precision and the backend with which irlens imitates a run in 16 bits."""
        is_own = self.half and not self.device
        precision = self.setup.options.precision if is_own else self.assumed_half or "f32"
        name = None if self.device else self.setup.options.backend
        return precision, name if name and find_backend(name).computes_in(precision) else None

    @cached_property
    def rounded(self) -> Side | None:
        """The own model simulated in `assumed_half`."""
        if self.own.model is None or not self.assumed_half:
            return None
        side = self.run(self.own.model, self.own.feed, *self.simulation)
        if side.failure and self.half and not (self.own.failure or self.device):
            raise IrlensError(side.failure)
        return side

    @cached_property
    def stored_format(self) -> str:
        """The coarsest format of the weights and the quantizers on either side."""
        return coarsest("f32", *(model_format(s.model) for s in (self.own, self.other) if s.model))

    @cached_property
    def format(self) -> str:
        """The coarsest number format that may stand between the reference and the candidate."""
        return coarsest(self.stored_format, self.assumed_half or "f32")

    @cached_property
    def probe(self) -> Side | None:
        """The own model on another, generated input: it shows what the inputs decide."""
        own, options = self.own, self.setup.options
        assert own.model is not None
        shapes = {each.name: own.feed[each.position].shape for each in own.model.inputs}
        try:
            inputs = prepare_inputs(own.model, RunOptions(shapes=shapes, seed=options.seed + 2))
        except IrlensError:
            return None
        side = self.run(
            own.model, inputs, "f32", None if self.device else self.setup.options.backend
        )
        return None if side.failure else side

    @cached_property
    def pairing(self) -> Pairing:
        """Of `own` and `other`. Unless one is a recording, neither computes in 16 bits."""
        self.report(0, "pairing tensors")
        is_exact = self.own.model and self.other.model
        limit = TOLERANCES[self.stored_format if is_exact else self.format]
        return Pairing(self.own, self.other, limit, is_own_reference=self.is_recorded)

    @cached_property
    def device_pairing(self) -> Pairing | None:
        if self.device is None or self.is_recorded:
            return self.device and self.pairing
        return Pairing(self.own, self.device, TOLERANCES[self.format], is_own_reference=True)

    def links_after(self, edits: PackedEdits) -> list[TensorLink]:
        """Adds the links that appear when the own model is changed, and gives them."""
        model, pairing = self.own.model, self.pairing
        assert model is not None
        changed = model.edited(unpack_edits(model, edits))
        ids, positions = model.graph.wiring.ids, changed.graph.wiring.position
        inputs = {positions[ids[at]]: array for at, array in self.own.feed.items()}
        side = self.run(changed, self.own.refeed(inputs), "f32", None)
        after = Pairing(side, self.other, pairing.limit).links
        added: dict[Output, TensorLink] = {}
        for tensor in self.own.tensors.keys() - pairing.links.keys():
            link = after.get(Output(positions.get(ids[tensor.layer], -1), tensor.port))
            if link and link.error <= pairing.limit:
                added[tensor] = pairing.link(tensor, link.other, link.basis)
        pairing.extend(added)
        return list(added.values())

    @property
    def mapping_notes(self) -> list[str]:
        notes = (side.mapping.note for side in (self.other, self.own))
        return list(dict.fromkeys(filter(None, notes)))

    @property
    def candidate(self) -> Side:
        """The candidate's tensors, in the precision and on the backend that were asked for."""
        return self.device or (self.half and self.rounded) or self.own

    def create_candidate_runner(self) -> Runner:
        """A new one that computes as `candidate` did."""
        model, options = self.own.model, self.setup.options
        assert model is not None
        if self.setup.is_on_real_engine and (engine := real_engine(model)):
            return engine.create(model)
        if self.device:
            return create_runner(model, options.precision, None, options.backend)
        precision, backend = self.simulation if self.half else ("f32", options.backend)
        return create_runner(model, precision, None, backend)

    def arrays(self, link: TensorLink, side: Side | None = None) -> tuple[Array, Array] | None:
        """A link's reference and candidate tensors in the own layout; None if one is missing.

        `side` is another run of the own model, to stand for the candidate.
        """
        theirs = self.pairing.counterpart(link)
        if self.is_recorded:
            return self.own.tensors[link.own], theirs
        array = (side or self.candidate).tensors.get(link.own)
        return None if array is None else (theirs, array)


def _computing_format(side: Side) -> str:
    """The coarsest float type that a model declares for what it computes."""
    declared = {side.layer(t).lowered.outputs[t.port].dtype for t in side.tensors if side.model}
    return coarsest("f32", *(name for name in FLOAT16_TYPES if name in declared))


def aligned_tensors(
    request: CompareRequest,
    key: str,
    port: int,
    report: ReportProgress,
    step: int = 1,
    on_feed: Callable[[Mapping[int, Array]], object] = lambda feed: None,
) -> tuple[Array, Array] | None:
    """One output of the request's model as the reference and as the candidate give it.

    Runs both sides, on the first input of a folder. `key` is a `Layer.key`. Both arrays have the
    shape that the layer gives. None if the other side has no tensor that fits it.
    `on_feed` is shown what the model was given.
    """
    setup = replace(request.setup, options=input_sets(request.setup.options)[0])
    experiment = Experiment(replace(request, setup=setup), read_models(request), report, step)
    layer = experiment.own.model and experiment.own.model.find(key)
    if not layer or layer.view.owner:
        return None
    link = experiment.pairing.links.get(Output(layer.position, port))
    on_feed(experiment.own.feed)
    return experiment.arrays(link) if link and link.alignment else None
