"""Writes a part of a legacy model as IR v11, as an upgrade would."""

from __future__ import annotations

from ....core.dtypes import dtype_of
from ....core.model import Model
from ....core.tensor import TensorInfo
from ....names import recorded_name
from ....ops.data.boundary import InlineConstant, Parameter
from ...format import Export
from ...part import Part
from .checks import add_outputs, export, exportable, tensor_label
from .netlist import Netlist


def export_legacy_part(model: Model, part: Part) -> Export:
    netlist = Netlist(model, model.top)
    for tensor, (dtype, shape, _) in part.inputs.items():
        layer = model.top.layer(tensor.layer)
        op = Parameter(shape=None, element_type=None).replace(shape=shape, element_type=dtype)
        fed = netlist.replace(
            tensor, tensor_label(layer, tensor.port), op, TensorInfo(dtype, shape)
        )
        fed.call([*model.tensor_names(layer, tensor.port), recorded_name(layer, tensor.port)])
        netlist.parameters.append(fed.vertex)
    for tensor, array in part.constants.items():
        op = InlineConstant(element_type=dtype_of(array), shape=array.shape, data=array.tobytes())
        name = tensor_label(model.top.layer(tensor.layer), tensor.port)
        netlist.replace(tensor, name, op, op.infer())
    for position in filter(part.layers.__contains__, model.graph.inputs):
        netlist.add_input(position)
    add_outputs(netlist, part.outputs)
    return export(netlist, exportable(model, "cut"))
