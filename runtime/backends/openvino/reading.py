"""Hands a model to OpenVINO as it is in memory, which need not be what is on the disk."""

from __future__ import annotations

import io
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.model import Model
from ....model.formats.ir.document import IrDocument
from ....model.formats.ir.export.upgrade import upgrade
from ....model.formats.listing import BinaryDocument
from ....model.problems import IrlensError

_XML_DECLARATION = re.compile(r"^\ufeff?(<\?xml[^>]*>)?")


def read_network(model: Model, library: Any, core: Any) -> tuple[Any, object]:
    """An `openvino.Model`, and the memory that it shares, which must outlive it."""
    document = model.document
    if isinstance(document, IrDocument):
        xml, weights = _as_modern_ir(model, document)
        # OpenVINO is given UTF-8, whatever encoding the file declares.
        text = _XML_DECLARATION.sub("", xml).encode(errors="replace").decode()
        if not weights.size:
            return core.read_model(text.encode()), None
        tensor = library.Tensor(weights, shared_memory=True)
        return core.read_model(text, tensor), tensor
    if document.backend == "simulator":
        raise IrlensError(f"OpenVINO cannot read {document.description}; use --backend simulator")
    if isinstance(document, BinaryDocument) and (name := document.outside_data()):
        raise IrlensError(
            f"cannot run the model: its data file '{name}' is outside its folder; "
            "put a copy beside the model"
        )
    if document.backend == "onnxruntime" and not document.data_files():
        return core.read_model(document.contents), None
    return _read_from_files(model, core), None


def _as_modern_ir(model: Model, document: IrDocument) -> tuple[str, Array]:
    if document.is_legacy:
        upgraded, file = upgrade(model), io.BytesIO()
        upgraded.write_weights(file)
        return upgraded.xml, np.frombuffer(file.getbuffer(), np.uint8)
    weights = model.weights
    if weights.state == "present":
        return document.text.content, weights.load_all()
    if any(layer.source.blobs for layer in model.layers()):
        raise IrlensError(f"cannot run the model: {weights.explain_absence()}")
    return document.text.content, np.empty(0, np.uint8)


def _read_from_files(model: Model, core: Any) -> Any:
    """OpenVINO finds data files only beside a model's file, and follows no link to them."""
    document = model.document
    path, data_files = model.path or Path("model.pb"), document.data_files()
    contents = document.contents or document.text.content.encode(errors="replace")
    is_saved = model.path is not None and path.is_file() and path.read_bytes() == contents
    if is_saved and not any(file.is_symlink() for file in data_files):
        return _read_path(path, core)
    with tempfile.TemporaryDirectory() as folder:
        for file in filter(Path.exists, data_files):
            copy = Path(folder, file.relative_to(path.parent))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        Path(folder, path.name).write_bytes(contents)
        return _read_path(Path(folder, path.name), core)


def _read_path(path: Path, core: Any) -> Any:
    # A mapped file that is rewritten would kill the process.
    core.set_property({"ENABLE_MMAP": False})
    return core.read_model(str(path.parent if path.name == "saved_model.pb" else path))
