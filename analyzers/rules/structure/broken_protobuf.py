from collections.abc import Iterator

from ....model.formats.caffe.format import CAFFE
from ....model.formats.onnx.format import ONNX
from ....model.formats.tensorflow.format import TENSORFLOW
from ...engine.context import Context
from ...engine.report import Report, report_syntax
from ...engine.rule import rule


@rule("broken-protobuf", "structure", "error", formats=[CAFFE, ONNX, TENSORFLOW])
def check(context: Context) -> Iterator[Report]:
    """An ONNX, TensorFlow or Caffe file cannot be parsed.

    A binary file was cut short, is a Git LFS pointer, or holds another kind of message. In a text
    file, the layers outside the broken part are still analysed.
    """
    for problem in context.model.document.problems:
        yield report_syntax(context.model, problem, problem.message)
