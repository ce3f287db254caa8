from collections.abc import Iterator

from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("cache-mismatch", "values", "error", needs="run")
def check(context: Context) -> Iterator[Report]:
    """Decoding token by token gives other logits than one pass over the same text.

    A KV cache only saves work, so the two must agree. Where they do not, a mask, a position or the
    length of the past is wrong, or the cache does not hold what attention needs. Such a model
    gives the right first token, and then drifts.

    A run of a decoder with `--steps 2` or more makes this check, in f32. The finding is on the
    first layer whose difference lasts to the logits; or on a length or a position before it, if
    the right value there removes the difference; or on the layer that made a wrong cache.
    """
    for each in observations_of(context, "cache"):
        related = [Note(each.later, "shows the difference")] if each.later else []
        yield Report(each.layer, each.seen.text, related=related)
