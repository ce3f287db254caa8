"""A run's inputs: from arrays, from files, or generated."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ...model.core.dims import format_shape, unnamed
from ...model.core.dtypes import Array, compute_type, dtype_of, holds_exactly, is_float
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.tensor import shapes_conflict
from ...model.formats.loading import read_text
from ...model.problems import IrlensError
from ..formatting import quote
from ..options import PerInput, RunOptions
from .images import IMAGE_SUFFIXES, Preprocessing, read_image

if TYPE_CHECKING:
    from ..text.prompts import Prompt

_Given: TypeAlias = tuple[Layer, Array, str]
"""An input, its value, and where that came from."""

_ARRAY_SUFFIXES = (".npy", ".npz")


class Inputs(dict[int, Array]):
    """A value for each input, by the position of its layer."""

    notes: Sequence[str] = ()
    """What irlens chose for the user, a sentence each, to be shown with the results."""
    prompt: Prompt | None = None
    continuation: list[Array] | None = None
    """For a decoder, the tokens that follow, each by row. The first run to reach a step chooses
    its token, and every other run is fed that one, so that they can be compared."""

    def with_values(self, values: Mapping[int, Array]) -> Inputs:
        """Other values for the same text."""
        changed = Inputs(values)
        vars(changed).update(vars(self))
        return changed


def input_sets(options: RunOptions) -> list[RunOptions]:
    """The options of each inference: one for each prompt, and for each file of a folder."""
    prompts = [*options.prompts, *_read_prompts(options.prompt_file)]
    each = [replace(options, prompts=[text], prompt_file=None) for text in prompts]
    return [own for prompted in each or [options] for own in _file_sets(prompted)]


def name_inputs(options: RunOptions, show: Callable[[str], str] = str) -> str:
    """The user's files and prompts, without folders. Empty if the inputs are generated."""
    files = [split_argument(each, Path(options.folder))[1] for each in options.files]
    names = [show(Path(file).name) for file in (*files, options.prompt_file) if file]
    return ", ".join([*names, *(f"the prompt {show(quote(text))}" for text in options.prompts)])


def _read_prompts(file: str | None) -> list[str]:
    if file is None:
        return []
    text = read_text(Path(file))[0]
    if re.search("[\0\udc80-\udcff]", text):
        raise IrlensError(f"cannot read {file}: expected a text file in UTF-8")
    prompts = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
    if not prompts:
        raise IrlensError(f"expected a prompt on each line of {file}, found none")
    return prompts


def _file_sets(options: RunOptions) -> list[RunOptions]:
    """The files of several folders go together in the order of their names."""
    expanded = {argument: _expand(argument, Path(options.folder)) for argument in options.files}
    folders = {argument: files for argument, files in expanded.items() if files}
    if len({len(files) for files in folders.values()}) > 1:
        counts = " and ".join(f"{len(files)} in {name}" for name, files in folders.items())
        raise IrlensError(f"expected as many files in each folder of inputs, found {counts}")
    choices = (dict(zip(folders, files)) for files in zip(*folders.values()))
    sets = [replace(options, files=[own.get(f, f) for f in options.files]) for own in choices]
    return sets or [options]


def has_images(options: RunOptions) -> bool:
    return any(not file.lower().endswith(_ARRAY_SUFFIXES) for file in input_sets(options)[0].files)


def prepare_inputs(
    model: Model,
    options: RunOptions,
    arrays: Mapping[str, ArrayLike] | None = None,
    ends: Sequence[Output] = (),
) -> Inputs:
    """A checked value for every input. Of a folder, the first.

    What `arrays` leave out is generated. Files alone must give every input that does not follow
    from the others. With `ends`, only the inputs that lead to them are needed.
    """
    # `check` imports this module, and should not load the simulator for that.
    from ..backends.scheduling import schedule
    from ..text.prompts import encode_prompt
    from .missing import fill_missing, generate_rest

    shapes = {find_input(model, name): tuple(shape) for name, shape in options.shapes.items()}
    for layer, shape in shapes.items():
        _check_shape(layer, shape)
    notes: list[str] = []
    given = [
        (find_input(model, name), np.asarray(array), f"the array '{name}'")
        for name, array in (arrays or {}).items()
    ]
    options, prompt = input_sets(options)[0], None
    for file in options.files:
        given += _read_file(model, file, options, shapes, notes)
    for text in options.prompts:
        prompt, encoded = encode_prompt(model, options, text)
        given += ((layer, array, "the prompt") for layer, array in encoded.items())
    _ensure_given_once(given)
    values = {layer: _conformed(layer, array) for layer, array, _ in given}
    shapes |= {layer: array.shape for layer, array in values.items()}
    reached = set(schedule(model.graph, ends, frozenset()) if ends else model.graph.inputs)
    needed = [layer for layer in model.inputs if layer.position in reached]
    if prompt:
        # Masks and positions are no choice of ours: a tokenizer's caller makes the same.
        values |= fill_missing(model, needed, shapes, values, [])
    elif options.files and arrays is None:
        values |= fill_missing(model, needed, shapes, values, notes)
    else:
        values |= generate_rest(model, needed, shapes, values, options.seed)
    inputs = Inputs({layer.position: array for layer, array in values.items()})
    inputs.notes, inputs.prompt = list(dict.fromkeys(notes)), prompt
    return inputs


