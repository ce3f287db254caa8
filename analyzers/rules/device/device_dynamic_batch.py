from collections.abc import Iterator

from ...devices.match_limits import report_restrictions
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("device-dynamic-batch", "device", "error")
def check(context: Context) -> Iterator[Report]:
    """The old plugins refuse dynamic batching for a network that has this layer.

    With `--device cpu-legacy` or `gpu-legacy`. From 2018 to 2021, `DYN_BATCH_ENABLED` worked only
    for certain layer types, and the refusal ("such topology cannot be compiled for dynamic
    batch") named no layer. `--release` picks the list; the default is that of 2019 R3.

    A fixed batch above 1 never needed that option: reshape the network before loading it.
    """
    return report_restrictions(context, context.profile.batching)
