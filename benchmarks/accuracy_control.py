"""The peer for a quantization fix: `python accuracy_control.py MODEL INPUTS DROP`, with NNCF.

It prints the seconds and the CPU seconds that NNCF takes, and how many quantizers it keeps.
"""

import json
import sys
import time
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov


def main(path: str, folder: str, drop: str) -> None:
    nncf, core = import_module("nncf"), ov.Core()
    inputs = [dict(np.load(each)) for each in sorted(Path(folder).glob("*.npz"))]
    exact = core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    items = [(each, exact(each)[0]) for each in inputs]

    def validate(compiled: Any, given: Iterable[Any]) -> float:
        errors = []
        for feed, expected in given:
            valid = feed["attention_mask"] > 0
            gap = (compiled(feed)[0] - expected)[valid]
            errors.append(np.linalg.norm(gap) / np.linalg.norm(expected[valid]))
        return 1 - float(np.mean(errors))

    data, started = (
        nncf.Dataset(items, lambda item: item[0]),
        (time.perf_counter(), time.process_time()),
    )
    model = nncf.quantize_with_accuracy_control(
        core.read_model(path),
        data,
        data,
        validation_fn=validate,
        max_drop=float(drop),
        subset_size=len(items),
    )
    kept = sum(node.get_type_name() == "FakeQuantize" for node in model.get_ops())
    print(json.dumps([time.perf_counter() - started[0], time.process_time() - started[1], kept]))


if __name__ == "__main__":
    main(*sys.argv[1:])
