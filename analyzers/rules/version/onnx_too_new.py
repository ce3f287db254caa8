from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from ....model.edit.edits import ImportOpset, SetField
from ....model.formats.onnx.format import ONNX
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule

if TYPE_CHECKING:
    from ....model.formats.onnx.document import OnnxDocument


@rule("onnx-too-new", "version", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """An ONNX file names an IR version or an opset that the installed ONNX Runtime does not read.

    The `onnx` package stamps a new model with its own newest versions, which ONNX Runtime often
    gains only months later. OpenVINO does not look at them. If the installed ONNX Runtime is
    newer than those that irlens has measured, this is a warning.

    The fix lowers the number. It is offered only if the file holds no field or element type of a
    later IR version, or if ONNX defines every node in the lower opset as it does now.
    """
    from ....model.formats.onnx.engines.onnxruntime import installed, releases
    from ....model.formats.onnx.natives import imported_opsets
    from ....model.formats.onnx.validation.opsets import fits_ir_version, keeps_meaning

    model, proto = context.model, cast("OnnxDocument", context.model.document).proto
    if proto is None or not model.graph.lowered:
        return
    limits, anchor = installed() or releases()[-1], model.top.layer(0)

    def report(what: str, found: int, most: int, readers: list[str], fix: Fix | None) -> Report:
        other = f"use ONNX Runtime {readers[0]} or later" if readers else "use a newer release"
        message = (
            f"the model names {what} {found}, and ONNX Runtime {limits.release} refuses any above "
            f"{most}. Export it with {what} {most}, or {other}."
        )
        return Report(None, message, fix=fix, severity=None if installed() else "warning")

    if (found := proto.ir_version) > (most := limits.ir_version):
        edits = [SetField(anchor, "ir_version", str(most))]
        fix = Fix(f"Name IR version {most}", edits.copy) if fits_ir_version(proto, most) else None
        readers = [each.release for each in releases() if each.ir_version >= found]
        yield report("IR version", found, most, readers, fix)
    for domain, found in imported_opsets(proto.opset_import).items():
        if found > (most := limits.opsets.get(domain, found)):
            what = f"{domain} opset".lstrip()
            fix = Fix(f"Name {what} {most}", [ImportOpset(anchor, domain, most)].copy)
            readers = [each.release for each in releases() if each.opsets[domain] >= found]
            is_exact = keeps_meaning(model, domain, most)
            yield report(what, found, most, readers, fix if is_exact else None)
