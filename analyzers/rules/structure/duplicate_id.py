from collections.abc import Iterator, Sequence
from itertools import pairwise

from ....model.core.graph import Layer
from ....model.problems import Part
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule

_MAX_DIGITS = 20
_SINKS = ("Result", "Assign")


@rule("duplicate-id", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """Two layers of one graph have the same id.

    Edges name layers by id. In OpenVINO the later layer takes over the edges of the earlier one,
    and the edges of the id that was lost dangle. If only a Result or an Assign is lost, the model
    loads without it; that is a warning. Loop bodies have ids of their own.

    In TensorFlow the same goes for the names of nodes, and in ONNX for those of their outputs.
    """
    for view in context.model.views:
        wiring = view.graph.wiring
        for layer_id, positions in wiring.shared_ids.items():
            # Ids usually count up through the file, so the one that is out of line was changed.
            owner = min(positions, key=lambda at: _breaks_in_count(wiring.ids, at))
            first = view.layer(owner)
            for layer in (view.layer(at) for at in positions if at != owner):
                if not context.model.format.has_edge_list:
                    yield _shared_name(layer, first)
                    continue
                message = (
                    f"its id {layer_id} is also that of '{first.name}', so edges cannot tell them "
                    "apart. Give it an id of its own."
                )
                severity = "warning" if _only_loses_a_sink(layer, first) else None
                note = Note(first, f"has the id {layer_id} too", Part("header", "id"))
                yield Report(layer, message, Part("header", "id"), [note], severity=severity)


def _only_loses_a_sink(layer: Layer, owner: Layer) -> bool:
    """The later layer replaces the earlier, and no edge comes from a Result or an Assign."""
    is_owner_kept = owner.position > layer.position or owner.source.type in _SINKS
    return layer.view.owner is None and layer.source.type in _SINKS and is_owner_kept


def _shared_name(layer: Layer, first: Layer) -> Report:
    name, at = layer.source.id, Part("header", "name")
    message = (
        f"inputs know it by the name '{name}', which {first.label} has too, so they cannot tell "
        "the two apart. Give it a name of its own."
    )
    return Report(layer, message, at, [Note(first, f"has the name '{name}' too", at)])


def _breaks_in_count(ids: Sequence[str], position: int) -> int:
    """At how many of its two neighbours the ids do not count up by one."""
    near = ids[max(position - 1, 0) : position + 2]
    numbers = [int(text) if text.isdecimal() and len(text) <= _MAX_DIGITS else 0 for text in near]
    return sum(second != first + 1 for first, second in pairwise(numbers))
