"""The page of each rule as a file, which a diagnostic can link to without a network."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from ..analyzers.engine.rule import all_rules
from ..model.files.saving import replacing
from ..model.problems import IrlensError


@cache
def page_of(name: str) -> str | None:
    """The URI of the rule's page in the user's cache; None if it cannot be written."""
    rule = all_rules()[name]
    heading = f"# {name}\n\nCategory: {rule.category}. Severity: {rule.severity}."
    page = f"{heading}\n\n{rule.documentation}\n".encode()
    try:
        cache_folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        path = cache_folder.absolute() / "irlens" / "rules" / f"{name}.md"
        if not path.is_file() or path.read_bytes() != page:
            with replacing(path) as file:
                file.write(page)
    except (OSError, RuntimeError, IrlensError):
        return None
    return path.as_uri()
