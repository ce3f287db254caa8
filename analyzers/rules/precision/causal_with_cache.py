from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.ops.data.state import ReadValue
from ....model.ops.nn.attention import ScaledDotProductAttention
from ....model.ops.traits import Trait
from ...engine.context import Context
from ...engine.report import Note, Report, summarized
from ...engine.rule import rule

# Between a cache and its attention, beams are reordered and key heads are repeated.
_CARRYING = Trait.MOVES | Trait.REPEATS | Trait.JOINS


@rule("causal-with-cache", "precision", "warning", uses="run")
def check(context: Context) -> Iterator[Report]:
    """A causal attention over a KV cache gives other values on a plugin than by the specification.

    The specification lets query i see keys 0 to i, however many keys there are. From the second
    step on, new tokens then see only the oldest keys. Where OpenVINO's CPU plugin fuses the cache
    into the attention, it lets them see the whole cache; otherwise it follows the specification, as
    the simulator does. An explicit mask means the same everywhere.
    """
    found = [
        (layer, cache)
        for layer in context.model.layers(ScaledDotProductAttention)
        if _is_causal(layer) and not context.is_dead(layer)
        if (cache := _cache_behind(layer.producers[1])) and not _cache_behind(layer.producers[0])
    ]
    if found:
        (layer, cache), *others = found
        message = (
            "it is causal and its keys come from a cache, so from the second step on its values "
            "depend on the engine. By the specification, and in the simulator, new tokens see only "
            "the oldest keys; OpenVINO's CPU plugin shows them the whole cache if it fuses the "
            'two. Set causal="false" and give it a mask that covers the cache.'
        )
        report = Report(layer, message, related=[Note(cache, "holds the earlier keys")])
        yield summarized(report, [other for other, _ in others])


def _is_causal(layer: Layer) -> bool:
    node = layer.node(ScaledDotProductAttention)
    return node is not None and getattr(node.op, "causal", False) and len(node.inputs) > 2


def _cache_behind(layer: Layer | None) -> Layer | None:
    """The ReadValue to whose contents new values are appended on the way to `layer`."""
    is_appended = False
    while layer and not layer.node(ReadValue):
        if not (layer.producers and layer.does_only(_CARRYING, "Gather", "Multiply")):
            return None
        is_appended |= layer.does(Trait.JOINS)
        layer = layer.producers[0]
    return layer if is_appended else None
