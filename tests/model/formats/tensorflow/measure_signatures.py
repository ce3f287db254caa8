"""Prints model/formats/tensorflow/signatures.txt from the installed TensorFlow."""

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session as api


def spell(argument):
    kind = argument.type_attr or argument.type_list_attr or types_pb2.DataType.Name(argument.type)
    count = f"*{argument.number_attr}" if argument.number_attr or argument.type_list_attr else ""
    return f"{argument.name}:{kind}{count}"


def lines():
    ops = op_def_pb2.OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op
    for op in sorted(ops, key=lambda op: op.name):
        if not op.name.startswith("_"):
            yield " ".join([op.name, *map(spell, op.input_arg), ">", *map(spell, op.output_arg)])


if __name__ == "__main__":
    print(f"# The ops of TensorFlow {tf.__version__}, by measure_signatures.py")
    print(*lines(), sep="\n")
