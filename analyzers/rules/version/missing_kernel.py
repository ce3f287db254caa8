from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.formats.onnx.format import ONNX
from ...engine.context import Context
from ...engine.report import Report, summarized
from ...engine.rule import rule


@rule("missing-kernel", "version", "warning", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """A node is valid ONNX, but ONNX Runtime has no CPU kernel for it with these element types.

    An example is a convolution in f64. The session fails with NOT_IMPLEMENTED. This is a warning,
    because another execution provider, or OpenVINO, may run the model. Each operator and type is
    reported once, on its first node.
    """
    from ....model.formats.onnx.validation.types import find_missing_kernel

    found: dict[tuple[str, str], list[Layer]] = {}
    for layer in context.model.layers():
        if message := find_missing_kernel(layer.lowered):
            found.setdefault((layer.source.type, message), []).append(layer)
    for (_, message), (first, *others) in found.items():
        yield summarized(Report(first, message), others)
