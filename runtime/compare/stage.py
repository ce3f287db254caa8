"""Runs or reads the two sides of a comparison, and pairs their tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ...model.dtypes import Array
from ...model.formats import load
from ...model.graph import Layer, Output
from ...model.model import Model
from ...model.problems import IrlensError
from ..executor import Precision
from ..inputs import input_sets
from ..messages import ModelSource, Report
from ..numerics.narrowing import HALVES
from .changes import changed_model
from .feeding import feed_beside, feed_both
from .messages import Change, CompareRequest, is_recording
from .pairing import Link, Pairing
from .sides import Side, read_recording, run_side
from .tolerances import LIMITS, coarsest, computing_format, format_of


class Stage:
    """`own` is the model to blame, run in f32 so that its faults show apart from its rounding.

    `other` is the reference, or a recorded candidate. `device` is what a device computed for
    `own`. Of two recordings, `own` is the candidate.
    """

    def __init__(self, request: CompareRequest, report: Report) -> None:
        setup = self.setup = request.setup
        self.report = report
        self.is_recorded = bool(setup.recording and request.model)
        """Whether the candidate is a recording, which makes `own` the reference."""
        self.is_generated = False
        """Whether random inputs stand in for those that a recording does not hold."""
        self.device: Side | None = None
        if setup.recording and setup.backend:
            raise IrlensError("a recording has been run already; leave out --backend")
        if request.model is None:
            self.own, self.other = map(read_recording, (setup.recording or "", setup.reference))
            return
        model, path = request.model.read(), setup.recording or setup.reference
        is_same = False
        if is_recording(path):
            self.other = read_recording(path)
            inputs, self.is_generated = feed_beside(model, self.other, setup.inputs)
        else:
            theirs, inputs = feed_both(reference := load(path), model, setup.inputs)
            self.other = self._run(reference, theirs, "f32", None)
            is_same = ModelSource.of(reference) == request.model
        is_device = (setup.backend or "").partition(":")[0] == "openvino"
        backend = None if is_device else setup.backend
        is_reused = is_same and backend is None
        self.own = self.other if is_reused else self._run(model, inputs, "f32", backend)
        if is_device:
            self.device = self._run(model, inputs, setup.precision, setup.backend)
            if self.device.failure:
                raise IrlensError(self.device.failure)
        elif self.is_recorded:
            self.device = self.other

    def _run(
        self, model: Model, inputs: dict[int, Array], precision: Precision, backend: str | None
    ) -> Side:
        done = 0

        def on_layer(layer: Layer) -> None:
            nonlocal done
            done += 1
            self.report(done / len(model.graph.lowered), f"running {layer.name}")

        return run_side(model, inputs, precision, backend, on_layer)

    @cached_property
    def half(self) -> Precision | None:
        """The 16-bit type in which the candidate computes, as far as is known."""
        asked = self.setup.precision
        if self.device and (used := getattr(self.device.runner, "used_precision", None)):
            return used if used in HALVES else None
        if asked == "declared":
            sides = (self.own, self.other) if self.own.model is None else (self.other,)
            recorded = (format_of(side) for side in sides if self.setup.recording)
            asked = coarsest(computing_format(self.own), *recorded)
        return "f16" if asked == "f16" else "bf16" if asked == "bf16" else None

    @property
    def simulation(self) -> tuple[Precision, str | None]:
        """The precision and the backend with which irlens imitates the candidate."""
        precision = (self.half or "f16") if self.device else self.setup.precision
        backend, model = None if self.device else self.setup.backend, self.own.model
        is_tensorflow = model and (backend or model.document.backend) == "tensorflow"
        return precision, "simulator" if is_tensorflow and precision in HALVES else backend

    @cached_property
    def rounded(self) -> Side | None:
        """The own model simulated in 16 bits. For a recording that does not say, f16 is tried."""
        model, setup = self.own.model, self.setup
        is_unsaid = self.is_recorded and setup.precision == "declared"
        if model is None or not (self.half or is_unsaid):
            return None
        side = self._run(model, dict(self.own.inputs), *self.simulation)
        if side.failure and not (self.own.failure or self.device):
            raise IrlensError(side.failure)
        return side

    @cached_property
    def format(self) -> str:
        """The coarsest number format that stands between the two sides' tensors."""
        formats = [format_of(self.own), format_of(self.other)]
        if self.is_recorded:
            is_unsaid = self.setup.precision == "declared"
            formats.append(self.half or ("f16" if is_unsaid else "f32"))
        elif self.other.model is None and self.half:
            formats.append(self.half)
        return coarsest(*formats)

    @cached_property
    def pairing(self) -> Pairing:
        self.report(0, "pairing tensors")
        return Pairing(self.own, self.other, LIMITS[self.format], is_own_reference=self.is_recorded)

    @cached_property
    def device_pairing(self) -> Pairing | None:
        if self.device is None or self.is_recorded:
            return self.device and self.pairing
        is_quantized = format_of(self.own) == "quantized"
        limit = LIMITS["quantized" if is_quantized else self.half or "f32"]
        return Pairing(self.own, self.device, limit, is_own_reference=True)

    def links_after(self, changes: Sequence[Change]) -> list[Link]:
        """Adds the links that appear when the own model is changed, and gives them."""
        model, pairing = self.own.model, self.pairing
        assert model is not None
        changed = changed_model(model, changes)
        ids, positions = model.graph.wiring.ids, changed.graph.wiring.position
        inputs = {positions[ids[at]]: array for at, array in self.own.inputs.items()}
        after = Pairing(self._run(changed, inputs, "f32", None), self.other, pairing.limit).links
        added: dict[Output, Link] = {}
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
        return self.device or self.rounded or self.own

    def arrays(self, link: Link) -> tuple[Array, Array] | None:
        """A link's reference and candidate tensors in the own layout; None if one is missing."""
        theirs = self.pairing.counterpart(link)
        if self.is_recorded:
            return self.own.tensors[link.own], theirs
        array = self.candidate.tensors.get(link.own)
        return None if array is None else (theirs, array)


def aligned_tensors(
    request: CompareRequest, key: str, port: int, report: Report
) -> tuple[Array, Array] | None:
    """One output of the request's model as the reference and as the candidate give it.

    Runs both sides, on the first input of a folder. `key` is a `Layer.key`. Both arrays have the
    shape that the layer gives. None if the other side has no tensor that fits it.
    """
    setup = replace(request.setup, inputs=input_sets(request.setup.inputs)[0])
    stage = Stage(replace(request, setup=setup), report)
    layer = stage.own.model and stage.own.model.find(key)
    if not layer or layer.view.owner:
        return None
    link = stage.pairing.links.get(Output(layer.position, port))
    return stage.arrays(link) if link and link.alignment else None
