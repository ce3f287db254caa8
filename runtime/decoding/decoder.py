"""Tells whether a model continues a text, and makes its inputs for the tokens that follow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...model.core.dtypes import Array, is_float, is_integer
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.problems import IrlensError
from ..inputs.prepare import Inputs
from ..inputs.roles import Kind
from ..outputs import output_names
from ..text.prompts import TextInputs, causal_mask, fixed_length
from .caches import explicit_caches, has_memory, past_inputs


class Decoder:
    """A language model with its first inputs. `added` is always the tokens after those."""

    def __init__(self, model: Model, first: Inputs, text: TextInputs, logits: Output) -> None:
        assert text.growing is not None
        self.model, self.first, self.logits = model, first, logits
        self.tokens, self._companions = text.growing, text.companions(text.growing)
        self._roles = text.roles
        self.is_cached = has_memory(model)
        self.width = first[self.tokens.position].shape[-1]
        self.length = min(len(first.prompt.ids), self.width) if first.prompt else self.width
        """How many of the first tokens are no padding up to a fixed length."""
        self.pending = first.prompt.ids[self.width :] if first.prompt else ()
        """The rest of the prompt, for a model that takes one token at a time."""
        self.is_fixed = fixed_length(self.tokens) is not None

    @staticmethod
    def of(model: Model, first: Inputs) -> Decoder | None:
        text = TextInputs(model)
        if text.growing is None or text.growing.position not in first:
            return None
        logits = _find_logits(model, text.table_size(text.growing))
        return logits and Decoder(model, first, text, logits)

    @property
    def rows(self) -> int:
        return self.first[self.tokens.position].size // max(self.width, 1)

    def explain_limit(self, steps: int) -> str | None:
        """Why the model cannot generate so many tokens."""
        name, room = self.tokens.name, self.width - self.length + 1
        if not self.width:
            return f"input '{name}' is empty; give it a token"
        if steps == 1 and not self.pending:
            return None
        carried = explicit_caches(self.model)
        for past in past_inputs(self.model):
            if past.position not in carried and past in self._companions:
                return (
                    f"no output gives the next value of input '{past.name}'; export the model "
                    "with its present keys and values as outputs"
                )
        if self.is_cached and self.is_fixed and self.width > 1:
            return (
                f"input '{name}' takes exactly {self.width} tokens, and each later step has one; "
                "export the model with an open length"
            )
        if self.is_cached and room > 1:
            return "the other model's fixed length would put padding into the cache; use --steps 1"
        if not self.is_cached and (self.is_fixed or room > 1) and steps > room:
            return (
                f"input '{name}' has a fixed length of {self.width}, of which the prompt takes "
                f"{self.length}; ask for at most --steps {room}"
            )
        return None

    def scores(self, logits: Array, added: int) -> Array:
        """[rows, vocabulary]: those for the next token."""
        by_position = logits.reshape(self.rows, -1, logits.shape[-1])
        is_padded = self.length < self.width == by_position.shape[1]
        return by_position[:, self.length + added - 1 if is_padded else -1]

    def next_step(self, added: Sequence[Array]) -> dict[int, Array]:
        """For the last of the tokens. Without a cache, the model reads the whole text again."""
        if self.is_cached:
            return self._from(self.width + len(added) - 1, added)
        return self._in_place(added) if self.length < self.width else self.one_pass(added)

    def one_pass(self, added: Sequence[Array]) -> dict[int, Array]:
        return self._from(0, added)

    def _from(self, start: int, added: Sequence[Array]) -> dict[int, Array]:
        """The inputs for the text from `start` to its end."""
        inputs, count = dict(self.first), len(added)
        tokens = inputs[self.tokens.position]
        new = np.array(added, tokens.dtype).T.reshape(*tokens.shape[:-1], count)
        inputs[self.tokens.position] = np.concatenate([tokens, new], -1)[..., start:]
        for layer, kind in self._companions.items():
            if (array := inputs.get(layer.position)) is not None:
                inputs[layer.position] = self._extended(layer, kind, array, start, count)
        return inputs

    def _extended(self, layer: Layer, kind: Kind, array: Array, start: int, count: int) -> Array:
        is_per_token = array.shape[-1:] == (self.width,)
        if kind is Kind.POSITIONS and (is_per_token or not array.ndim):
            later = np.atleast_1d(array)[..., -1:] + np.arange(1, count + 1, dtype=array.dtype)
            positions = np.concatenate([np.atleast_1d(array), later], -1)[..., start:]
            return positions if array.ndim else positions.reshape(())
        if kind is Kind.ZEROS and is_per_token:
            return np.concatenate([array, *[array[..., -1:]] * count], -1)[..., start:]
        if kind is Kind.MASK and array.ndim and fixed_length(layer) is None:
            return self._extended_mask(layer, array, self.width + count - start, count)
        # The switch of a merged decoder, and a length of the past that is an input of its own.
        if kind is Kind.CACHE and array.dtype == bool:
            return array | bool(start)
        if kind is Kind.CACHE and is_integer(layer.lowered.outputs[0].dtype):
            return np.asarray(array + start)
        return np.asarray(array + count) if kind is Kind.LENGTHS else array

    def _extended_mask(self, layer: Layer, mask: Array, new: int, count: int) -> Array:
        if mask.ndim <= 2:
            shown = "pad" not in self._roles[layer].name
            return np.concatenate([mask, np.full((*mask.shape[:-1], count), shown, mask.dtype)], -1)
        last = mask.reshape(len(mask), -1, mask.shape[-1])[:, -1]
        real = last == 0 if mask.dtype.kind == "f" and mask.ndim > 3 else last != 0
        real = np.concatenate([real, np.ones((len(mask), count), bool)], -1)
        return causal_mask(layer, len(mask), new, real)

    def _in_place(self, added: Sequence[Array]) -> dict[int, Array]:
        """The tokens take the place of the padding."""
        inputs, end = dict(self.first), self.length + len(added)
        tokens = inputs[self.tokens.position] = inputs[self.tokens.position].copy()
        tokens.reshape(self.rows, -1)[:, self.length : end] = np.array(added).T
        real = np.tile(np.arange(self.width) < end, (self.rows, 1))
        for layer in (each for each, kind in self._companions.items() if kind is Kind.MASK):
            if (mask := inputs[layer.position]).ndim > 2:
                inputs[layer.position] = causal_mask(layer, self.rows, self.width, real)
            elif mask.size == real.size:
                shown = ~real if "pad" in self._roles[layer].name else real
                inputs[layer.position] = shown.reshape(mask.shape).astype(mask.dtype)
        return inputs


def start_decoding(
    model: Model, inputs: Inputs, steps: int, *, is_known: bool = False
) -> Decoder | None:
    """Makes later steps generate tokens, if the model is a decoder. Else they repeat the inputs.

    `is_known` says that another form of the model has a cache, which only a decoder has.
    """
    prompt = inputs.prompt
    if not (prompt or steps > 1) or (decoder := Decoder.of(model, inputs)) is None:
        return None
    # Without a cache, only the text tells a decoder from an encoder that fills in masked words.
    if not (decoder.is_cached or is_known) and (prompt is None or prompt.is_closed):
        return None
    if reason := decoder.explain_limit(steps):
        if prompt is None:
            return None
        raise IrlensError(f"cannot decode: {reason}")
    inputs.continuation = []
    return decoder


def _find_logits(model: Model, vocabulary: int | None) -> Output | None:
    """The output with a score for each token. A vocabulary may be padded on either side."""
    found: list[tuple[bool, Output]] = []
    for output in model.graph.outputs:
        layer = model.top.layer(output.layer)
        info = layer.lowered.outputs[output.port]
        is_named = any("logit" in name.lower() for name in output_names(model, output))
        size = info.shape[-1] if info.shape else None
        if isinstance(size, int) and vocabulary:
            fits = size == vocabulary or (is_named and 2 * size > vocabulary)
        else:
            fits = is_named
        if fits and is_float(info.dtype or "f32") and len(info.shape or ()) <= 3:
            found.append((not is_named, output))
    return min(found, key=lambda each: each[0])[1] if found else None
