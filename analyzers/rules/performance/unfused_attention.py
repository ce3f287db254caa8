from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from ....model.core.graph import Layer
from ....model.ops.traits import Trait
from ....model.text import plural
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule
from .costs import MIN_SHARE_TOGETHER, current_costs, profile_of

if TYPE_CHECKING:
    from ....runtime.profile.messages import NodeTime

_MAX_STEPS = 6


@rule("unfused-attention", "performance", "info", needs="timings")
def check(context: Context) -> Iterator[Report]:
    """Attention runs as separate products and a Softmax, and takes a real share of the time.

    The scores of every pair of positions are then written to memory and read again. A fused kernel
    avoids that. Whether an engine has one depends on the processor, the shapes and the precision,
    so it may also take apart a layer that is fused in the file.
    """
    profile, blocks = profile_of(context), list[tuple[Layer, list["NodeTime"]]]()
    for layer, node in current_costs(context):
        if "Softmax" in node.type or "Softmax" in layer.active_ops:
            times = (profile.by_key.get(each.key) for each in _attention(layer))
            nodes = {id(own): own for time in times if time for own in time.own}
            if len(nodes) > 1:
                blocks.append((layer, list(nodes.values())))
    every = list({id(node): node for _, nodes in blocks for node in nodes}.values())
    if profile.sure_share(every) < MIN_SHARE_TOGETHER:
        return
    (layer, nodes), *others = blocks
    if "Softmax" in layer.active_ops:
        advice = "Export it as one layer, as PyTorch's scaled_dot_product_attention gives."
    else:
        advice = "It is one layer in the file; another processor or precision may keep it whole."
    also = f", and {plural(len(others), 'more block')} likewise" if others else ""
    message = (
        f"{profile.engine} runs this attention as {len(nodes)} separate nodes{also}. That takes "
        f"{profile.describe_cost(every)}. {advice}"
    )
    yield Report(layer, message, related=[Note(each, "is not fused either") for each, _ in others])


def _attention(layer: Layer) -> list[Layer]:
    """The layers from the product before a Softmax to the one after; none if it is no attention."""
    if "Softmax" not in layer.active_ops:
        return [layer] if "Attention" in layer.source.type else []
    before = _way_to_product(layer, lambda each: filter(None, each.producers))
    after = _way_to_product(layer, lambda each: (user for user, _ in each.consumers()))
    return [*before, layer, *after] if before and after else []


def _way_to_product(start: Layer, step: Callable[[Layer], Iterable[Layer]]) -> list[Layer]:
    """To the nearest product of two batches of matrices. That of a dense layer has weights."""
    ways, seen = [[start]], {start}
    for _ in range(_MAX_STEPS):
        ways = [[*way, near] for way in ways for near in step(way[-1]) if near not in seen]
        seen.update(way[-1] for way in ways)
        for way in ways:
            ranks = [len(info.shape or ()) for info in way[-1].lowered.inputs]
            if way[-1].active_ops & {"MatMul", "Einsum"} and min(ranks, default=0) > 2:
                return way[1:]
        ways = [way for way in ways if not way[-1].does(Trait.WEIGHTED)]
    return []
