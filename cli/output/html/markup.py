"""Builds HTML and SVG in which every plain string stays text."""

from __future__ import annotations

from html import escape

from ....model.text import printable


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *children: str, **attributes: object) -> Markup:
    """`class_` stands for `class`. An attribute that is None, False or empty is left out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False and value != ""
    )
    inside = "".join(c if isinstance(c, Markup) else escape(printable(c)) for c in children)
    return Markup(f"<{name}{listed}>{inside}</{name}>")


def _attribute(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else escape(printable(str(value)))
