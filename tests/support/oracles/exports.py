"""Saves what upgrade and cut give, and runs it on OpenVINO."""

from irlens.model import load

from .openvino import CORE, run_openvino


def faults(model):
    """Each problem's message, and the name of each layer that is miswired or has a stale port."""
    return [
        lowered.problem.message if lowered.problem else lowered.source.name
        for view in model.views
        for position, lowered in enumerate(view.graph.lowered)
        if lowered.problem
        or lowered.source.read_problems
        or lowered.stale_inputs
        or lowered.stale_outputs
        or position in view.graph.miswired
    ]


def saved(export, folder, version=11):
    """The path of the saved export, in which irlens finds no fault."""
    path = folder / "exported.xml"
    path.write_bytes(export.content)
    with path.with_suffix(".bin").open("wb") as file:
        export.write_weights(file)
    model = load(path)
    assert (model.document.version, model.document.problems, faults(model)) == (version, [], [])
    return path


def named_outputs(path, inputs, also=()):
    """OpenVINO's outputs, and the tensors named in `also`, by each of their names."""
    model = CORE.read_model(path)
    model.add_outputs(list(also))
    arrays = run_openvino(model, inputs)
    return {name: array for port, array in zip(model.outputs, arrays) for name in port.names}
