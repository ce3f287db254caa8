"""Turns a prompt into the values of a model's inputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...model.core.dims import bounds
from ...model.core.dtypes import Array, compute_type, is_float
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.ops.data.state import ReadValue
from ...model.problems import IrlensError
from ..formatting import quote
from ..inputs.roles import Kind, Role, role_of
from ..options import RunOptions
from .tokenizer import Tokenizer, require_tokenizer

_TOKENS = re.compile(r"input_?(word_)?ids|token")


class Prompt(NamedTuple):
    tokenizer: Tokenizer
    ids: Sequence[int]
    """Those that a decoder goes on from. An input of a fixed length holds more, or only one."""
    is_closed: bool
    """Whether they end in a token such as [SEP], as an encoder's do."""


class TextInputs:
    """What a model's inputs have to do with text."""

    def __init__(self, model: Model) -> None:
        self.roles = {layer: role_of(model, layer) for layer in model.inputs}
        found = [layer for layer, role in self.roles.items() if _takes_tokens(layer, role)]
        found.sort(key=lambda layer: (self._is_named(layer), self.table_size(layer) or 0))
        targets = [layer for layer in found if "decoder" in self.roles[layer].name]
        sources = [layer for layer in found if layer not in targets]
        self.prompted = next(reversed(sources or targets), None)
        """The input that takes the prompt."""
        self.growing = next(reversed(targets or sources), None)
        """The one that takes generated tokens: another only in an encoder with its decoder."""
        self.has_cache = bool(model.graph.positions_of(ReadValue)) or any(
            role.kind is Kind.CACHE for role in self.roles.values()
        )

    def table_size(self, layer: Layer) -> int | None:
        """How many different tokens the input can take."""
        return min((n for n in self.roles[layer].limits if isinstance(n, int)), default=None)

    def companions(self, tokens: Layer) -> Mapping[Layer, Kind]:
        """The other inputs that describe the same text as this one."""

        def belongs(name: str) -> bool:
            if self.prompted == self.growing:
                return "encoder" not in name
            return ("decoder" in name) == (tokens == self.growing)

        roles = self.roles.items()
        return {at: role.kind for at, role in roles if at != tokens and belongs(role.name)}

    def _is_named(self, layer: Layer) -> bool:
        return _TOKENS.search(self.roles[layer].name) is not None


def fixed_length(layer: Layer) -> int | None:
    low, high = bounds((layer.lowered.outputs[0].shape or (0,))[-1])
    return int(low) if low == high and low else None


def causal_mask(layer: Layer, rows: int, new: int, real: Array) -> Array:
    """For a mask with an axis of queries. `real` is [rows, keys], and the last keys are `new`."""
    info, total = layer.lowered.outputs[0], real.shape[-1]
    is_seen = np.tri(new, total, total - new, bool) & real.reshape(rows, 1, total)
    is_seen = is_seen.reshape(rows, *[1] * (len(info.dims) - 3), new, total)
    if is_float(info.dtype) and len(info.dims) > 3:
        lowest = np.finfo(np.float16 if info.dtype == "f16" else np.float32).min
        return np.where(is_seen, np.float32(0), np.float32(lowest))
    return is_seen.astype(compute_type(info.dtype or "i64"))


def encode_prompt(
    model: Model, options: RunOptions, text: str
) -> tuple[Prompt, dict[Layer, Array]]:
    """Gives the tokens and their masks. The other inputs follow from those."""
    inputs = TextInputs(model)
    if inputs.prompted is None or inputs.growing is None:
        names = ", ".join(f"'{layer.name}'" for layer in model.inputs) or "none"
        raise IrlensError(
            f"a prompt needs an input that takes token ids, and the model has {names}; "
            "give its inputs with --input"
        )
    tokenizer = require_tokenizer(options, model)
    ids, is_closed = tokenizer.encode(text)
    if not ids:
        raise IrlensError(f"the prompt {quote(text)} has no tokens; give some text")
    prompt = Prompt(tokenizer, ids, is_closed)
    values = _arrays(inputs, inputs.prompted, prompt)
    if inputs.growing != inputs.prompted:
        prompt = Prompt(tokenizer, [tokenizer.start_id], is_closed=False)
        values |= _arrays(inputs, inputs.growing, prompt)
    return prompt, values


def _arrays(inputs: TextInputs, layer: Layer, prompt: Prompt) -> dict[Layer, Array]:
    ids, size = prompt.ids, inputs.table_size(layer)
    if size is not None and max(ids) >= size:
        raise IrlensError(
            f"{prompt.tokenizer.path} gives the token {max(ids):,}, but input '{layer.name}' has "
            f"only {size:,}; name this model's own tokenizer with --tokenizer"
        )
    shape = layer.lowered.outputs[0].shape
    low, high = bounds(shape[-1]) if shape else (0, np.inf)
    if high == 1 and inputs.has_cache:
        ids = ids[:1]
    elif len(ids) > high:
        raise IrlensError(
            f"the prompt has {len(ids)} tokens, but input '{layer.name}' takes at most {high:.0f}; "
            "shorten it"
        )
    leading = [max(int(bounds(dim)[0]), 1) for dim in shape[:-1]] if shape else [1]
    padded = [*ids, *[prompt.tokenizer.pad_id] * (int(low) - len(ids))]
    values = {layer: np.tile(padded, (*leading, 1))}
    real = np.tile(np.arange(len(padded)) < len(ids), (*leading, 1))
    for other, kind in inputs.companions(layer).items():
        dims = other.lowered.outputs[0].shape
        if kind is Kind.MASK and dims and len(dims) > 2:
            if not prompt.is_closed:
                values[other] = causal_mask(other, real.size // len(padded), len(padded), real)
        elif kind is Kind.MASK and fixed_length(other) in (None, len(padded)):
            # In PyTorch's key_padding_mask it is the padding that is true.
            values[other] = ~real if "pad" in inputs.roles[other].name else real
        elif kind is Kind.POSITIONS and dims is None:
            values[other] = np.tile(np.arange(len(padded)), (*leading, 1))
    return values


def _takes_tokens(layer: Layer, role: Role) -> bool:
    info = layer.lowered.outputs[0]
    is_named = role.kind is Kind.DATA and _TOKENS.search(role.name) is not None
    fits = info.shape is None or len(info.shape) in (1, 2)
    return fits and (role.kind is Kind.INDICES or (is_named and not is_float(info.dtype)))
