from collections.abc import Iterator

from ....model.core.attributes import format_attribute
from ....model.core.graph import Layer
from ....model.edit.edits import SetAttribute
from ....model.formats.ir.format import MODERN_IR
from ....model.ops import all_ops
from ....model.ops.nn.pooling import AvgPool16
from ....model.ops.nn.sparse_attention import SparseAttention
from ....model.problems import Part
from ...config.releases import NEWEST
from ...devices import PROFILES
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule

_LACKING = ("BGRtoNV12", "QSAPrepare", "RGBtoNV12", "SparseAttentionIndexer")
_MAX_SPARSE_ATTENTION_INPUTS = 6


@rule("cpu-unsupported-op", "device", "error", formats=[MODERN_IR], spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """OpenVINO reads the layer, but its CPU plugin has no implementation of it.

    This holds for some of the newest ops. It also crashes on an AvgPool of opset16 without
    dilations, as `opset16.avg_pool` writes it by default; the fix writes them out. With another
    `--device`, nothing is reported.
    """
    if context.profile is not PROFILES["cpu"]:
        return
    lacks = f"the CPU plugin of OpenVINO {NEWEST} cannot compile"
    for name in _LACKING:
        for layer in context.model.layers(all_ops()[name.lower()][0]):
            message = f"{lacks} this op. Use another device, or build it from older ops."
            yield Report(layer, message, Part("header", "type"))
    for layer in context.model.layers(SparseAttention):
        op, inputs, _ = layer.lowered.nodes[0]
        assert isinstance(op, SparseAttention)
        if op.query_block_size > 1 or len(inputs) > _MAX_SPARSE_ATTENTION_INPUTS:
            message = (
                f"{lacks} this op with a scale, with sinks or with a 'query_block_size' above 1. "
                "Use another device, or ScaledDotProductAttention with a mask."
            )
            yield Report(layer, message)
    yield from context.local.reports(AvgPool16, _lacks_dilations)


def _lacks_dilations(layer: Layer) -> Report | None:
    op = layer.lowered.nodes[0].op
    assert isinstance(op, AvgPool16)
    if op.dilations:
        return None
    ones = format_attribute((1,) * len(op.kernel))
    message = (
        f"the CPU plugin of OpenVINO {NEWEST} crashes on this op without dilations. "
        f'Set dilations="{ones}".'
    )
    fix = Fix("Write out the dilations", lambda: [SetAttribute(layer, "dilations", ones)])
    return Report(layer, message, Part("attribute", "dilations"), fix=fix)
