"""The part of a hover that shows a layer beside its counterpart in the last comparison."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.core.dims import format_shape
from ...model.core.graph import Layer
from ...runtime.compare.messages import Pair, PairStatus
from ...runtime.formatting import format_number
from ..buffer import Buffer
from ..markdown import code, code_block, outdated

_MAX_PAIRS_SHOWN = 12
_MEANINGS: dict[PairStatus, str] = {
    "agrees": "the two agree",
    "rounding": "the two differ only by rounding",
    "undone": "the two differ, but later layers undo that",
    "inherited": "the difference is inherited from earlier layers",
    "diverges": "**the models diverge here**",
    "differs": "the two differ",
}


def describe_pairs(buffer: Buffer, layer: Layer) -> Iterator[str]:
    evidence, compared = buffer.last_comparison, buffer.compared_as(layer)
    if evidence is None or not (pairs := evidence.result.by_key.get(compared.key)):
        return
    after = "" if compared == layer else f", after {code(compared.name)}"
    sections = [f"**Last comparison** (with {evidence.description}{after})"]
    if evidence.is_outdated(compared, buffer.require_model()):
        sections[0] += outdated(evidence, "compare")
    for pair in pairs[:_MAX_PAIRS_SHOWN]:
        other = pair.reference if pair.candidate.key else pair.candidate
        pairing = f"Paired with {code(other.name)} by {pair.evidence}"
        sections += [f"{pairing}: {_MEANINGS[pair.status]}.", _table(pair)]
    yield "\n\n".join(sections)


def _table(pair: Pair) -> str:
    rows: list[tuple[str, ...]] = [("", "shape", "min", "max", "mean", "std", "NaN", "Inf")]
    for title, tensor in (("reference", pair.reference), ("candidate", pair.candidate)):
        seen = tensor.statistics
        numbers = map(format_number, (seen.min, seen.max, seen.mean, seen.std))
        rows.append((title, format_shape(seen.shape), *numbers, str(seen.nan), str(seen.inf)))
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if metrics := pair.metrics:
        figures = {
            "largest difference": metrics.max_difference,
            "mean": metrics.mean_difference,
            "relative L2": metrics.relative_l2,
            "cosine": metrics.cosine,
        }
        lines.append("  ".join(f"{name} {format_number(x)}" for name, x in figures.items()))
    return code_block(lines)
