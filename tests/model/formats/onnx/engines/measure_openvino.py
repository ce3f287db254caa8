"""Measures which ONNX operators the installed OpenVINO has a conversion rule for.

Run it to rewrite `openvino_operators.txt`. OpenVINO does not list its rules, but a
failed conversion names every operator that lacks one. So each candidate is put in a model and
converted. The candidates are the operators of ONNX and of ONNX Runtime, and the names that are
spelled in OpenVINO's ONNX frontend library.
"""

import os
import re
import tempfile
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov
from onnx import TensorProto, defs, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

TARGET = Path(__file__).parents[5] / "model/formats/onnx/engines/openvino_operators.txt"
ABSENT = "NoSuchOperator"


def candidates():
    (library,) = (Path(ov.__file__).parent / "libs").glob("*onnx_frontend*")
    words = {
        word.decode() for word in re.findall(rb"(?<=\0)[\w.]{2,64}(?=\0)", library.read_bytes())
    }
    schemas = [*defs.get_all_schemas_with_history(), *get_all_operator_schema()]
    names = {word for word in words if re.fullmatch(r"[A-Za-z]\w+", word)}
    domains = {
        w for w in words if re.fullmatch(r"(ai|com|org)(\.[a-z_]+)+|mmdeploy|mmcv|aimet\w*", w)
    }
    domains |= {schema.domain for schema in schemas}
    return sorted(domains - {"ai.onnx"}), sorted(names | {schema.name for schema in schemas})


def without_rule(domain, names):
    """Those of the names that OpenVINO says it has no rule for."""
    nodes = [
        helper.make_node(name, ["x"] * 12, [f"y{index}"], domain=domain)
        for index, name in enumerate([*names, ABSENT])
    ]
    graph = helper.make_graph(
        nodes,
        "probe",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1, 1, 1])],
        [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes],
    )
    opsets = {domain: 1, "": defs.onnx_opset_version()}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    message = conversion_error(helper.make_model(graph, opset_imports=imports))
    listed = re.search(r"No conversion rule found for operations: (.*)", message)
    if listed:
        return {re.sub(r".*\.|-\d+$", "", name) for name in listed[1].split(", ")} & set(names)
    if len(names) == 1:
        return set()
    half = len(names) // 2
    return without_rule(domain, names[:half]) | without_rule(domain, names[half:])


def conversion_error(model):
    """Converts in a child process: a rule may crash on inputs that were not made for it."""
    with tempfile.TemporaryFile("w+") as message:
        if child := os.fork():
            os.waitpid(child, 0)
            message.seek(0)
            return message.read()
        try:
            ov.Core().read_model(model.SerializeToString())
        except RuntimeError as error:
            print(error, file=message, flush=True)
        os._exit(0)


if __name__ == "__main__":
    domains, names = candidates()
    lines = [".".join(ov.__version__.split(".")[:2])]
    for domain in domains:
        found = sorted(set(names) - without_rule(domain, names))
        lines += [f"{domain or 'ai.onnx'} {name}" for name in found]
    TARGET.write_text("\n".join(lines) + "\n")
