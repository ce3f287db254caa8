from collections.abc import Iterator

from ...engine.context import Context
from ...engine.rule import Report, report_syntax, rule


@rule("broken-protobuf", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """An ONNX, TensorFlow or Caffe file cannot be parsed.

    A binary file was cut short, is a Git LFS pointer, or holds another kind of message. In a text
    file, the layers outside the broken part are still analysed.
    """
    if context.ir is None:
        for problem in context.model.document.problems:
            yield report_syntax(context.model, problem, problem.message)
