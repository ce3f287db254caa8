"""Patterns for the names of layers and the paths of models, in settings."""

from __future__ import annotations

import posixpath
from fnmatch import fnmatchcase
from pathlib import PurePath


def matches(pattern: str, name: str) -> bool:
    """`*` stands for any text and `?` for one character. Brackets, common in names, are plain."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def matches_path(pattern: str, path: PurePath) -> bool:
    """Whether the pattern names the relative `path`, or a folder that it lies in."""
    pattern = posixpath.normpath(pattern.replace("\\", "/"))
    # `**/` also stands for no folder at all.
    forms = (pattern, pattern.replace("**/", ""))
    return any(matches(form, each.as_posix()) for form in forms for each in (path, *path.parents))
