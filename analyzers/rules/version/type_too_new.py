from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.formats.ir.format import MODERN_IR
from ...config.releases import FIRST_FOR_TYPE
from ...engine.context import Context
from ...engine.report import Report, summarized
from ...engine.rule import rule


@rule("type-too-new", "version", "error", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """A layer gives an element type that the release named by `--release` lacks.

    nf4 came with 2023.2, string with 2023.3, f8e4m3 and f8e5m2 with 2024.0, u2, u3 and u6 with
    2024.1, and f8e8m0 and f4e2m1 with 2024.3. All the layers of one type make one finding.
    """
    if (release := context.release) is None:
        return
    too_new = {dtype for dtype, first in FIRST_FOR_TYPE.items() if release < first}
    groups: dict[str, list[Layer]] = {}
    # The precision on a port is read even in a layer that no output needs.
    for layer in context.model.layers() if too_new else ():
        ports = (port.declared for port in layer.source.outputs)
        for dtype in too_new.intersection(info.dtype for info in (*ports, *layer.lowered.outputs)):
            groups.setdefault(dtype, []).append(layer)
    for dtype, (first, *others) in groups.items():
        message = (
            f"OpenVINO {release} has no element type {dtype}, which came with "
            f"{FIRST_FOR_TYPE[dtype]}. Use a later release, or convert or compress the model "
            "again to another type."
        )
        yield summarized(Report(first, message), others)
