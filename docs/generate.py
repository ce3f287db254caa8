"""Writes the pages of the documentation that are made from the code: `python docs/generate.py`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from irlens.analyzers.engine.rule import all_rules
from irlens.model.core.attributes import REQUIRED, Attributed, describe, input_names
from irlens.model.formats.ir.legacy.base import all_layer_types
from irlens.model.ops import LATEST_OPSET, Op, all_ops

DOCS = Path(__file__).resolve().parent

_OPS_INTRODUCTION = f"""\
# Supported ops

irlens has a shape rule and a kernel for each type on this page. A layer of any other type is not an
error: analysis trusts its declared outputs and goes on, but a run cannot pass through it.

In the tables, `[input]` is optional, `input...` repeats, and an attribute in **bold** is required.

## IR v10 and v11

A layer with `version="opsetN"` gets the newest definition that is not later than N, for opsets 1 to
{LATEST_OPSET}. The second column lists the opsets in which a definition starts.
"""

_LEGACY_INTRODUCTION = """\
## Legacy IR

Each of these types is translated into the ops above.
"""

_RULES_INTRODUCTION = """\
# Rules

`irlens rule NAME` prints the same text. `--select` and `--ignore` take rules and categories. An
error in a layer that no output uses is reported as a warning, since OpenVINO never builds it.
"""


def ops_page() -> str:
    ops = (row for versions in all_ops().values() for row in _op_rows(versions))
    layers = (
        (name, _inputs(definition.lower, skip=2), _attributes(definition))
        for _, (name, definition) in sorted(all_layer_types().items())
    )
    return "\n".join(
        [
            _OPS_INTRODUCTION,
            _table(("Op", "Opsets", "Inputs", "Attributes"), ops),
            _LEGACY_INTRODUCTION,
            _table(("Type", "Inputs", "Attributes"), layers),
        ]
    )


def rules_page() -> str:
    rules = all_rules().values()
    rows = ((f"[{r.name}](#{r.name})", r.category, r.severity, r.summary) for r in rules)
    sections = (f"## {rule.name}\n\n{rule.documentation}\n" for rule in rules)
    table = _table(("Rule", "Category", "Severity", "Finds"), rows)
    return "\n".join([_RULES_INTRODUCTION, table, *sections])


PAGES: dict[str, Callable[[], str]] = {"ops.md": ops_page, "rules.md": rules_page}


def render(page: str) -> str:
    notice = "<!-- Written by `python docs/generate.py`. Change the code, not this page. -->"
    return f"{notice}\n\n{PAGES[page]()}"


def _op_rows(versions: Sequence[type[Op]]) -> list[tuple[str, ...]]:
    """Versions with the same inputs and attributes share a row."""
    opsets: dict[tuple[str, str], list[str]] = {}
    for op in versions:
        opsets.setdefault((_inputs(op.infer, skip=1), _attributes(op)), []).append(str(op.since))
    return [(versions[0].name, ", ".join(since), *cells) for cells, since in opsets.items()]


def _inputs(method: Callable[..., Any], skip: int) -> str:
    names, least, most = input_names(method, skip)
    shown = [name if index < least else f"[{name}]" for index, name in enumerate(names)]
    if most == math.inf:
        shown[-1] = f"{names[-1]}..."
    return ", ".join(shown)


def _attributes(definition: type[Attributed]) -> str:
    return ", ".join(
        f"**{field.spelling}**" if field.default is REQUIRED else field.spelling
        for field in definition.fields().values()
        if describe(field.kind)
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main() -> None:
    for page in PAGES:
        (DOCS / page).write_text(render(page), encoding="utf-8")


if __name__ == "__main__":
    main()
