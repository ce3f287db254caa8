"""Runs an ONNX model as a deployment does: the whole file in one optimised session."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from weakref import WeakSet

import numpy as np
import onnxruntime
from onnx import ModelProto

from ....model.core.dtypes import Array, compute_type, dtype_of, storage_type
from ....model.core.graph import Output, View
from ....model.core.model import Model
from ....model.formats.onnx.large_tensors import ensure_unchanged
from ....model.problems import IrlensError
from ..backend import Runner
from .sessions import explaining_errors, read_error

# ONNX Runtime takes one folder, and follows no link out of it.
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_LARGE_FILE = 32 * 2**20
_RUNNERS: WeakSet[OnnxFileRunner] = WeakSet()


class OnnxFileRunner(Runner):
    """Unlike `OnnxRunner` it reports no layer, but it notices a file that does not load."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._sessions: dict[tuple[str, ...], onnxruntime.InferenceSession] = {}
        _RUNNERS.add(self)

    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        names = tuple(map(self._name, outputs))
        feeds = {}
        for at, array in inputs.items():
            dtype = view.layer(at).lowered.outputs[0].dtype or dtype_of(array)
            feeds[self._name(Output(at, 0))] = array.astype(storage_type(dtype), order="C")
        with explaining_errors():
            if names not in self._sessions:
                self._make_room()
                self._sessions[names] = self._open(names)
            results = self._sessions[names].run(names, feeds)
        # A sequence or a map is compared by its text, as when the nodes run one by one.
        arrays = (r if isinstance(r, np.ndarray) else np.array(repr(r), object) for r in results)
        return [array.astype(compute_type(dtype_of(array)), copy=False) for array in arrays]

    def try_loading(self) -> str | None:
        try:
            self._open((), is_whole=True)
        except (IrlensError, MemoryError):
            raise
        except Exception as error:
            return read_error(error)
        return None

    def _name(self, tensor: Output) -> str:
        return self._model.tensor_names(self._model.top.layer(tensor.layer), tensor.port)[0]

    def _make_room(self) -> None:
        """A session holds all the weights, and a verification has three models."""
        files = filter(None, (self._model.path, *self._model.document.data_files()))
        if sum(file.stat().st_size for file in files if file.is_file()) > _LARGE_FILE:
            for runner in _RUNNERS:
                runner._sessions.clear()

    def _open(
        self, names: Sequence[str], *, is_whole: bool = False
    ) -> onnxruntime.InferenceSession:
        model, document = self._model, self._model.document
        options = session_options(model)
        # Protobuf merges messages that follow one another, so the weights need not be parsed.
        added = ModelProto()
        for name in dict.fromkeys(names).keys() - set(map(self._name, model.graph.outputs)):
            added.graph.output.add(name=name)
        if model.path and not (is_whole or document.data_files()):
            options.add_session_config_entry(_DATA_FOLDER, str(model.path.resolve().parent))
            ensure_unchanged(contents := document.contents or b"", model.path)
        else:
            contents = document.to_bytes()
        contents += added.SerializeToString()
        return onnxruntime.InferenceSession(contents, options, providers=["CPUExecutionProvider"])


def session_options(model: Model) -> onnxruntime.SessionOptions:
    """Those of a deployment, for a model that is given as bytes."""
    if name := model.document.outside_data():
        raise IrlensError(f"its data file '{name}' is outside its folder")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if model.path and model.document.data_files():
        options.add_session_config_entry(_DATA_FOLDER, str(model.path.absolute().parent))
    return options
