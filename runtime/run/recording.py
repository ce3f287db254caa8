"""Saves a run's tensors to an `.npz` file as they appear, so that none has to be kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...model.core.dtypes import storage_type
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.files.destinations import RECORDING_SUFFIXES, check_output, files_of
from ..backends.computed import Computed
from ..inputs.array_files import writing_npz
from .session import RunSession


@contextmanager
def recording(
    path: Path, model: Model, session: RunSession
) -> Iterator[Callable[[Computed], None]]:
    """Each output goes under its layer's name (`name:1` for a second), but for constants.

    Model outputs go under their tensor names too. Of equal names, theirs win, then the first.
    """
    check_output(path, RECORDING_SUFFIXES, files_of(model))
    extra = {
        output: model.tensor_names(model.top.layer(output.layer), output.port)
        for output in session.outputs
    }
    reserved = {name for names in extra.values() for name in names}
    written: set[str] = set()

    with writing_npz(path) as write:

        def record(computed: Computed) -> None:
            layer = computed.layer
            for port, array in enumerate(computed.outputs):
                own = f"{layer.name}:{port}" if port else layer.name
                names = set[str]()
                if layer.view.owner is None:
                    names.update(extra.get(Output(layer.position, port), ()))
                if own not in reserved and (names or not layer.is_constant):
                    names.add(own)
                kind = storage_type(session.dtype(layer, port, array))
                # NumPy's files hold neither ml_dtypes nor, without pickling, Python strings.
                stored = array.astype(str) if kind.hasobject else array
                stored = stored.astype(kind, copy=False) if kind == np.float16 else stored
                for name in sorted(names - written):
                    write(name, stored)
                written.update(names)

        yield record
