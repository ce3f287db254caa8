from collections.abc import Iterator

from ....model.formats.tensorflow.format import TENSORFLOW
from ....model.ops.data.boundary import ForeignConstant
from ...engine.context import Context
from ...engine.report import Report, summarized
from ...engine.rule import rule


@rule("checkpoint-missing", "weights", "warning", formats=[TENSORFLOW])
def check(context: Context) -> Iterator[Report]:
    """The checkpoint with a TensorFlow graph's variables is missing, damaged or another graph's.

    A `.meta` file, a SavedModel and a graph that was not frozen hold only the variables' names
    and shapes. Without the values the structure is checked all the same, but the model can be
    neither run nor converted. A file that is cut short or is a Git LFS pointer is an error.
    """
    from ....model.formats.tensorflow.dialect import TensorFlowDialect
    from ....model.formats.tensorflow.graph.network import native_of
    from ....model.formats.tensorflow.graph.pruning import VARIABLES

    dialect = context.model.document.dialect
    assert isinstance(dialect, TensorFlowDialect)
    faults = {
        layer: fault
        for layer in context.model.layers(ForeignConstant)
        if layer.source.type in VARIABLES
        and (fault := dialect.checkpoint.fault(*dialect.variable(native_of(layer.source).node)))
    }
    if faults:
        first, *others = sorted(faults, key=lambda layer: not faults[layer].is_damage)
        severity = "error" if faults[first].is_damage else None
        yield summarized(Report(first, f"{faults[first].message}.", severity=severity), others)
