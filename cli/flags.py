"""The flags that set a key of the settings, and how commands take them."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..analyzers.config.loading import Config, find_config
from ..model.problems import IrlensError
from ..runtime.inputs.prepare import has_images
from ..runtime.options import ColorOrder, Precision


class _Flag(NamedTuple):
    kind: Any
    metavar: str | None
    help: str
    parse: Callable[[Any], Any] = lambda value: value
    """Turns the text into what a settings file would hold. Its meaning is checked there."""


def _split_names(arguments: Sequence[str]) -> list[str]:
    return [name.strip() for text in arguments for name in text.split(",") if name.strip()]


def _parse_shapes(arguments: Sequence[str]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in arguments:
        name, _, dims = text.rpartition("=")
        sizes = _split_names([dims.strip("[]")])
        if not name or not all(size.isdecimal() for size in sizes):
            raise IrlensError(f"expected --shape NAME=1,3,224,224, found --shape {text}")
        shapes[name] = tuple(map(int, sizes))
    return shapes


def _per_channel(flag: str, text: str) -> _Flag:
    def parse(arguments: Sequence[str]) -> dict[str, list[float]]:
        return dict(_parse_numbers(flag, argument) for argument in arguments)

    return _Flag(list[str], "[NAME=]NUMBERS", text, parse)


def _parse_numbers(flag: str, text: str) -> tuple[str, list[float]]:
    name, _, listed = text.rpartition("=")
    try:
        numbers = [float(number) for number in listed.strip("[]() ").split(",")]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise IrlensError(
            f"expected {flag} 127.5, {flag} 104,117,123 or {flag} NAME=127.5, found {flag} {text}"
        )
    return name, numbers


_FLAGS = {
    "select": _Flag(
        list[str], "RULES", "Only these rules or categories, comma-separated.", _split_names
    ),
    "ignore": _Flag(list[str], "RULES", "Leave out these rules or categories.", _split_names),
    "batch": _Flag(int, "N", "Make what blocks this batch an error."),
    "device": _Flag(str, "D", "cpu (default), gpu, npu, myriad, ncsdk, cpu-legacy or gpu-legacy."),
    "release": _Flag(str, "R", "The OpenVINO release that must load it, such as 2021.4."),
    "input": _Flag(
        list[str],
        "[NAME=]FILE",
        "An .npy file, an image, an .npz keyed by input name, or a folder of them. "
        "Default: seeded random.",
    ),
    "prompt": _Flag(list[str], "TEXT", "Text for a model with a tokenizer. May be repeated."),
    "prompt_file": _Flag(str, "FILE", "A file with one prompt on each line."),
    "tokenizer": _Flag(str, "PATH", "A tokenizer.json. Default: the one beside the model."),
    "shape": _Flag(
        list[str], "NAME=DIMS", "Sets an input's open dims: x=1,3,224,224.", _parse_shapes
    ),
    "seed": _Flag(int, "N", "The seed of generated inputs. Default: 0."),
    "mean": _per_channel("--mean", "Subtracted from an image: 127.5, or one for each channel."),
    "scale": _per_channel("--scale", "What an image is divided by, after the mean."),
    "color_order": _Flag(ColorOrder, None, "How the model takes an image. Default: rgb."),
    "precision": _Flag(
        Precision, None, "The file's own types, f32 throughout, or simulated 16-bit floats."
    ),
    "backend": _Flag(str, "B", "simulator, onnxruntime, tensorflow or openvino[:DEVICE]."),
    "output": _Flag(list[str], "LAYER", "Stop at this layer."),
    "steps": _Flag(int, "N", "Inferences, with the cache carried over; tokens to generate."),
    "step": _Flag(int, "K", "The step whose values are shown. Default: the last."),
    "all": _Flag(bool, None, "Show every row, and every repeated finding."),
    "source": _Flag(str, "MODEL", "The model that this one was converted from."),
    "tolerance": _Flag(
        float,
        "X",
        "The error that an output may have: 0.05 is 5%. Default: what rounding explains.",
    ),
}
_IMAGE_FLAGS = ("mean", "scale", "color_order")
INPUT_FLAGS = ("input", *_IMAGE_FLAGS, "prompt", "prompt_file", "tokenizer", "seed")


class Flags(NamedTuple):
    given: Mapping[str, Any]

    def configure(self, path: Path | None) -> Config:
        """The settings of the model at `path`, with these flags laid over them."""
        config = find_config(path).overridden(self.given, prefix="--")
        if not self.given.keys().isdisjoint(_IMAGE_FLAGS) and not has_images(config.options):
            raise IrlensError(
                "--mean, --scale and --color-order apply to images, but no --input is one; "
                "arrays and generated inputs reach the model as they are"
            )
        return config


def with_flags(*keys: str, **helps: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these flags, and passes them to its parameter `flags`.

    A flag that is named by keyword gets that help in the place of its usual one.
    """
    names = [*keys, *helps]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**arguments: Any) -> None:
            texts = {name: arguments.pop(name, None) for name in names}
            given = {n: _FLAGS[n].parse(text) for n, text in texts.items() if text is not None}
            command(flags=Flags(given), **arguments)

        own = list(inspect.signature(command, eval_str=True).parameters.values())
        at = [each.name for each in own].index("flags")
        own[at : at + 1] = [_parameter(name, helps.get(name)) for name in names]
        # Typer builds a command from its signature.
        vars(run)["__signature__"] = inspect.Signature(own)
        run.__annotations__ = {each.name: each.annotation for each in own}
        return run

    return decorate


def _parameter(name: str, text: str | None) -> inspect.Parameter:
    flag = _FLAGS[name]
    # Left to itself, Typer would give a switch a twin that starts with "--no-".
    spelling = f"--{name.replace('_', '-')}"
    option = typer.Option(
        spelling, metavar=flag.metavar, help=text or flag.help, case_sensitive=False
    )
    annotation = Annotated[flag.kind | None, option]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, kind, default=None, annotation=annotation)
