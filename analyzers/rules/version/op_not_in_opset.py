from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.edit.edits import ImportOpset
from ....model.formats.onnx.format import ONNX
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report, summarized
from ...engine.rule import rule


@rule("op-not-in-opset", "version", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """An ONNX node's operator is not in the opset that the model names.

    It came with a later opset or was withdrawn. ONNX Runtime refuses the file.
    Each operator is reported once, on its first node.

    The fix names the first opset that has the operator. It is offered only if ONNX defines every
    other node there as it does now.
    """
    from ....model.formats.onnx.natives import FUNCTION_BODY, Operator
    from ....model.formats.onnx.validation.opsets import is_absent

    found: dict[tuple[str, str, int], list[Layer]] = {}
    for layer in context.model.layers():
        operator = layer.source.native
        if isinstance(operator, Operator) and FUNCTION_BODY not in layer.source.bodies:
            key = (operator.domain, layer.source.type, operator.version)
            if key in found or is_absent(operator):
                found.setdefault(key, []).append(layer)
    for (domain, _, opset), (first, *others) in found.items():
        yield summarized(_report(context, first, domain, opset), others)


def _report(context: Context, layer: Layer, domain: str, opset: int) -> Report:
    from ....model.formats.onnx.validation.opsets import keeps_meaning, opsets_having

    having, refusal = opsets_having(domain, layer.source.type), "so ONNX Runtime refuses the model"
    later = next((each for each in having if each > opset), None)
    if later is None:
        earlier = f", or with opset {having[-1]}" if having else ""
        return Report(
            layer,
            f"ONNX has withdrawn this operator from opset {opset}, {refusal}. "
            f"Export it with today's operators{earlier}.",
        )
    of_domain = f" of {domain}" if domain else ""
    message = (
        f"this operator needs opset {later}{of_domain}, and the model names {opset}, "
        f"{refusal}. Export it with opset {later} or later."
    )
    fix = Fix(f"Name opset {later}{of_domain}", lambda: [ImportOpset(layer, domain, later)])
    return Report(layer, message, fix=fix if keeps_meaning(context.model, domain, later) else None)
