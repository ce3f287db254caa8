"""The tensors of the whole model, on the disk: they must outlive a worker that crashes."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...model.core.dtypes import Array, storage_type
from ...model.core.graph import Output
from ...model.files.folders import write_scratch_array


class TensorFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, tensor: Output, array: Array, dtype: str | None) -> None:
        """In the type that an engine takes, where NumPy has it. Sequences and maps are left out."""
        if dtype == "string":
            array = array.astype(str)
        elif dtype and (stored := storage_type(dtype)).isbuiltin == 1:
            array = array.astype(stored, copy=False)
        if not array.dtype.hasobject:
            write_scratch_array(self._path(tensor), array)

    def get(self, tensor: Output) -> Array | None:
        path = self._path(tensor)
        return np.load(path) if path.exists() else None

    def _path(self, tensor: Output) -> Path:
        return self.folder / f"{tensor.layer}-{tensor.port}.npy"
