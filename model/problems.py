"""The errors of irlens, and the faults of a layer that rules turn into findings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from .core.dtypes import Array


class IrlensError(Exception):
    """A job that cannot be done. The message is one line, written for the user."""


class Part(NamedTuple):
    """A place inside a layer's text. Ports are named by their id."""

    kind: Literal["layer", "header", "attribute", "input", "output", "blob"] = "layer"
    name: str = ""


class Problem(Exception):
    """Why one layer cannot work.

    The message is a lower-case clause, "expected ..., found ...". The rule that reports it puts
    the layer's name before it and `advice`, a sentence on what to do, after it.
    """

    def __init__(
        self,
        message: str,
        *,
        attribute: str | None = None,
        input: int | None = None,
        part: Part | None = None,
        advice: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.input = input
        self.part = Part("attribute", attribute) if attribute else part
        self.advice = advice


class AttributeProblem(Problem):
    """An attribute is missing, malformed or outside its range."""


class MovedAttributeProblem(AttributeProblem):
    """The layer has as attributes what its version of the op takes as inputs."""

    def __init__(
        self, message: str, inputs: Mapping[str, tuple[int, Array]], *, advice: str
    ) -> None:
        super().__init__(message, attribute=next(iter(inputs)), advice=advice)
        self.inputs = inputs
        """For each of those attributes, the index and the value of the input that says the same."""


class PortProblem(Problem):
    """The layer has a number of inputs or outputs that its type does not allow."""


class ShapeProblem(Problem):
    """The inputs' shapes and the attributes do not fit together."""


class HeadProblem(ShapeProblem):
    """A detector's channels do not fit its classes and anchors."""

    def __init__(
        self,
        message: str,
        classes: int | None,
        *,
        attribute: str | None = None,
        input: int | None = None,
    ) -> None:
        super().__init__(message, attribute=attribute, input=input)
        self.classes = classes
        """The class count that would fit, if there is one."""


class TypeProblem(Problem):
    """An input has an element type that the op does not accept."""


class BlobProblem(Problem):
    """The size of stored weights does not fit their shape."""

    def __init__(self, message: str, *, part: Part, sizes: tuple[int, int] | None = None) -> None:
        super().__init__(message, part=part)
        self.sizes = sizes
        """The expected and the declared number of bytes."""


class InternalProblem(Problem):
    """The fault is in irlens, not in the layer."""


def explain_bug(error: Exception, job: str) -> str:
    return f"a bug in irlens stopped {job} ({error!r:.200}). Please report it with the model."


class Undecided(Exception):
    """A shape rule needs a rank or a constant that is not known. This is nobody's fault."""
