"""The tokens along which the axes of a language model's tensors run."""

from __future__ import annotations

from collections.abc import Mapping

from ...model.core.dtypes import Array
from ...model.core.model import Model
from ..inputs.prepare import Inputs
from ..options import RunOptions
from ..text.prompts import TextInputs
from ..text.tokenizer import optional_tokenizer
from .decoder import Decoder


def token_axes(
    model: Model, first: Mapping[int, Array], step: int, options: RunOptions
) -> list[list[str]]:
    """At `step`, from 1: the new tokens, the whole text, the past, and an encoder's text.

    None without a tokenizer, or for a batch, whose rows have other tokens each.
    """
    inputs, tokenizer = TextInputs(model), optional_tokenizer(options, model)
    arrays = [first.get(at.position) for at in (inputs.growing, inputs.prompted) if at]
    if not (tokenizer and arrays and all(a is not None and a.size == a.shape[-1] for a in arrays)):
        return []
    given, source = (array.ravel().astype(int).tolist() for array in arrays if array is not None)
    texts = [given, source]
    if isinstance(first, Inputs) and first.continuation and (decoder := Decoder.of(model, first)):
        added = [*decoder.pending, *(int(rows[0]) for rows in first.continuation[: step - 1])]
        whole = [*given[: decoder.length], *added, *given[decoder.length + len(added) :]]
        texts = [whole[-1:], whole, whole[:-1]] if decoder.is_cached and added else [whole]
        texts.append(source)
    return [[tokenizer.label(token) for token in text] for text in texts]
