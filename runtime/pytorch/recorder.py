"""`record`, which needs only the hooks of the module that it is given."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...model.core.dtypes import Array
from ...model.files.destinations import RECORDING_SUFFIXES, check_output
from ...model.problems import IrlensError
from ..inputs.array_files import MANIFEST_KEY, writing_npz
from .manifest import Manifest, ModuleCall

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def record(module: Any, inputs: Mapping[str, Any], path: str | PathLike[str]) -> None:
    """Runs a `torch.nn.Module` once, and saves its inputs, its outputs and every submodule's.

    `inputs` are tensors or NumPy arrays, under the names that the exported model gives its inputs.
    They are passed by name if `forward` has such parameters, and else in their order. Other values,
    such as `use_cache=False`, are passed on and not saved. The module runs in evaluation mode, as
    exporters run it, and is left as it was.
    """
    if not hasattr(module, "named_modules"):
        raise IrlensError(f"expected a torch.nn.Module to record, found {type(module).__name__}")
    if not isinstance(inputs, Mapping):
        raise IrlensError(
            f'expected the inputs by name, such as {{"x": tensor}}, found {type(inputs).__name__}'
        )
    check_output(Path(path), RECORDING_SUFFIXES)
    with writing_npz(Path(path)) as write, ExitStack() as cleanup:
        recorder = _Recorder(write)
        for name, value in inputs.items():
            recorder.add_input(name, value)
        for name, each in module.named_modules():
            cleanup.callback(setattr, each, "training", getattr(each, "training", False))
            each.training = False
            # The parts of a TorchScript module take no hooks.
            with suppress(RuntimeError):
                if name:
                    hook = each.register_forward_hook(partial(recorder.add_module, name))
                    cleanup.callback(hook.remove)
        # Whoever has a real module has imported PyTorch.
        if torch := sys.modules.get("torch"):
            cleanup.enter_context(torch.no_grad())
            inputs = {name: _as_tensor(torch, value, module) for name, value in inputs.items()}
        recorder.finish(_call(module, inputs))


class _Recorder:
    """Writes each tensor at once: a later layer may change it in place."""

    def __init__(self, write: Callable[[str, Array], None]) -> None:
        self._write, self._manifest = write, Manifest()
        self._keys, self._calls = {MANIFEST_KEY}, Counter[str]()

    def add_input(self, name: str, value: Any) -> None:
        for place, array in _tensors(value):
            self._manifest.inputs.append(self._save(".".join([name, *place]), array))

    def add_module(self, path: str, module: Any, arguments: Any, result: Any) -> None:
        self._calls[path] += 1
        call = ModuleCall(path, type(module).__name__, self._calls[path])
        name = f"{path}#{call.call}" if call.call > 1 else path
        for place, array in _tensors(result):
            key = self._save(name + "".join(f"[{part}]" for part in place), array)
            self._manifest.modules[key] = call

    def finish(self, result: Any) -> None:
        for place, array in _tensors(result):
            is_named = bool(place) and not place[0].isdecimal()
            name = ".".join(place if is_named else ["output", *place])
            self._manifest.outputs[self._save(name, array)] = name
        if not self._manifest.outputs:
            raise IrlensError(
                f"expected the module to return tensors, found {type(result).__name__}"
            )
        self._write(MANIFEST_KEY, self._manifest.to_array())

    def _save(self, name: str, array: Array) -> str:
        keys = (f"{name} ({number})" if number > 1 else name for number in count(1))
        self._keys.add(key := next(each for each in keys if each not in self._keys))
        self._write(key, array)
        return key


def _call(module: Any, inputs: Mapping[str, Any]) -> Any:
    try:
        parameters = inspect.signature(getattr(module, "forward", module)).parameters
    except (TypeError, ValueError):
        return module(*inputs.values())
    keywords = {name for name, each in parameters.items() if each.kind is not each.POSITIONAL_ONLY}
    keywords -= {name for name, each in parameters.items() if each.kind is each.VAR_POSITIONAL}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    lacks_required = any(
        each.kind in _POSITIONAL and each.default is each.empty and name not in inputs
        for name, each in parameters.items()
    )
    if not lacks_required and (takes_any or keywords >= inputs.keys()):
        return module(**inputs)
    # Values that are no tensors are options, which only their names can place.
    options = {n: value for n, value in inputs.items() if not any(True for _ in _tensors(value))}
    return module(*(value for name, value in inputs.items() if name not in options), **options)


def _as_tensor(torch: Any, value: Any, module: Any) -> Any:
    if not (isinstance(value, np.ndarray) and isinstance(module, torch.nn.Module)):
        return value
    weights = next(module.parameters(), None)
    return torch.tensor(value, device=None if weights is None else weights.device)


def _tensors(value: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Array]]:
    """Those in any nest of tuples, lists, dicts and dataclasses, each with the way to it."""
    if isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, tuple | list):
        parts = zip(getattr(value, "_fields", count()), value)
    elif dataclasses.is_dataclass(value):
        parts = ((each.name, getattr(value, each.name)) for each in dataclasses.fields(value))
    else:
        parts = ()
        if (array := _as_array(value)) is not None:
            yield place, array
    for key, part in parts:
        yield from _tensors(part, (*place, str(key)))


def _as_array(value: Any) -> Array | None:
    """None for what holds no real numbers in a dense tensor."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        if getattr(tensor, "is_quantized", False):
            tensor = tensor.dequantize()
        if getattr(tensor, "is_nested", False) or getattr(tensor, "is_sparse", False):
            return None
        try:
            value = tensor.numpy()
        except TypeError:  # NumPy has no bfloat16.
            value = tensor.float().numpy()
    return value if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else None
