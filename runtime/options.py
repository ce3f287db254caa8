"""Every option of a run, declared once for flags, `irlens.toml` and the editor's commands."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from ..model.problems import IrlensError

Precision: TypeAlias = Literal["declared", "f32", "f16", "bf16"]
ColorOrder: TypeAlias = Literal["rgb", "bgr"]
PerInput: TypeAlias = Mapping[str, Sequence[float]]
"""One number, or one for each channel, by input name. The name "" stands for every input."""

MAX_INTEGER = 2**63 - 1


class Option(NamedTuple):
    """Annotates a field that users can set. `option_reader.py` checks their values against it."""

    expected: str = ""
    """What the value must be, to follow the word "expected". Not needed with `choices`."""
    key: str | None = None
    """What users call it, if not by the field's name."""
    is_valid: Callable[[Any], object] = lambda value: True
    """For what the type cannot say. It may raise `IrlensError` with a better reason."""
    expand: Callable[[Any], Any] = lambda value: value
    """Turns a short form, such as one path for a list of them, into the field's type."""
    choices: Collection[str] = ()
    """By default those of a `Literal`."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _files(value: Any) -> Any:
    if isinstance(value, dict) and all(isinstance(file, str) for file in value.values()):
        return [f"{name}={file}" for name, file in value.items()]
    return _listed(value)


def _per_input(value: Any) -> Any:
    named = value if isinstance(value, dict) else {"": value}
    return {name: _listed(numbers) for name, numbers in named.items()}


def _are_shapes(shapes: Mapping[str, Sequence[int]]) -> bool:
    return all(0 <= size <= MAX_INTEGER for shape in shapes.values() for size in shape)


def _can_divide(scales: PerInput) -> bool:
    if any(0 in numbers for numbers in scales.values()):
        raise IrlensError("pixels are divided by the scale, so it cannot be 0")
    return True


_PER_CHANNEL = "a number, a list with one for each channel, or a table of those by input name"
_INPUT = Option("a path, or a table of paths by input name", "input", expand=_files)
_SHAPE = Option("dims by input name, such as { x = [1, 3] }", "shape", _are_shapes)
_SEED = Option("a whole number from 0", is_valid=lambda seed: 0 <= seed <= MAX_INTEGER)
_MEAN = Option(_PER_CHANNEL, expand=_per_input)
_SCALE = Option(_PER_CHANNEL, is_valid=_can_divide, expand=_per_input)
_OUTPUT = Option("a layer's name, or a list of them", "output", expand=_listed)
_PROMPT = Option("a text, or a list of them", "prompt", expand=_listed)
COUNT = Option("a whole number from 1", is_valid=lambda count: 1 <= count <= MAX_INTEGER)
_TOLERANCE = Option(
    "a number from 0 to below 1, such as 0.05 for 5%", is_valid=lambda error: 0 <= error < 1
)


@dataclass(frozen=True)
class RunOptions:
    files: Annotated[Sequence[str], _INPUT] = ()
    """Each an `.npz` keyed by input name, `NAME=FILE`, or `FILE` for a model with one input.

    A `FILE` may be a folder: see `input_sets`.
    """
    folder: str = ""
    """What relative names in `files` start from."""
    shapes: Annotated[Mapping[str, Sequence[int]], _SHAPE] = field(default_factory=dict)
    """The shapes of generated inputs and images, where the model leaves dims open."""
    seed: Annotated[int, _SEED] = 0
    mean: Annotated[PerInput, _MEAN] = field(default_factory=dict)
    scale: Annotated[PerInput, _SCALE] = field(default_factory=dict)
    """An image becomes `(pixels - mean) / scale`. Arrays and generated values stay as they are."""
    color_order: Annotated[ColorOrder, Option()] = "rgb"
    """The order in which the model takes an image's channels; `mean` and `scale` follow it."""

    prompts: Annotated[Sequence[str], _PROMPT] = ()
    prompt_file: Annotated[str | None, Option("the path of a file with a prompt on each line")] = (
        None
    )
    tokenizer: Annotated[str | None, Option("the path of a tokenizer.json, or its folder")] = None
    """By default the one beside the model."""

    precision: Annotated[Precision, Option()] = "declared"
    backend: Annotated[str | None, Option("the name of a backend")] = None
    """By default the format's own."""
    outputs: Annotated[Sequence[str], _OUTPUT] = ()
    """The layers to stop at, in the place of the model's outputs."""
    steps: Annotated[int, COUNT] = 1
    """How many inferences to make, with the cache carried over. A decoder gives a token in each."""
    step: Annotated[int | None, COUNT] = None
    """The one whose values are shown, from 1. By default the last."""
    shows_all: Annotated[bool, Option("true or false", "all")] = False
    """Whether text output has every row and every repeated finding."""

    source: Annotated[str | None, Option("the path of a model")] = None
    """The model that this one was converted from, and is compared with."""
    tolerance: Annotated[float | None, _TOLERANCE] = None
    """The error that an output may have. None leaves it to the number formats."""

    @property
    def has_prompts(self) -> bool:
        return bool(self.prompts or self.prompt_file)

    @property
    def has_inputs(self) -> bool:
        """Whether the user gives any, so that they are not generated."""
        return bool(self.files) or self.has_prompts

    @property
    def shown_step(self) -> int:
        """From 1."""
        if self.step and self.step > self.steps:
            raise IrlensError(
                f"step {self.step} cannot be shown of a run of {self.steps}; "
                f"add --steps {self.step}"
            )
        return self.step or self.steps

    def without_inputs(self) -> RunOptions:
        return replace(self, files=(), prompts=(), prompt_file=None)
