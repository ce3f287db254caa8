from collections.abc import Callable, Iterator

from ....model.core.dims import format_shape, same
from ....model.core.graph import Layer, Node
from ....model.formats.onnx.format import ONNX
from ....model.formats.tensorflow.format import TENSORFLOW
from ....model.ops.math.linear import MatMul
from ....model.ops.movement.reshaping import Reshape, Unsqueeze
from ....model.ops.traits import Trait
from ...engine.context import Context
from ...engine.report import Note, Report, summarized
from ...engine.rule import rule
from .layouts import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, shapes
from .measured_cost import with_measured_cost

_MAX_STEPS = 24
_BATCHING = "The legacy engine cannot batch such layers dynamically"
_COPY = "A Permute copies the whole tensor"


@rule("reshape-insertion", "reshape", "info", formats=[ONNX, TENSORFLOW], uses="timings")
@with_measured_cost
def check(context: Context) -> Iterator[Report]:
    """A TensorFlow or ONNX node will become Reshape or Permute layers in the IR.

    OpenVINO convolves with the channels first, so where a model reshapes a channels-last image,
    or makes one, the converter adds a Permute (a Transpose from v10 on) beside the Reshape. A
    Permute copies the tensor. The legacy engine refuses dynamic batching with any Permute, and
    before release 2020.2 with any Reshape. Converters to IR v5 reorder a dense layer's weights
    instead of permuting its input.

    Reported are a flatten before MatMul, a dense layer or Tensordot on a 4-D tensor, and an
    ExpandDims or Reshape that makes the input of an image op; each kind once. A Reshape that
    needs no Permute is only a hint, and with channels first it is reported only for the devices
    `cpu-legacy` and `gpu-legacy`.
    """
    model = context.model
    limits_batching = bool(context.profile.batching)
    kinds: list[tuple[type, Callable[[Layer], Report | None]]] = [
        (Reshape, lambda layer: _flatten(layer, limits_batching)),
        (Reshape, _tensordot),
        (MatMul, _dense_on_image),
        (Unsqueeze, _added_batch),
        (Reshape, _row_as_image),
    ]
    for op, examine in kinds:
        layers = (layer for layer in model.layers(op) if _is_shaped(layer))
        found = [(layer, report) for layer in layers if (report := examine(layer))]
        if found:
            found.sort(key=lambda pair: pair[1].severity == "hint")
            yield summarized(found[0][1], [layer for layer, _ in found[1:]])


def _flatten(layer: Layer, limits_batching: bool) -> Report | None:
    before, after = shapes(layer)
    is_flatten = len(before) == 4 and len(after) == 2 and not _keeps_last_axis_only(layer)
    if not (is_flatten and (dense := _next(layer, _is_dense))):
        return None
    is_last = _takes_channels_last(layer)
    if not (is_last or limits_batching):
        return None
    pixels = before[1:3] if is_last else before[2:]
    is_permuted = is_last and pixels != (1, 1) and before[3] != 1
    layers, cost = ("a Permute and a Reshape", f"{_COPY}. ") if is_permuted else ("a Reshape", "")
    message = (
        f"flattening {format_shape(before)} for '{dense.name}' becomes {layers} in the IR. "
        f"{cost}{_BATCHING}. To do without, write the dense layer as an unpadded "
        f"{pixels[0]}x{pixels[1]} convolution with the same weights."
    )
    note = Note(dense, "is the dense layer")
    return Report(layer, message, related=[note], severity=None if is_permuted else "hint")


def _tensordot(layer: Layer) -> Report | None:
    before = layer.lowered.inputs[0].dims
    if not (
        len(before) == 4 and _keeps_last_axis_only(layer) and (dense := _next(layer, _is_dense))
    ):
        return None
    is_last = _takes_channels_last(layer)
    if not (is_last or _next(dense, lambda user: user.node(Reshape) is not None)):
        return None
    layers, cost = ("a Permute, a Reshape", f"{_COPY}. ") if is_last else ("a Reshape", "")
    message = (
        f"the dense layer '{dense.name}' on {format_shape(before)} becomes {layers} to rows and a "
        f"Reshape back in the IR. {cost}{_BATCHING}. To do without, write it as a 1x1 convolution "
        "with the same weights."
    )
    note = Note(dense, "is the dense layer")
    return Report(layer, message, related=[note], severity=None if is_last else "hint")


