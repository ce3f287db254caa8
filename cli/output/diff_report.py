"""Prints what `irlens diff` found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from ...model.core.model import Model
from ...model.diff import Change, Difference, WeightChange
from ...model.text import plural, printable
from .console import print_json

_MAX_CHANGES = 20
_MAX_OF_A_KIND = 5
_MAX_VALUE_LENGTH = 100
_MARKS = {"removed": "-", "added": "+"}
_COLOURS = {"-": "red", "+": "green"}


def print_difference(difference: Difference, models: Sequence[Model], *, as_json: bool) -> None:
    sides = [{"path": str(model.path), "format": model.document.description} for model in models]
    if as_json:
        print_json({"a": sides[0], "b": sides[1], **_as_json(difference)})
        return
    lines = [f"{letter}: {side['path']} ({side['format']})" for letter, side in zip("AB", sides)]
    lines += [*_changes(difference.changes), *_weights(difference), _summary(difference)]
    for line in lines:
        typer.secho(printable(line), fg=_COLOURS.get(line[0]))


def _changes(changes: Sequence[Change]) -> Iterator[str]:
    """In a long list, a change that repeats must not crowd out the one that does not."""
    seen, hidden, shown = Counter[tuple[str, str]](), Counter[str](), 0
    for change in changes:
        key = (change.kind, "" if change.kind in _MARKS else change.subject)
        seen[key] += 1
        is_repeat = len(changes) > _MAX_CHANGES and seen[key] > _MAX_OF_A_KIND
        if is_repeat or shown >= 2 * _MAX_CHANGES:
            hidden[change.kind] += 1
            continue
        shown += 1
        label = f"{change.type} '{change.layer}'"
        if change.kind in _MARKS:
            yield f"{_MARKS[change.kind]} {label} {change.subject}".rstrip()
        else:
            yield f"~ {label}: {change.subject} {_value(change.a)} -> {_value(change.b)}"
    if hidden:
        kinds = ", ".join(f"{kind}: {count:,}" for kind, count in hidden.most_common())
        yield f"  and {hidden.total():,} more ({kinds}); --format json lists them all"


def _value(text: str | None) -> str:
    if not text:
        return "(none)"
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}..."


def _weights(difference: Difference) -> Iterator[str]:
    changes = difference.weights
    for (mine, theirs), count in difference.retyped.most_common():
        yield f"Stored as {mine} in A and as {theirs} in B: {plural(count, 'constant')}."
    if changes:
        yield (
            f"Weights differ in {len(changes):,} of {plural(difference.compared_tensors, 'tensor')}"
            f": largest difference {difference.largest:.3g}, mean {difference.mean:.3g}"
        )
    for change in changes[:_MAX_OF_A_KIND]:
        distance = change.distance
        wild = f", {distance.not_finite:,} by NaN or infinity" if distance.not_finite else ""
        yield (
            f"  {change.type} '{change.layer}', {change.role}: largest {distance.largest:.3g}, "
            f"mean {_mean(change):.3g}; {distance.changed:,} of {distance.elements:,} differ{wild}"
        )
    if len(changes) > _MAX_OF_A_KIND:
        yield f"  and {len(changes) - _MAX_OF_A_KIND:,} more; --format json lists them all"
    elif difference.compared_tensors and not changes:
        yield f"Weights are equal in {plural(difference.compared_tensors, 'tensor')}."
    for letter, count in zip("AB", difference.unreadable):
        if count:
            yield f"Not compared: the data of {plural(count, 'constant')} is missing in {letter}."


def _summary(difference: Difference) -> str:
    paired = plural(difference.paired, "layer")
    if difference.is_same:
        scope = ", but for weights that were not compared" if any(difference.unreadable) else ""
        return f"The models are the same{scope} ({paired})."
    if not (difference.changes or difference.followers):
        if difference.weights or difference.retyped:
            return f"The models differ only in their weights ({paired})."
        return f"No layer differs, but not all weights could be compared ({paired})."
    kinds = Counter(change.kind for change in difference.changes)
    changed = {(c.type, c.layer) for c in difference.changes if c.kind not in _MARKS}
    counts = {
        "changed": len(changed),
        "with other shapes or types as a result": difference.followers,
        "only in A": kinds["removed"],
        "only in B": kinds["added"],
    }
    listed = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
    return f"The models differ: {paired} paired{listed}."


def _mean(change: WeightChange) -> float:
    return change.distance.total / (change.distance.elements or 1)


def _as_json(difference: Difference) -> dict[str, Any]:
    tensors = [
        {
            "layer": change.layer,
            "type": change.type,
            "role": change.role,
            "dtypes": change.dtypes,
            "elements": change.distance.elements,
            "changed": change.distance.changed,
            "not_finite": change.distance.not_finite,
            "largest": change.distance.largest,
            "mean": _mean(change),
        }
        for change in difference.weights
    ]
    return {
        "same": difference.is_same,
        "paired": difference.paired,
        "followers": difference.followers,
        "changes": [change._asdict() for change in difference.changes],
        "weights": {
            "compared": difference.compared_tensors,
            "unreadable": dict(zip("ab", difference.unreadable)),
            "retyped": [{"a": a, "b": b, "count": n} for (a, b), n in difference.retyped.items()],
            "largest": difference.largest,
            "mean": difference.mean,
            "tensors": tensors,
        },
    }
