"""Running models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .pytorch.recorder import record
    from .run.session import Run, simulate

__all__ = ["Run", "record", "simulate"]


def __getattr__(name: str) -> Any:
    """The simulator is loaded when it is asked for: `check` uses only a little of this package."""
    if name not in __all__:
        raise AttributeError(name)
    module = ".pytorch.recorder" if name == "record" else ".run.session"
    return getattr(import_module(module, __name__), name)