def _dense_on_image(layer: Layer) -> Report | None:
    before = layer.lowered.inputs[0].dims
    if not (len(before) == 4 and _is_dense(layer) and _takes_channels_last(layer)):
        return None
    message = (
        f"this dense layer on the channels-last {format_shape(before)} needs a Permute before it "
        f"in the IR. {_COPY}. {_BATCHING}. To do without, write it as a 1x1 convolution with the "
        "same weights."
    )
    return Report(layer, message)


def _added_batch(layer: Layer) -> Report | None:
    before, after = shapes(layer)
    if len(before) != 3 or after != (1, *before) or not (user := _next(layer, _turns_first)):
        return None
    source = _previous(layer, lambda each: each.position in each.view.graph.inputs)
    if source is None:
        return None
    message = (
        f"adding the batch to the channels-last {format_shape(before)} becomes a Reshape and a "
        "Permute in the IR. Converters to IR v5 and older leave the Permute out, which scrambles "
        f"the image. Give '{source.name}' the shape {format_shape(after)} and remove this node."
    )
    return Report(layer, message, related=[Note(user, "takes it as a channels-last image")])


def _row_as_image(layer: Layer) -> Report | None:
    before, after = shapes(layer)
    if len(before) != 2 or after[1:] != (1, 1, before[1]):
        return None
    user = _next(layer, _turns_first)
    if user is None or not user.source.type.startswith("FusedBatchNorm"):
        return None
    message = (
        f"making an image of {format_shape(before)} for '{user.name}' becomes a Reshape in the "
        f"IR, and so does the way back. {_BATCHING}. To do without, build the batch norm with "
        "fused=False, or fold it into the layer before."
    )
    return Report(layer, message, related=[Note(user, "takes only images")], severity="hint")


def _is_shaped(layer: Layer) -> bool:
    lowered = layer.lowered
    sides = (lowered.inputs, lowered.outputs)
    return lowered.results is not None and all(s and s[0].shape is not None for s in sides)


def _keeps_last_axis_only(layer: Layer) -> bool:
    """Whether a reshape makes a row of each pixel, of which there are several."""
    before, after = shapes(layer)
    return len(after) == 2 and same(before[-1], after[1]) and before[1:-1] != (1, 1)


def _is_dense(layer: Layer) -> bool:
    node = layer.node(MatMul)
    weights = node.inputs[1].info.static_shape if node else None
    return weights is not None and len(weights) == 2


def _order(node: Node) -> tuple[int, ...] | None:
    return node.inputs[1].info.values if node.op.name == "Transpose" else None


def _turns_first(layer: Layer) -> bool:
    return any(_order(node) == TO_CHANNELS_FIRST for node in layer.lowered.nodes[:2])


def _takes_channels_last(layer: Layer) -> bool:
    def turns_last(each: Layer) -> bool:
        return any(_order(node) == TO_CHANNELS_LAST for node in each.lowered.nodes[-1:])

    return _previous(layer, turns_last) is not None


def _keeps_axes(layer: Layer) -> bool:
    """Whether the output has the first input's axes, in their order."""
    lowered = layer.lowered
    return (
        _is_shaped(layer)
        and lowered.inputs[0].rank == lowered.outputs[0].rank
        and not layer.active_ops & {"MatMul", "Einsum"}
        and all(_order(n) == (0, 1, 2, 3) for n in lowered.nodes if n.op.traits & Trait.MOVES)
    )


def _previous(layer: Layer, is_wanted: Callable[[Layer], bool]) -> Layer | None:
    """The nearest such layer that the first input comes from with its axes unchanged."""
    for _ in range(_MAX_STEPS):
        producer = layer.producers[0]
        if producer is None or is_wanted(producer):
            return producer
        if not _keeps_axes(producer):
            break
        layer = producer
    return None


def _next(layer: Layer, is_wanted: Callable[[Layer], bool]) -> Layer | None:
    """The nearest such layer that gets the output, with its axes unchanged, as its first input."""
    users = [layer]
    for _ in range(_MAX_STEPS):
        users = [user for each in users for user, index in each.consumers(0) if index == 0]
        if wanted := next(filter(is_wanted, users), None):
            return wanted
        users = list(filter(_keeps_axes, users))
    return None
