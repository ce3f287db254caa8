"""`irlens fix`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from ...analyzers.engine.check import run_rules
from ...analyzers.engine.context import Context
from ...model.formats import load
from ...model.problems import IrlensError
from ...model.text import printable
from .. import options
from ..output.console import progress_bar


def fix(
    path: options.ModelPath,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="OUT", help="Write the result here.")
    ] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Change the model itself.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Only show the change.")] = False,
    batch: Annotated[
        str | None, typer.Option(metavar="N|dynamic", help="Give the inputs this batch, or any.")
    ] = None,
    shapes: Annotated[
        list[str] | None,
        typer.Option("--shape", metavar="NAME=DIMS", help="Give an input this shape."),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Mend what differs from this one. Needs --unsafe."),
    ] = None,
    precision: Annotated[
        options.PrecisionName | None,
        typer.Option(help="Also mend what a run at this precision shows."),
    ] = None,
    tolerance: options.Tolerance = None,
    device: options.Device = None,
    release: options.Release = None,
    select: options.Select = None,
    ignore: options.Ignore = None,
    unsafe: Annotated[
        bool, typer.Option("--unsafe", help="Also fixes that may change numbers or interface.")
    ] = False,
    inputs: options.Inputs = None,
    mean: options.Mean = None,
    scale: options.Scale = None,
    color_order: options.Colors = None,
    seed: options.Seed = None,
    strict: options.Strict = False,
    output_format: options.Format = "text",
) -> None:
    """Apply fixes, and verify them by running before and after."""
    from ...analyzers.fixes.driver import FixDriver
    from ...model.files.destinations import check_in_place, plan_copy
    from ...model.files.saving import save_copy, save_in_place
    from ...runtime.inputs.prepare import input_sets, prepare_inputs
    from ...runtime.worker.client import Worker
    from ..input_files import input_files
    from ..output.fix_report import exit_status, print_outcome

    if (out is not None) + in_place + diff != 1:
        raise IrlensError("say where the result goes: one of -o OUT, --in-place and --diff")
    if source and not unsafe:
        raise IrlensError("matching a source changes the model's outputs; add --unsafe")
    config = options.configure(
        path,
        select=select,
        ignore=ignore,
        inputs=inputs,
        mean=mean,
        scale=scale,
        color_order=color_order,
        seed=seed,
        precision=precision,
        tolerance=tolerance,
        device=device,
        release=release,
    )
    new_batch, new_shapes = _parse_batch(batch), options.parse_shapes(shapes)
    model = load(path)
    if out:
        plan_copy(model, out, input_files(config, source))
    elif in_place:
        check_in_place(model.path or path)
    if inputs:
        for note in prepare_inputs(model, input_sets(config.inputs)[0]).notes:
            typer.echo(printable(note), err=True)
    with Worker() as worker, progress_bar("Verifying") as show:
        driver = FixDriver(model, config, lambda request: worker.call(request, show), unsafe=unsafe)
        if source:
            driver.match_source(source)
        driver.apply_fixes()
        if precision or (inputs and unsafe):
            driver.apply_numeric_fixes()
        if new_batch or new_shapes:
            driver.resize(new_batch, new_shapes)

    written = None
    if out and not driver.refusal:
        save_copy(driver.model, written := out)
    elif in_place and driver.has_changed and not driver.refusal:
        save_in_place(model, driver.model)
        written = path
    remaining = driver.obstacles or run_rules(
        Context(model if driver.refusal else driver.model, config.settings)
    )
    print_outcome(driver, remaining, written, shows_diff=diff, as_json=output_format == "json")
    raise typer.Exit(exit_status(driver, remaining, strict=strict))


def _parse_batch(text: str | None) -> int | Literal["dynamic"] | None:
    if text is None or text == "dynamic":
        return text
    if not (text.isdecimal() and int(text)):
        raise IrlensError(f"expected --batch dynamic or a number from 1 up, found --batch {text}")
    return int(text)
