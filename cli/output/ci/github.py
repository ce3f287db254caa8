"""Workflow commands, which GitHub Actions shows as annotations on the file."""

from __future__ import annotations

from ....analyzers.engine.finding import Finding
from ....model.core.document import Document
from ....model.text import printable
from ..findings import describe_notes
from .places import region_of, repository_path

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice", "hint": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotate(finding: Finding, document: Document) -> str:
    properties: dict[str, object] = {"file": repository_path(finding.path).as_posix()}
    if region := region_of(document, finding.span):
        properties |= {"line": region.line, "endLine": region.end_line}
        # GitHub takes columns only for an annotation on one line.
        if region.line == region.end_line:
            properties |= {"col": region.column, "endColumn": region.end_column}
    properties["title"] = f"irlens ({finding.rule})"
    listed = ",".join(
        f"{name}={printable(str(value).translate(_IN_PROPERTY))}"
        for name, value in properties.items()
    )
    message = "\n".join([finding.message, *describe_notes(finding)])
    return f"::{_COMMANDS[finding.severity]} {listed}::{message.translate(_IN_MESSAGE)}"
