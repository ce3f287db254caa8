"""Hands a model to OpenVINO as it is in memory, which need not be what is on the disk."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

from ....model.core.model import Model
from ....model.formats.registry import FOLDER_FILES
from ....model.problems import IrlensError


def read_network(model: Model, library: Any, core: Any) -> tuple[Any, object]:
    """An `openvino.Model`, and the memory that it shares, which must outlive it."""
    if name := model.document.outside_data():
        raise IrlensError(
            f"cannot run the model: its data file '{name}' is outside its folder; "
            "put a copy beside the model"
        )
    held = model.format.in_memory(model)
    if held is None:
        return read_from_files(model, core), None
    if held.weights is None or not held.weights.size:
        return core.read_model(held.content), None
    tensor = library.Tensor(held.weights, shared_memory=True)
    return core.read_model(held.content.decode(), tensor), tensor


def read_from_files(model: Model, core: Any) -> Any:
    """OpenVINO finds data files only beside a model's file, and follows no link to them."""
    document = model.document
    path, data_files = model.path or Path("model.pb"), document.data_files()
    contents = document.to_bytes()
    is_saved = model.path is not None and path.is_file() and path.read_bytes() == contents
    if is_saved and not any(file.is_symlink() for file in data_files):
        return _read_path(path, core)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for file in filter(Path.exists, data_files):
            copy = Path(folder, file.relative_to(path.parent))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        Path(folder, path.name).write_bytes(contents)
        return _read_path(Path(folder, path.name), core)


def _read_path(path: Path, core: Any) -> Any:
    # A mapped file that is rewritten would kill the process.
    core.set_property({"ENABLE_MMAP": False})
    return core.read_model(str(path.parent if path.name in FOLDER_FILES else path))
