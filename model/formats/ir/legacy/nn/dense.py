"""Matrix products."""

from __future__ import annotations

from .....core.dims import format_shape
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_positive
from .....problems import ShapeProblem
from ..base import LegacyLayer, blob, declared_shape, layer_type
from ..filters import Filters, add_biases, input_size
from ..values import floats, reshaped, scaled


@layer_type("FullyConnected", "InnerProduct")
class FullyConnected(LegacyLayer):
    out_size: int
    spellings = {"out_size": "out-size"}

    def lower(
        self, b: Builder, data: Value, weights: Value | None = None, biases: Value | None = None
    ) -> Value:
        expect_positive(self.out_size, "out-size")
        if data.rank < 2:
            raise ShapeProblem(
                f"expected an input with a batch and features, found {format_shape(data.dims)}",
                input=0,
            )
        # The last converters also applied the layer to each step of a sequence.
        is_sequence = data.rank == len(declared_shape(b) or ()) == 3
        features = input_size(b, slice(2 if is_sequence else 1, None))
        filters = Filters(features, self.out_size, "out-size")
        weights = filters.read(b, (self.out_size, features), weights)
        rows = floats(b, data)
        if data.rank > 2 and not is_sequence:
            rows = reshaped(b, rows, (0, -1))
        result = b.op("MatMul", rows, weights, transpose_a=False, transpose_b=True)
        if not is_sequence:
            return add_biases(b, result, biases)
        if biases is None and "biases" in b.layer.blobs:
            biases = blob(b, "biases", (self.out_size,))
        return result if biases is None else b.op("Add", result, floats(b, biases))


@layer_type("Gemm")
class Gemm(LegacyLayer):
    alpha: float = 1
    beta: float = 1
    transpose_a: bool = False
    transpose_b: bool = False

    def lower(self, b: Builder, left: Value, right: Value, addend: Value | None = None) -> Value:
        result = b.op(
            "MatMul",
            floats(b, left),
            floats(b, right),
            transpose_a=self.transpose_a,
            transpose_b=self.transpose_b,
        )
        result = scaled(b, result, self.alpha)
        if addend is None:
            return result
        return b.op("Add", result, scaled(b, floats(b, addend), self.beta))
