"""Imports the modules in which ops, layer types and rules register themselves."""

from __future__ import annotations

import importlib
import pkgutil


def import_all(package: str | None) -> None:
    """Imports every module below the package of this name."""
    root = importlib.import_module(package or "")
    for module in pkgutil.walk_packages(root.__path__, f"{package}."):
        importlib.import_module(module.name)
