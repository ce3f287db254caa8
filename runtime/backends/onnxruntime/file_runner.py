"""Runs an ONNX model as a deployment does: the whole file in one optimised session."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime
from onnx import ModelProto

from ....model.core.dtypes import Array, compute_type, dtype_of, storage_type
from ....model.core.graph import Output, View
from ....model.core.model import Model
from ....model.problems import IrlensError
from ..backend import Runner
from .sessions import explaining_errors, read_error


class OnnxFileRunner(Runner):
    """Unlike `OnnxRunner` it reports no layer, but it notices a file that does not load."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._sessions: dict[tuple[str, ...], onnxruntime.InferenceSession] = {}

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
                self._sessions[names] = self._open(names)
            results = self._sessions[names].run(names, feeds)
        # A sequence or a map is compared by its text, as when the nodes run one by one.
        arrays = (r if isinstance(r, np.ndarray) else np.array(repr(r), object) for r in results)
        return [array.astype(compute_type(dtype_of(array)), copy=False) for array in arrays]

    def try_loading(self) -> str | None:
        try:
            self._open(())
        except (IrlensError, MemoryError):
            raise
        except Exception as error:
            return read_error(error)
        return None

    def _name(self, tensor: Output) -> str:
        return self._model.tensor_names(self._model.top.layer(tensor.layer), tensor.port)[0]

    def _open(self, names: Sequence[str]) -> onnxruntime.InferenceSession:
        model, document = self._model, self._model.document
        if name := document.outside_data():
            raise IrlensError(f"its data file '{name}' is outside its folder")
        # Protobuf merges messages that follow one another, so the weights need not be parsed.
        added = ModelProto()
        for name in dict.fromkeys(names).keys() - set(map(self._name, model.graph.outputs)):
            added.graph.output.add(name=name)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        if model.path and document.data_files():
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, str(model.path.absolute().parent))
        contents = document.to_bytes() + added.SerializeToString()
        return onnxruntime.InferenceSession(contents, options, providers=["CPUExecutionProvider"])
