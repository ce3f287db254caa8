"""SARIF 2.1.0, for code scanning services and viewers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from ....analyzers.engine.finding import Finding
from ....analyzers.engine.rule import Rule, all_rules
from ....model.core.document import Document
from ....model.text import Span, printable
from .places import TextRange, region_of, repository_path

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note", "hint": "note"}
_REGION = ("startLine", "startColumn", "endLine", "endColumn")
# GitHub shows only results that have a line, even in a binary file.
_START_OF_FILE = TextRange(1, 1, 1, 1)


def sarif_result(finding: Finding, document: Document) -> dict[str, Any]:
    def location(layer: str | None, span: Span) -> dict[str, Any]:
        region = dict(zip(_REGION, region_of(document, span) or _START_OF_FILE))
        physical = {"artifactLocation": {"uri": _uri(finding.path)}, "region": region}
        logical = {"logicalLocations": [{"name": printable(layer)}]} if layer else {}
        return {"physicalLocation": physical, **logical}

    result = {
        "ruleId": finding.rule,
        "ruleIndex": list(all_rules()).index(finding.rule),
        "level": _LEVELS[finding.severity],
        "message": _message(finding.message),
        "locations": [location(finding.layer, finding.span)],
        "relatedLocations": [
            {"id": number, "message": _message(note.message), **location(note.layer, note.span)}
            for number, note in enumerate(finding.related, 1)
        ],
        "properties": {"category": finding.category, "fix": finding.fix},
    }
    if document.contents is not None:
        # It loads OpenSSL, which no other check should wait for.
        import hashlib

        # By default the line's text identifies an alert, and these results all share one line.
        identity = repr((finding.rule, finding.layer or finding.message)).encode()
        digest = hashlib.sha256(identity).hexdigest()[:16]
        result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest}:1"}
    return result


def sarif_log(results: Sequence[dict[str, Any]], refusals: Sequence[str]) -> dict[str, Any]:
    """`refusals` say which files could not be checked."""
    from importlib.metadata import version

    rules = [_descriptor(rule) for rule in all_rules().values()]
    notices = [{"level": "error", "message": _message(printable(text))} for text in refusals]
    run = {
        "tool": {"driver": {"name": "irlens", "version": version("irlens"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": not refusals, "toolExecutionNotifications": notices}
        ],
        "columnKind": "unicodeCodePoints",
        "results": list(results),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _descriptor(rule: Rule) -> dict[str, Any]:
    lead = " ".join(" ".join(rule.documentation.split("\n\n")[:2]).split())
    return {
        "id": rule.name,
        "shortDescription": _message(rule.summary),
        "fullDescription": _message(lead),
        "help": _message(rule.documentation) | {"markdown": _braced(rule.documentation)},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        "properties": {"tags": [rule.category]},
    }


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads `[words](target)` as a link."""
    return {"text": _braced(text).replace("](", "] (")}


def _braced(text: str) -> str:
    """Single braces would be placeholders."""
    return text.replace("{", "{{").replace("}", "}}")


def _uri(path: str) -> str:
    file = repository_path(path)
    return file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))
