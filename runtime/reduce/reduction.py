"""The parent's side of `reduce`: it outlives crashes and hangs, and writes the folder."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...model.core.model import Model
from ...model.files.folders import NewFolder, write_text
from ...model.formats.registry import suffix_of
from ...model.names import listed
from ...model.problems import IrlensError
from ...model.text import plural
from ..formatting import format_bytes
from ..worker.client import OnProgress, WorkerStopped, run_program
from .candidates import Candidates
from .faults import CommandFault, EngineFault, Fault, ReduceSetup
from .reproducer import PRIVACY, README_FILE, SCRIPT_FILE, readme
from .search import Found, Search


@dataclass(frozen=True)
class Reduction:
    model: Path
    fault: str
    verdict: str
    layers: Sequence[tuple[str, str]]
    """The name and type of each that computes."""
    layers_before: int
    size: int
    trials: int
    is_interrupted: bool
    is_reproduced: bool | None
    """Whether the script was seen to exit with 1. None if it was not run."""
    notes: Sequence[str]

    def describe(self) -> list[str]:
        labels = [f"{kind} '{name}'" for name, kind in self.layers]
        left = f": {listed(labels)}" if labels else ", so the fault lies in the file's header"
        script = {
            True: f"{SCRIPT_FILE} shows the fault.",
            False: f"{SCRIPT_FILE} did not show the fault when it was tried: it may come and go.",
            None: f"{SCRIPT_FILE} repeats the last failing trial.",
        }[self.is_reproduced]
        return [
            self.fault,
            *self.notes,
            f"{'Interrupted. ' if self.is_interrupted else ''}Reduced "
            f"{plural(self.layers_before, 'layer')} to {len(labels):,} ({format_bytes(self.size)}) "
            f"in {plural(self.trials, 'trial')}{left}.",
            f"Wrote {self.model.parent}. {script}",
            f"The folder {PRIVACY}; share it only where those may go.",
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "written": str(self.model.parent),
            "model": str(self.model),
            "verdict": self.verdict,
            "fault": self.fault,
            "layers": [name for name, _ in self.layers],
            "layers_before": self.layers_before,
            "bytes": self.size,
            "trials": self.trials,
            "interrupted": self.is_interrupted,
            "reproduced": self.is_reproduced,
            "notes": [*self.notes, f"The folder {PRIVACY}."],
        }


def reduce_model(
    model: Model,
    setup: ReduceSetup,
    out: Path,
    call: Callable[[Any], Any],
    show: OnProgress | None = None,
) -> Reduction:
    """Raises `IrlensError`, and writes nothing, if the model does not fail.

    After Ctrl-C, or once the worker is stopped, it writes the smallest failing part so far.
    """
    model.format.ensure_exportable(model, "reduce")
    if not model.format.can_excerpt(model):
        advice = "it has no layers" if model.format.is_current else "run `irlens upgrade` first"
        raise IrlensError(f"cannot reduce {model.document.description}: {advice}")
    with NewFolder(out / f"model{suffix_of(model.path)}", model) as folder:
        candidates = Candidates(model, folder)
        fault = (EngineFault if setup.test is None else CommandFault)(
            model, setup, candidates, call
        )
        search, is_interrupted = Search(model, fault, candidates, show), False
        try:
            search.run()
        except (KeyboardInterrupt, WorkerStopped):
            is_interrupted = True
        found = search.smallest
        if found is None and is_interrupted:
            found = Found(candidates.write(candidates.whole()), fault.whole)
        candidate, trial = _ensure_meaningful(found, fault)
        candidates.add_arrays(candidate)
        script, sentence = candidate.folder / SCRIPT_FILE, fault.describe(trial)
        files = [*dict.fromkeys([candidate.path, *candidate.files]), script]
        for file in (script, notice := candidate.folder / README_FILE):
            folder.remove(file)
        write_text(script, fault.script(candidate, trial))
        origin = fault.capture.origin or "a run layer by layer"
        write_text(notice, readme(sentence, [file.name for file in files], origin, fault.versions))
        size = candidate.size
        folder.commit([*files, notice])
    # A test command has been run on these very files, and may be slow.
    is_tried = setup.test is None and not is_interrupted
    sources = (model.top.layer(at).source for at in candidate.layers)
    return Reduction(
        folder.main_file,
        sentence,
        trial.verdict,
        [(source.name, source.type) for source in sources],
        len(candidates.working),
        size,
        search.trials,
        is_interrupted,
        _shows_fault(out / SCRIPT_FILE) if is_tried else None,
        list(_notes(fault, has_several_layers=len(candidate.layers) > 1)),
    )


def _ensure_meaningful(found: Found | None, fault: Fault) -> Found:
    if found is None:
        raise IrlensError(
            f"{fault.describe(fault.whole)} But a copy of it does not fail in that way, so the "
            "fault comes and goes, or lies in the files' names or places; nothing was written"
        )
    if isinstance(fault, CommandFault) and not (found.candidate.layers or found.candidate.inputs):
        raise IrlensError(
            "the test command also fails for a model without any layer, so it does not tell the "
            f"fault from other trouble. {fault.describe(found.trial)} Have it exit with 0 for "
            "whatever is not the fault; {inputs} stands for an .npz with a candidate's inputs"
        )
    return found


def _shows_fault(script: Path) -> bool | None:
    try:
        return run_program([sys.executable, "-P", str(script.absolute())])[0] == 1
    except (KeyboardInterrupt, WorkerStopped):
        return None


def _notes(fault: Fault, *, has_several_layers: bool) -> Iterator[str]:
    yield from fault.capture.notes
    if fault.capture.failure and has_several_layers:
        yield f"Some tensors were not captured, so fewer cuts were tried: {fault.capture.failure}."
