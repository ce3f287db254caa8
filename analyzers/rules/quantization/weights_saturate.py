from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....model.core.graph import Layer
from ....model.core.weights import Weights
from ....model.formats.format import Format
from ....model.ops.math.linear import MatMul
from ....model.ops.nn.convolution import Convolution
from ....model.problems import IrlensError
from ....model.quantization.constants import size_of
from ....model.quantization.levels import INT16_MAX, weight_pairs
from ....model.quantization.neighbours import channel_axes
from ....runtime.formatting import format_error
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from ..values.lookup import condensed, examined
from .faults import report_faults

_MAX_WEIGHTS_READ = 1 << 14
# Of evenly spread weights it is a quarter, and of trained ones about a hundredth.
_MIN_SHARE = 0.35


@rule("weights-saturate", "quantization", "info", uses="comparison")
def check(context: Context) -> Iterator[Report]:
    """Weights use all 8 bits, and their products saturate on a CPU without VNNI.

    Such a CPU multiplies u8 values by i8 weights and adds them in pairs, in 16 bits. Most INT8
    models lose little that way, so `check` only mentions a layer of up to 16,384 weights in which
    over a third of the pairs can saturate. A comparison on such a CPU makes it an error, once the
    engine is seen to agree with the simulation when the weights have 7 bits.
    """
    examine = _Pairs(context.model.format, context.model.weights)
    static = [each for kind in (Convolution, MatMul) for each in examined(context, kind, examine)]
    return report_faults(context, "weights-saturate", condensed(static))


class _Pairs(NamedTuple):
    format: Format
    file: Weights

    def __call__(self, layer: Layer) -> Report | None:
        source = layer.producers[1] if len(layer.source.inputs) > 1 else None
        if source is None or not 0 < size_of(source) <= _MAX_WEIGHTS_READ:
            return None
        scheme = self.format.quantization()
        grid = scheme.grid_before((layer, 0), self.file)
        if not grid or grid.is_symmetric or grid.levels != 256:
            return None
        axes, weights = channel_axes((layer, 1)), scheme.weights_at(source, self.file)
        if not (axes and weights):
            return None
        try:
            codes = weights.read()
            sums = weight_pairs(weights.arranged(codes.centred()), axes[1]).sum(2)
        except (IrlensError, ValueError):
            return None
        share = np.count_nonzero(np.abs(sums) * 255 > INT16_MAX) / max(sums.size, 1)
        if not codes.is_signed_8_bit or share < _MIN_SHARE:
            return None
        return Report(
            layer,
            f"{format_error(share)} of the pairs of its weights are so large that their products "
            "can saturate on a CPU without VNNI. If the model has to run on one, quantize the "
            "weights to 7 bits.",
        )
