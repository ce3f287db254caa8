"""Small models with a numeric fault, and runs of them in this process."""

import numpy as np
import openvino as ov

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.verify_precision import numeric_findings
from irlens.runtime.options import RunOptions
from irlens.runtime.run.job import run
from irlens.runtime.verify.precision import verify_precision
from irlens.runtime.verify.requests import VerifyPrecisionRequest
from irlens.runtime.worker.protocol import ModelSource, RunRequest

from ..formats.onnx_models import parse, saved
from ..oracles.openvino import CORE

_TYPES = {"float32": "float", "float16": "float16", "int64": "int64"}


def build(folder, body, x, form="onnx", result=None, **weights):
    """A model from `x` to `y`, each node named after its output. `x` is saved as input.npy."""
    kind, shape = _TYPES[x.dtype.name], ",".join(map(str, x.shape))
    weights = {k: w if hasattr(w, "dtype") else np.array(w, x.dtype) for k, w in weights.items()}
    result = result or f"{kind}[{','.join('?' * x.ndim)}]"
    model = parse(f"g ({kind}[{shape}] x) => ({result} y) {{ {body} }}", **weights)
    for node in model.graph.node:
        node.name = node.output[0]
    np.save(folder / "input.npy", x)
    path = saved(model, folder)
    if form == "ir":
        converted = CORE.read_model(path)
        for node in converted.get_ops():
            if node.get_type_name() not in ("Result", "Parameter") and node.output(0).names:
                node.friendly_name = node.output(0).any_name
        ov.save_model(converted, path := folder / "model.xml", compress_to_fp16=False)
    return path


def call(request):
    job = verify_precision if isinstance(request, VerifyPrecisionRequest) else run
    return job(request, lambda *_: None)


def setup_of(model, precision, file="input.npy", **options):
    return RunOptions([str(model.path.parent / file)], precision=precision, **options)


def found_in_run(model, precision, file="input.npy", **options):
    result = call(RunRequest(ModelSource.of(model), setup_of(model, precision, file, **options)))
    assert result.failure is None
    return numeric_findings(model, result, Settings())


def brief(findings):
    return sorted(f"{f.severity} {f.rule} {f.layer}" for f in findings)
