"""Says which arrays of a module's recording are its inputs, its outputs and its submodules'."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

import numpy as np
from cattrs import BaseValidationError, structure

from ...model.core.dtypes import Array
from ...model.problems import IrlensError
from ..inputs.array_files import MANIFEST_KEY, npz_keys, read_npz


@dataclass(frozen=True)
class ModuleCall:
    path: str
    """As `named_modules` gives it."""
    type: str
    call: int = 1

    @property
    def computes(self) -> bool:
        """In evaluation mode, the others only hand on what their parent has computed."""
        return "Drop" not in self.type and self.type != "Identity"

    @property
    def label(self) -> str:
        return f"{self.type} '{self.path}'" + (f" (call {self.call})" if self.call > 1 else "")


@dataclass
class Manifest:
    """Arrays are known by their keys in the file."""

    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    """The name of each, which is its key unless an input or a submodule has that."""
    modules: dict[str, ModuleCall] = field(default_factory=dict)

    def to_array(self) -> Array:
        return np.array(json.dumps(asdict(self)))


def read_manifest(file: str, folder: str = "") -> Manifest | None:
    """None for an `.npz` that `record` did not write."""
    if MANIFEST_KEY not in npz_keys(file, folder):
        return None
    ((_, array),) = read_npz(file, folder, MANIFEST_KEY)
    try:
        return structure(json.loads(str(array)), Manifest)
    except (ValueError, RecursionError, TypeError, BaseValidationError):
        raise IrlensError(
            f"cannot read {file}: its list of modules is damaged; record it again"
        ) from None
