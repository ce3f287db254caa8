"""`irlens fix`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from ...analyzers.engine.check import run_rules
from ...analyzers.engine.context import Context
from ...model.edit.resizing import parse_open_shape
from ...model.formats.loading import load
from ...model.problems import IrlensError
from ...model.text import printable
from .. import options
from ..flags import INPUT_FLAGS, Flags, with_flags
from ..output.console import progress_bar


@with_flags(
    *INPUT_FLAGS,
    *("select", "ignore", "device", "release", "tolerance"),
    source="Fix what differs from this model. Needs --unsafe.",
    precision="Also fix what a run at this precision shows.",
)
def fix(
    path: options.ModelPath,
    flags: Flags,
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
        typer.Option(
            "--shape", metavar="NAME=DIMS", help="Give an input this shape: x=1,?,1..128."
        ),
    ] = None,
    unsafe: Annotated[
        bool, typer.Option("--unsafe", help="Also fixes that may change numbers or interface.")
    ] = False,
    strict: options.Strict = False,
    output_format: options.OutputFormat = "text",
) -> None:
    """Apply fixes, and verify them by running before and after."""
    from ...analyzers.fixes.driver import FixDriver
    from ...model.files.destinations import check_in_place, plan_copy
    from ...model.files.saving import save_copy, save_in_place
    from ...runtime.inputs.prepare import prepare_inputs
    from ...runtime.worker.client import Worker
    from ..input_files import input_files
    from ..output.fix_report import exit_status, print_outcome

    if (out is not None) + in_place + diff != 1:
        raise IrlensError("say where the result goes: one of -o OUT, --in-place and --diff")
    if "source" in flags.given and not unsafe:
        raise IrlensError("matching a source changes the model's outputs; add --unsafe")
    config = flags.configure(path)
    source = config.options.source if unsafe else None
    new_batch, new_shapes = _parse_batch(batch), dict(map(parse_open_shape, shapes or ()))
    model = load(path)
    if out:
        plan_copy(model, out, input_files(config))
    elif in_place:
        check_in_place(model.path or path)
    if config.options.has_inputs:
        for note in prepare_inputs(model, config.options).notes:
            typer.echo(printable(note), err=True)
    is_numeric = "precision" in config.given or (config.options.has_inputs and unsafe)
    with Worker() as worker, progress_bar("Verifying") as show:
        driver = FixDriver(model, config, lambda request: worker.call(request, show), unsafe=unsafe)
        if source:
            driver.match_source(source)
        if new_shapes and not config.settings.select:
            driver.apply_fixes_for(new_batch, new_shapes)
        else:
            driver.apply_fixes(batch=None if new_shapes or is_numeric else new_batch)
        # Outputs that the engine has just given for every input leave a run nothing to find.
        is_unseen = config.options.has_inputs and unsafe and not driver.requantized
        if "precision" in config.given or is_unseen:
            driver.apply_numeric_fixes()
        if new_batch or new_shapes:
            driver.resize(new_batch, new_shapes)

    # Before the file is replaced, from which large weights are read.
    remaining = driver.obstacles or run_rules(
        Context(model if driver.refusal else driver.model, config.settings)
    )
    written = None
    if out and not driver.refusal:
        save_copy(driver.model, written := out)
    elif in_place and driver.has_changed and not driver.refusal:
        save_in_place(model, driver.model)
        written = path
    print_outcome(driver, remaining, written, shows_diff=diff, as_json=output_format == "json")
    raise typer.Exit(exit_status(driver, remaining, strict=strict))


def _parse_batch(text: str | None) -> int | Literal["dynamic"] | None:
    if text is None or text == "dynamic":
        return text
    if not (text.isdecimal() and int(text)):
        raise IrlensError(f"expected --batch dynamic or a number from 1 up, found --batch {text}")
    return int(text)
