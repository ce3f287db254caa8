"""Running models."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .run.session import Run, simulate

__all__ = ["Run", "simulate"]


def __getattr__(name: str) -> Any:
    """The simulator is loaded when it is asked for: `check` uses only a little of this package."""
    if name not in __all__:
        raise AttributeError(name)
    from .run import session

    return getattr(session, name)
