from collections.abc import Iterator
from pathlib import Path

from .....model.core.graph import Layer
from .....model.core.weights import Weights
from .....model.formats.onnx.format import ONNX
from .....model.text import plural
from ....engine.context import Context
from ....engine.report import Report
from ....engine.rule import rule


@rule("external-data-missing", "weights", "error", formats=[ONNX])
def check(context: Context) -> Iterator[Report]:
    """A file that holds an ONNX model's tensors is missing, cut short or a Git LFS pointer.

    Large models keep their weights outside the `.onnx` file, which names the data files. No
    runtime loads the model without them. A name that leaves the model's folder is refused, and
    that file is never opened. Each file is reported once, on the first tensor that it fails to
    give. The structure is checked all the same.
    """
    from .....model.formats.onnx.natives import stored_tensor

    files: dict[tuple[str, Path | None], list[tuple[Layer, int]]] = {}
    for layer in context.model.layers():
        stored = stored_tensor(layer.source.native)
        if stored and stored.external:
            location, path, offset, size, _ = stored.external
            files.setdefault((location, path), []).append((layer, offset + size))
    for (location, path), uses in files.items():
        data = Weights.open(path)
        if lacking := [layer for layer, end in uses if not data.holds(0, end)]:
            more = len(lacking) - 1
            others = f" and that of {plural(more, 'more tensor')}" if more else ""
            fault = _describe(data, max(end for _, end in uses))
            yield Report(lacking[0], f"its data{others} should be in '{location}', which {fault}")


def _describe(data: Weights, needed: int) -> str:
    if data.path is None:
        return "is not inside the model's folder. Save the model again with its data beside it."
    return {
        "missing": f"is missing. Put that file, of {needed:,} bytes, beside the model.",
        "unreadable": "cannot be read. Check its permissions.",
        "lfs-pointer": "is a Git LFS pointer. Run `git lfs pull`.",
        "present": (
            f"is cut short: expected {needed:,} bytes, found {data.size:,}. "
            "Copy or download it again."
        ),
    }[data.state]
