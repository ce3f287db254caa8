"""Finds and reads the checkpoint beside a graph."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ....core.dtypes import Array, byte_size
from ....core.tensor import TensorInfo, shapes_conflict
from ....core.weights import Weights
from ...data_files import named_file, stays_in_folder
from ..graph.nodes import Node
from ..tensors import element_type, read_shape, type_name
from .checkpoint_index import Index, read_index

_LATEST = re.compile(rb'^\s*model_checkpoint_path:\s*"([^"]+)"', re.MULTILINE)


class Fault(NamedTuple):
    """Why a variable cannot be read, with what to do about it."""

    message: str
    is_damage: bool = False
    """Whether a file is broken, and not just absent or another graph's."""


@dataclass(frozen=True)
class Checkpoint:
    """An index, and the data files that it points into. Equal while these are unchanged."""

    index: Weights
    shards: tuple[Weights, ...] = ()
    link_out: Path | None = None
    """A file that leads out of the model's folder. None of the files is opened then."""

    @staticmethod
    def beside(path: Path | None, is_saved_model: bool) -> Checkpoint:
        if path is None:
            return Checkpoint(Weights())
        paths = (
            [path.parent / "variables/variables.index"] if is_saved_model else list(_indexes(path))
        )
        # Unlike `Path.exists`, this does not fail on a name that is too long.
        index = next(filter(os.path.exists, paths), paths[0])
        prefix = f"{index.stem}.data-"
        files = sorted(file for file in _listing(index.parent) if file.name.startswith(prefix))
        if link := next((f for f in (index, *files) if not stays_in_folder(path, f)), None):
            return Checkpoint(Weights(index), link_out=link)
        return Checkpoint(Weights.open(index), tuple(map(Weights.open, files)))

    @property
    def files(self) -> list[Path]:
        present = (each for each in (self.index, *self.shards) if each.state != "missing")
        return [each.path for each in present if each.path]

    def fault(self, key: str, expected: TensorInfo) -> Fault | None:
        name = self.index.path.name if self.index.path else "a checkpoint"
        advice = "use the checkpoint that was saved with this graph"
        if self.link_out:
            return Fault(
                f"{self.link_out.name} links to a file outside the model's folder, which irlens "
                "does not open; put a copy in its place"
            )
        if self.index.state == "missing":
            return Fault(
                f"expected the variables in {name} and its data files, found no checkpoint; put "
                "it where TensorFlow saved it, or freeze the graph"
            )
        if self.index.state != "present":
            return _absence(self.index)
        if (index := read_index(self.index)) is None:
            message = f"{name} is not the index of a checkpoint; copy or download it again"
            return Fault(message, is_damage=True)
        if key not in index.entries:
            return Fault(f"{name} has no tensor '{key}'; {advice}")
        entry = index.entries[key]
        found = TensorInfo(element_type(type_name(entry.dtype)), read_shape(entry.shape))
        if entry.slices or found.dtype in (None, "string") or found.static_shape is None:
            return Fault(
                f"irlens cannot read the partitioned or non-numeric '{key}'; freeze the graph"
            )
        if found.dtype != expected.dtype or shapes_conflict(found.shape, expected.shape):
            return Fault(f"expected {expected} for '{key}' in {name}, found {found}; {advice}")
        shard = self._shard(index, key)
        size = byte_size(found.dtype or "", math.prod(found.static_shape))
        return None if entry.offset >= 0 and shard.holds(entry.offset, size) else _absence(shard)

    def read(self, key: str, expected: TensorInfo, count: int) -> Array | None:
        """The first `count` elements of a variable, flat."""
        index = None if self.fault(key, expected) else read_index(self.index)
        if index is None or not expected.dtype:
            return None
        return self._shard(index, key).read(index.entries[key].offset, expected.dtype, count)

    def _shard(self, index: Index, key: str) -> Weights:
        assert self.index.path is not None
        suffix = f".data-{index.entries[key].shard_id:05}-of-{index.shard_count:05}"
        path = self.index.path.with_suffix(suffix)
        return next((shard for shard in self.shards if shard.path == path), Weights(path))


def checkpoint_keys(nodes: Mapping[str, Node]) -> dict[str, str]:
    """The name under which the graph's Saver restores each variable."""
    keys = {}
    for node in nodes.values():
        if node.op in ("Assign", "AssignVariableOp") and len(node.inputs) == 2:
            variable, value = node.inputs
            source = nodes.get(value.node)
            if source and source.op == "Identity" and source.inputs:
                value = source.inputs[0]
                source = nodes.get(value.node)
            arguments = source.inputs[1:] if source and source.op == "RestoreV2" else ()
            names = nodes.get(arguments[0].node) if arguments else None
            if names and "value" in names.proto.attr:
                listed = names.proto.attr["value"].tensor.string_val
                if value.port < len(listed):
                    keys[variable.node] = listed[value.port].decode(errors="replace")
    return keys


def _absence(file: Weights) -> Fault:
    return Fault(file.explain_absence(), file.state in ("present", "lfs-pointer"))


def _indexes(path: Path) -> Iterator[Path]:
    """The graph's own checkpoint, the latest in its folder, or the only one there."""
    yield path.with_suffix(".index")
    state = Weights.open(named_file(path, "checkpoint"))
    if latest := _LATEST.search(state.read_bytes(0, min(state.size, 4096)) or b""):
        # The folder that it names was on the machine that trained the model.
        name = PureWindowsPath(latest[1].decode(errors="replace")).name
        if name.isprintable():
            yield path.with_name(f"{name}.index")
    others = [file for file in _listing(path.parent) if file.suffix == ".index"]
    if len(others) == 1:
        yield others[0]


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
