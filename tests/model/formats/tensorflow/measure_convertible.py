"""Prints model/formats/tensorflow/convertible.txt from the installed OpenVINO.

OpenVINO does not list its rules, but a failed conversion names every op that lacks one. So each
of TensorFlow's ops is put in a graph and converted, and so is each name that the library of
OpenVINO's TensorFlow frontend spells.
"""

import os
import re
import tempfile
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov

from irlens.model.formats.tensorflow.protos import GraphDef
from irlens.model.formats.tensorflow.signatures import all_signatures

ABSENT = "NoSuchOp"


def candidates():
    (library,) = (Path(ov.__file__).parent / "libs").glob("*tensorflow_frontend*")
    words = re.findall(rb"(?<=\0)_?[A-Z][a-z]\w{1,40}(?=\0)", library.read_bytes())
    return sorted({*all_signatures(), *map(bytes.decode, words)} - {ABSENT})


def has_rule(op):
    graph = GraphDef()
    graph.node.add(name="x", op="Placeholder", attr={"dtype": {"type": "DT_FLOAT"}})
    for name in (op, ABSENT):
        graph.node.add(name=name, op=name, input=["x"])
    listed = re.search(r"No conversion rule found for operations: (.*)", conversion_error(graph))
    return not (listed and op in listed[1].split(", "))


def conversion_error(graph):
    """Converts in a child process: a rule may crash on inputs that were not made for it."""
    with tempfile.TemporaryDirectory() as folder:
        model, message = Path(folder, "probe.pb"), Path(folder, "message")
        model.write_bytes(graph.SerializeToString())
        message.touch()
        if child := os.fork():
            os.waitpid(child, 0)
            return message.read_text()
        try:
            ov.Core().read_model(model)
        except RuntimeError as error:
            message.write_text(str(error))
        os._exit(0)


if __name__ == "__main__":
    print(".".join(ov.__version__.split(".")[:2]), *filter(has_rule, candidates()), sep="\n")
