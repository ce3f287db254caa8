"""The worker's job that gives the search its inputs for cuts, and its expected outputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...model.core.dtypes import FLOAT16_TYPES, Array
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.ops.data.state import ReadValue
from ...model.problems import IrlensError
from ..backends.computed import Computed
from ..backends.registry import BACKENDS, choose_backend
from ..compare.experiment import Experiment, read_models
from ..compare.messages import CompareRequest, CompareSetup
from ..compare.sides import data_tensors
from ..compare.verdict.outcome import Outcome
from ..inputs.prepare import input_sets, prepare_inputs
from ..number_formats import model_format
from ..tolerances import coarsest
from ..worker.protocol import ReportProgress
from .messages import Capture, CaptureRequest
from .tensors import TensorFolder

# Larger ones are weights that are unpacked, which a part had better unpack itself.
_MAX_CONSTANT_BYTES = 2**20


def capture(request: CaptureRequest, report: ReportProgress) -> Capture:
    model, folder = request.model.read(), TensorFolder(Path(request.folder))
    reference, options = request.reference, input_sets(request.options)[0]
    report(0, "running the whole model")
    with np.errstate(all="ignore"):
        if reference and not names_backend(reference):
            setup = CompareSetup(reference, replace(options, backend=None, precision="f32"))
            return _beside_reference(CompareRequest(setup, request.model), folder, report)
        inputs = prepare_inputs(model, options)
        _put(model, {Output(at, 0): array for at, array in inputs.items()}, folder)
        found = Capture() if request.only_inputs else _run(model, inputs, reference, folder, report)
    return replace(found, notes=inputs.notes)


def names_backend(reference: str) -> bool:
    return any(reference.partition(":")[0] == each.name for each in BACKENDS)


def _run(
    model: Model,
    inputs: Mapping[int, Array],
    name: str | None,
    folder: TensorFolder,
    report: ReportProgress,
    left_out: Collection[Output] = (),
) -> Capture:
    graph, backend, done = model.graph, choose_backend(model, name), 0
    varying = graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])

    def observe(computed: Computed) -> None:
        nonlocal done
        layer = computed.layer
        if layer.view.owner:
            return
        report((done := done + 1) / len(graph.lowered), f"running {layer.name}")
        for port, array in enumerate(() if layer.is_constant else computed.outputs):
            is_wanted = layer.position in varying or array.nbytes <= _MAX_CONSTANT_BYTES
            if is_wanted and (tensor := Output(layer.position, port)) not in left_out:
                _put(model, {tensor: array}, folder)

    origin = backend.title
    if backend.steps_layers and not backend.uses_own_kernels:
        origin += ", one node at a time"
    try:
        backend.create_runner(model, "f32", observe).infer(model.top, inputs, graph.outputs)
    except IrlensError as error:
        return Capture(origin, failure=str(error))
    return Capture(origin, _computing_format(model))


def _beside_reference(
    request: CompareRequest, folder: TensorFolder, report: ReportProgress
) -> Capture:
    """Where the file itself is at fault, only the reference's tensors are free of the fault."""
    experiment = Experiment(request, read_models(request), report)
    own, pairing, name = experiment.own, experiment.pairing, Path(request.setup.reference).name
    model, divergences = own.model, Outcome(experiment).divergences
    assert model is not None
    _put(model, {Output(at, 0): own.feed[at] for at in model.graph.inputs}, folder)
    if not divergences or all(link.error <= pairing.limit for link in pairing.outputs):
        found = _run(model, own.feed, None, folder, report)
        origin = f"{found.origin}, which agrees with {name}"
        return replace(found, origin=origin, notes=experiment.input_notes)
    _run(model, own.feed, None, folder, report, left_out=data_tensors(model))
    suspects = [key for each in divergences if (key := each.seen_at or each.key)]
    for tensor, link in pairing.links.items():
        # Other pairs may differ for no fault, as where a converter has moved a scale.
        is_shown = tensor in own.outputs or own.layer(tensor).key in suspects
        if not own.is_model_input(tensor) and (is_shown or link.error <= pairing.limit):
            _put(model, {tensor: pairing.counterpart(link)}, folder)
    return Capture(name, experiment.format, suspects=suspects, notes=experiment.input_notes)


def _put(model: Model, arrays: Mapping[Output, Array], folder: TensorFolder) -> None:
    for tensor, array in arrays.items():
        folder.put(tensor, array, model.graph.lowered[tensor.layer].outputs[tensor.port].dtype)


def _computing_format(model: Model) -> str:
    """Weights in 16 bits are the same on both sides, and so earn no tolerance."""
    if model_format(model) == "quantized":
        return "quantized"
    declared = {model.graph.lowered[at].outputs[port].dtype for at, port in data_tensors(model)}
    return coarsest("f32", *(name for name in FLOAT16_TYPES if name in declared))
