"""Records what the installed ONNX Runtime loads, in `model/formats/onnx/engines`.

Every release adds its line to `onnxruntime_releases.txt`, so run it under older ones too. The
newest also rewrites the lists of kernels and of the operators that are ONNX Runtime's own.
"""

import json
from pathlib import Path

import onnxruntime
from onnx import TensorProto, defs, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema, get_all_opkernel_def

FOLDER = Path(__file__).parents[5] / "model/formats/onnx/engines"
DOMAINS = ("", "ai.onnx.ml", "com.microsoft")
RELEASE = ".".join(onnxruntime.__version__.split(".")[:2])


def refusal(node, opsets, ir_version=8):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    model = helper.make_model(
        helper.make_graph([node], "probe", [x], [y]),
        opset_imports=[helper.make_opsetid(*entry) for entry in ({"": 13} | opsets).items()],
        ir_version=ir_version,
    )
    try:
        onnxruntime.InferenceSession(model.SerializeToString())
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        return str(error)
    return ""


def limits():
    node, numbers = helper.make_node("Sqrt", ["x"], ["y"]), range(1, 64)
    found = {"ir": max(n for n in numbers if not refusal(node, {}, n))}
    for domain in DOMAINS:
        found[domain or "ai.onnx"] = max(n for n in numbers if not refusal(node, {domain: n}))
    return " ".join(f"{name}={number}" for name, number in found.items())


def short(types):
    return ",".join(sorted({t.removeprefix("tensor(")[:-1] if t[0] == "t" else t for t in types}))


def kernels():
    """The types that some kernel takes for each parameter, whatever it takes for the others."""
    groups = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and kernel.domain in DOMAINS:
            key = (kernel.domain or "ai.onnx", kernel.op_name, *kernel.version_range)
            groups.setdefault(key, []).append(kernel.type_constraints)
    for (domain, name, first, last), group in sorted(groups.items()):
        shared = sorted(set.intersection(*map(set, group)))
        types = ({t for each in group for t in each[p] if t.startswith("tensor")} for p in shared)
        listed = [f"{p}={short(each)}" for p, each in zip(shared, types) if each]
        yield " ".join([domain, name, str(first), str(min(last, 999)), *listed])


def own_operators():
    """With those that ONNX has withdrawn, and ONNX Runtime has not."""

    def key(schema):
        return schema.domain, schema.name, schema.since_version, schema.deprecated

    standard = set(map(key, defs.get_all_schemas_with_history()))
    for s in sorted(get_all_operator_schema(), key=key):
        if s.domain not in DOMAINS or key(s) in standard:
            continue
        inputs, outputs = ["x"] * s.min_input, ["y", *"abcdefg"][: max(s.min_output, 1)]
        node = helper.make_node(s.name, inputs, outputs, domain=s.domain, no_such_attribute=1)
        is_strict = "Unrecognized attribute" in refusal(node, {s.domain: s.since_version})
        entry = {
            "inputs": [[p.name, p.typeStr, p.option.name, p.isHomogeneous] for p in s.inputs],
            "outputs": [[p.name, p.typeStr, p.option.name, p.isHomogeneous] for p in s.outputs],
            "types": {c.type_param_str: sorted(c.allowed_type_strs) for c in s.type_constraints},
            "attributes": {n: [a.type.name, a.required] for n, a in sorted(s.attributes.items())},
            "is_strict": is_strict,
        }
        text = json.dumps(None if s.deprecated else entry, separators=(",", ":"))
        yield f"{s.domain or 'ai.onnx'} {s.name} {s.since_version} {text}"


def write(name, lines):
    (FOLDER / f"onnxruntime_{name}.txt").write_text("\n".join(lines) + "\n", "ascii")


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    lines = (FOLDER / "onnxruntime_releases.txt").read_text("ascii").splitlines()
    releases = dict(line.split(" ", 1) for line in lines) | {RELEASE: limits()}
    order = sorted(releases, key=lambda release: [int(part) for part in release.split(".")])
    write("releases", (f"{release} {releases[release]}" for release in order))
    if order[-1] == RELEASE:
        write("kernels", kernels())
        write("operators", own_operators())