def _ensure_given_once(given: Sequence[_Given]) -> None:
    origins: dict[Layer, str] = {}
    for layer, _, origin in given:
        if layer in origins:
            raise IrlensError(
                f"input '{layer.name}' is given twice, by {origins[layer]} and by {origin}; "
                "leave one out, or put the files in a folder to run each in turn"
            )
        origins[layer] = origin


def find_input(model: Model, name: str) -> Layer:
    for layer in model.inputs:
        if name == layer.name or name in model.tensor_names(layer, 0):
            return layer
    # TensorFlow's node `x` gives the tensor `x:0`, and converters keep either name.
    for layer in model.inputs:
        if name.removesuffix(":0") == layer.name.removesuffix(":0"):
            return layer
    raise IrlensError(f"the model has no input called '{name}'; it has {_list_inputs(model)}")


def _list_inputs(model: Model) -> str:
    return ", ".join(f"'{layer.name}'" for layer in model.inputs) or "none"


def split_argument(argument: str, folder: Path) -> tuple[str, str]:
    """The input's name, which may be empty, and the file."""
    name, separator, file = argument.partition("=")
    return (name, file) if separator and not (folder / argument).exists() else ("", argument)


def _expand(argument: str, folder: Path) -> list[str]:
    """An argument for each input file in the folder that `argument` names; none for a file."""
    try:
        name, file = split_argument(argument, folder)
        if not file or not (folder / file).is_dir():
            return []
        names = sorted(path.name for path in (folder / file).iterdir() if _is_input_file(path))
    except OSError as error:
        raise IrlensError(f"cannot read {argument}: {error.strerror}") from None
    if not names:
        raise IrlensError(f"expected images, .npy or .npz files in the folder {file}, found none")
    return [f"{name}={Path(file, each)}" if name else str(Path(file, each)) for each in names]


def _is_input_file(path: Path) -> bool:
    is_known = path.suffix.lower() in (*_ARRAY_SUFFIXES, *IMAGE_SUFFIXES)
    return is_known and not path.name.startswith(".") and path.is_file()


def _preprocessing(model: Model, layer: Layer, options: RunOptions) -> Preprocessing:
    def own(values: PerInput) -> Sequence[float]:
        named = {find_input(model, name): numbers for name, numbers in values.items() if name}
        return named.get(layer, values.get("", ()))

    return Preprocessing(own(options.mean), own(options.scale), options.color_order)


def _read_file(
    model: Model,
    argument: str,
    options: RunOptions,
    shapes: Mapping[Layer, tuple[int, ...]],
    notes: list[str],
) -> Iterator[_Given]:
    # `check` should not load zipfile.
    from ..pytorch.manifest import read_manifest
    from .array_files import read_npy, read_npz

    name, file = split_argument(argument, Path(options.folder))
    suffix = Path(file).suffix.lower()
    if suffix == ".npz":
        manifest = read_manifest(file, options.folder)
        choose = (lambda _: manifest.inputs) if manifest else partial(_input_keys, model)
        for key, array in read_npz(file, options.folder, name, choose):
            yield find_input(model, key), array, f"'{key}' in {file}"
        return
    layer = find_input(model, name) if name else _only_input(model, file)
    if suffix == ".npy":
        array = read_npy(file, options.folder)
    else:
        preprocessing = _preprocessing(model, layer, options)
        array = read_image(file, options.folder, layer, shapes.get(layer), preprocessing, notes)
    yield layer, array, file


def _input_keys(model: Model, keys: Sequence[str]) -> Sequence[str]:
    """Of a recording that holds every input and more, as for a cut, only the inputs."""
    names = ((layer.name, *model.tensor_names(layer, 0)) for layer in model.inputs)
    found = [next((name for name in own if name in keys), "") for own in names]
    return found if found and all(found) else keys


def _only_input(model: Model, file: str) -> Layer:
    if len(model.inputs) != 1:
        raise IrlensError(
            f"say which input {file} is for, as NAME={file}; the model has {_list_inputs(model)}"
        )
    return model.inputs[0]


def describe_shape(layer: Layer) -> str:
    return format_shape(unnamed(layer.lowered.outputs[0].shape or ()))


def _check_shape(layer: Layer, shape: tuple[int, ...]) -> None:
    if shapes_conflict(layer.lowered.outputs[0].shape, shape):
        raise IrlensError(
            f"input '{layer.name}' expects the shape {describe_shape(layer)}, "
            f"found {format_shape(shape)}"
        )


def _conformed(layer: Layer, array: Array) -> Array:
    _check_shape(layer, array.shape)
    dtype = layer.lowered.outputs[0].dtype
    if dtype is None:
        return array
    if (dtype == "string") != (array.dtype.kind in "OSU") or array.dtype.kind in "cmM":
        raise IrlensError(f"input '{layer.name}' expects {dtype}, found {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(compute_type(dtype), copy=False)
    if dtype == "string":
        return converted
    if is_float(dtype) and (array.dtype.kind == "f" or is_float(dtype_of(array))):
        # Rounding is expected of floats. Overflow in 16 bits is left for the run to report.
        fits = converted is array or np.array_equal(np.isinf(converted), np.isinf(array))
    else:
        fits = holds_exactly(dtype, array)
    if not fits:
        raise IrlensError(
            f"input '{layer.name}' expects {dtype}, found {array.dtype} values that do not fit it, "
            f"from {array.min():g} to {array.max():g}; convert them as the model expects"
        )
    return converted
