"""`irlens rule`."""

from __future__ import annotations

from typing import Annotated

import typer

from ...analyzers.engine.rule import all_rules, find_rules
from ..options import OutputFormat
from ..output.console import print_json


def rule(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A rule or a category.")
    ] = None,
    output_format: OutputFormat = "text",
) -> None:
    """List the rules, or explain one."""
    rules = find_rules(name) if name else list(all_rules().values())
    if output_format == "json":
        fields = ("name", "category", "severity", "summary", "documentation")
        print_json({"rules": [{field: getattr(each, field) for field in fields} for each in rules]})
    elif name == rules[0].name:
        (only,) = rules
        heading = typer.style(only.name, bold=True)
        typer.echo(f"{heading} ({only.category}, {only.severity})\n\n{only.documentation}")
    else:
        width = max(len(each.name) for each in rules)
        for each in rules:
            typer.echo(f"{each.name:{width}}  {each.category:9}  {each.severity:7}  {each.summary}")
