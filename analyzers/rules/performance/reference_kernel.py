from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .costs import Cost, are_costly, current_costs, describe_others, other_notes, profile_of


@rule("reference-kernel", "performance", "warning", needs="timings")
def check(context: Context) -> Iterator[Report]:
    """A layer runs in the engine's unoptimised fallback, and takes a real share of the time.

    OpenVINO has tuned kernels only for some ops, types, ranks and attributes. For the rest it uses
    plain C++ loops, whose kernel names have `ref` in them. Layers of one type make one finding.
    """
    profile, by_type = profile_of(context), dict[str, list[Cost]]()
    for cost in current_costs(context):
        if cost.node.is_reference and not cost.node.is_added:
            by_type.setdefault(cost.node.layer_type, []).append(cost)
    for costs in by_type.values():
        if are_costly(profile, costs):
            layer, node = costs[0]
            message = (
                f"{profile.engine} runs it in the reference kernel {node.kernel}, where it takes "
                f"{profile.describe_cost([node])}.{describe_others(profile, costs)} Another type, "
                "rank or setting may have a tuned kernel; or write it with other ops."
            )
            yield Report(layer, message, related=other_notes(costs))
