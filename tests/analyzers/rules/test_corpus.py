"""Public models in every format: the healthy ones raise no alarm, the broken ones the right one."""

import pytest

from irlens.analyzers import check
from irlens.model import load
from irlens.model.core.model import Model
from irlens.model.core.weights import Weights
from irlens.model.formats.registry import SUFFIXES
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

MODELS = SHARED / "models"
BROKEN = {
    "v4/lprnet-malformed": {("nonstandard-xml", "warning", None)},
    "v6/csrnet-int8-bad-edges": {
        ("dangling-edge", "error", "input_2"),
        ("dangling-edge", "error", "Mul_/Fused_Mul_/FusedScaleShift_"),
        ("dangling-edge", "error", None),
    },
    "v10/csrnet-wrong-dims": {("stale-dims", "warning", "output_1/sink_port_0")},
    "v10/execution-graph": {("execution-graph", "error", None)},
    "unversioned/nncf-netron-graph": {("unknown-version", "error", None)},
}
DRAWS = "random_uniform/RandomUniform"
TRUE_WARNINGS = {
    # Flatten always gives a matrix, but this graph declares a vector as its result.
    "onnx/mobilenetv2-anomaly": {
        ("stale-dims", "warning", "global_average_pooling2d_1_flatten"),
        # It has opset 6, for which ONNX Runtime lacks these kernels.
        ("missing-kernel", "warning", "bn_Conv1"),
        ("missing-kernel", "warning", "block_2_add"),
    },
    "tensorflow/half-plus-two": {("unconvertible-op", "warning", "ParseExample/ParseExample")},
    "tensorflow/lenet-training": {
        ("training-dropout", "warning", f"LeNet/dropout3/dropout/{DRAWS}")
    },
    # Frozen with its dropouts: in TensorFlow, two runs give a quarter of the pixels other classes.
    "tensorflow/enet": {
        ("training-dropout", "warning", f"ENet/bottleneck{stage}_{at}_spatial_dropout/{DRAWS}")
        for stage, blocks in enumerate((range(5), range(9), range(1, 9), range(3), range(2)), 1)
        for at in blocks
    },
}
ABOUT_THE_FOLDER = ("weights-missing", "checkpoint-missing", "legacy-version")
PATHS = sorted(path for path in MODELS.glob("*/*/*") if path.suffix in SUFFIXES)


def alarms(model):
    """Every error, and every warning that calls the model faulty rather than hard to batch."""
    return {
        (f.rule, f.severity, f.layer)
        for f in check(model)
        if f.severity == "error"
        or (
            f.severity == "warning"
            and f.category not in ("batch", "reshape")
            and f.rule not in ABOUT_THE_FOLDER
        )
    }


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.relative_to(MODELS).as_posix())
def test_a_model_gets_its_known_findings_and_no_other(path):
    folder = path.parent.relative_to(MODELS).as_posix()
    expected = (BROKEN | TRUE_WARNINGS).get(folder, set())
    model = load(path)
    assert alarms(model) == expected
    if path.suffix in (".xml", ".prototxt") and model.weights.state == "present":
        assert alarms(Model(path, model.document, Weights())) == expected


def test_the_broken_models_are_all_there():
    assert {path.parent.relative_to(MODELS).as_posix() for path in PATHS} > BROKEN.keys()
