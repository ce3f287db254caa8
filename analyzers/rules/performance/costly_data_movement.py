from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .costs import are_costly, current_costs, describe_others, other_notes, profile_of


@rule("costly-data-movement", "performance", "warning", needs="timings")
def check(context: Context) -> Iterator[Report]:
    """Reshapes, Transposes or the engine's own reorders take a real share of the time.

    They compute nothing. A Reshape is free where its input is in the plain layout. But engines
    convolve in layouts of their own, and add a reorder wherever a layer needs another, so a Reshape
    or Transpose between two convolutions can cost three copies of the tensor. The reorders of the
    model's inputs and outputs are not reported.
    """
    profile = profile_of(context)
    costs = [cost for cost in current_costs(context) if cost.node.is_mover]
    if not are_costly(profile, costs):
        return
    layer, node = costs[0]
    cost = profile.describe_cost([node])
    if node.is_added:
        what = f"{profile.engine} adds a {node.type} to change the layout or type for it"
        advice = "Keep the convolutions next to each other, with no Reshape or Transpose between."
    else:
        what = f"{profile.engine} runs a {node.type} for it, only to move data"
        advice = "Give the data in the order that the next layer needs, or move a smaller tensor."
    message = f"{what}, which takes {cost}.{describe_others(profile, costs)} {advice}"
    yield Report(layer, message, related=other_notes(costs))
