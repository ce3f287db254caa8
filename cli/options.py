"""Options that several commands take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..analyzers.config.loading import Config, find_config
from ..analyzers.engine.check import selected_rules
from ..model.problems import IrlensError

PrecisionName = Literal["declared", "f32", "f16", "bf16"]

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="The model.", readable=False)]
Format = Annotated[Literal["text", "json"], typer.Option("--format", help="How to print.")]
Select = Annotated[
    list[str] | None,
    typer.Option(metavar="RULES", help="Only these rules or categories, comma-separated."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="RULES", help="Leave out these rules or categories.")
]
Device = Annotated[
    str | None,
    typer.Option(
        metavar="D", help="cpu (default), gpu, npu, myriad, ncsdk, cpu-legacy or gpu-legacy."
    ),
]
Release = Annotated[
    str | None,
    typer.Option(metavar="R", help="The OpenVINO release that must load it, such as 2021.4."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="[NAME=]FILE",
        help="An .npy file, an image, an .npz keyed by input name, or a folder of them. "
        "Default: seeded random.",
    ),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="NAME=DIMS", help="Sets an input's open dims: x=1,3,224,224."),
]
Seed = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="The seed of generated inputs. Default: 0.")
]
Mean = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]NUMBERS", help="Subtracted from an image: 127.5, or one for each channel."
    ),
]
Scale = Annotated[
    list[str] | None,
    typer.Option(metavar="[NAME=]NUMBERS", help="What an image is divided by, after the mean."),
]
Colors = Annotated[
    Literal["rgb", "bgr"] | None,
    typer.Option(
        "--color-order", case_sensitive=False, help="How the model takes an image. Default: rgb."
    ),
]


def _check_tolerance(error: float | None) -> float | None:
    if error is not None and not 0 <= error < 1:
        raise IrlensError(
            f"expected a --tolerance from 0 to below 1, such as 0.05 for 5%, found {error:g}"
        )
    return error


Tolerance = Annotated[
    float | None,
    typer.Option(
        metavar="X",
        callback=_check_tolerance,
        help="The error that an output may have: 0.05 is 5%. Default: what rounding explains.",
    ),
]


HtmlReport = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Also write a page with charts."),
]


def configure(
    path: Path | None,
    *,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    shapes: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    mean: Sequence[str] | None = None,
    scale: Sequence[str] | None = None,
    color_order: str | None = None,
    **plain: Any,
) -> Config:
    """The settings of the model at `path`, with the flags that were given laid over them."""
    config = find_config(path).overridden(
        select=_split_names(select),
        ignore=_split_names(ignore),
        shape=parse_shapes(shapes),
        input=inputs,
        mean=_parse_numbers("--mean", mean),
        scale=_parse_numbers("--scale", scale),
        color_order=color_order,
        **plain,
    )
    selected_rules(config.settings)
    if (mean or scale or color_order) and not config.inputs.has_images:
        raise IrlensError(
            "--mean, --scale and --color-order apply to images, but no --input is one; "
            "arrays and generated inputs reach the model as they are"
        )
    return config


def _split_names(arguments: Sequence[str] | None) -> list[str]:
    return [name.strip() for text in arguments or () for name in text.split(",") if name.strip()]


def parse_shapes(arguments: Sequence[str] | None) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in arguments or ():
        name, _, dims = text.rpartition("=")
        sizes = _split_names([dims.strip("[]")])
        if not name or not all(size.isdecimal() for size in sizes):
            raise IrlensError(f"expected --shape NAME=1,3,224,224, found --shape {text}")
        shapes[name] = tuple(map(int, sizes))
    return shapes


def _parse_numbers(flag: str, arguments: Sequence[str] | None) -> dict[str, list[float]]:
    values = {}
    for text in arguments or ():
        name, _, listed = text.rpartition("=")
        try:
            numbers = [float(number) for number in listed.strip("[]() ").split(",")]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise IrlensError(
                f"expected {flag} 127.5, {flag} 104,117,123 or {flag} NAME=127.5, "
                f"found {flag} {text}"
            )
        if flag == "--scale" and 0 in numbers:
            raise IrlensError("pixels are divided by --scale, so it cannot be 0")
        values[name] = numbers
    return values
