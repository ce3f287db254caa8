"""Writes small models of every format into a folder, for the fuzzer to start from."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from google.protobuf import text_format
from onnx import ModelProto
from tensorboard.compat.proto.graph_pb2 import GraphDef

from support.formats import caffe_files, onnx_cases
from support.networks import bodies
from support.oracles.openvino import save_ir
from support.typist import SAMPLES


def write_seeds(folder: Path) -> None:
    for number, build in enumerate(bodies.BUILDERS.values()):
        (inner := folder / f"body{number}").mkdir(parents=True, exist_ok=True)
        save_ir(build, *bodies.ARRAYS, folder=inner)
    for name, text in SAMPLES.items():
        (folder / name).write_text(text)
    graph = text_format.Parse(SAMPLES["graph.pbtxt"], GraphDef())
    (folder / "frozen.pb").write_bytes(graph.SerializeToString())
    for number, case in enumerate(caffe_files.NETS):
        caffe_files.write_case(folder, case, name=f"caffe{number}")
    by_first_op = {
        ModelProto.FromString(case.model).graph.node[0].op_type: case.model
        for case in onnx_cases.collect_cases()
        if "expanded" not in case.name
    }
    for op, model in by_first_op.items():
        (folder / f"{op}.onnx").write_bytes(model)
        with suppress(Exception):
            onnx_cases.convert(model, folder / f"{op}.xml")


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
