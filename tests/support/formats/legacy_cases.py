"""Legacy IR files with what Intel's engines of 2018 to 2020 computed for them."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..shared import SHARED

_BROKEN_MODELS = ("lprnet-malformed", "csrnet-int8-bad-edges")


class LegacyCase(NamedTuple):
    name: str
    folder: Path
    outputs: list[str]
    """The names of the model's own outputs. `expected` also has inner layers for a story."""
    tolerance: dict[str, float]
    engines_disagree: bool

    @property
    def path(self):
        return self.folder / "model.xml"

    def inputs(self):
        return _arrays(self.folder / "input.npz")

    def expected(self):
        """Arrays by tensor name: a layer's name, with .0, .1 and so on if it has several."""
        return _arrays(self.folder / "expected.npz")

    def assert_matches(self, actual, expected):
        if self.name.startswith("layers/DetectionOutput"):
            assert actual.shape == expected.shape
            actual, expected = detections(actual), detections(expected)
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, **self.tolerance)


def legacy_cases():
    """Every small recorded case; none where the collection is absent."""
    index = SHARED / "legacy" / "cases.json"
    return [
        LegacyCase(
            case["path"],
            index.parent / case["path"],
            case["outputs"],
            case["tolerance"],
            case.get("engines_disagree", False),
        )
        for case in (json.loads(index.read_text())["cases"] if index.is_file() else [])
    ]


def healthy_legacy_models():
    """The paths of the public models in IR v2 to v7 that the old engines load."""
    paths = sorted(SHARED.glob("models/v[2-7]/*/*.xml"))
    return [path for path in paths if path.parent.name not in _BROKEN_MODELS]


def recorded_legacy_models():
    return [path for path in healthy_legacy_models() if path.with_name("expected.npz").is_file()]


def recorded_inputs(model):
    """What a public model was given for its recording."""
    shapes = {layer.name: layer.lowered.outputs[0].static_shape for layer in model.inputs}
    return {
        name: (np.random.RandomState(0).rand(*shape) * 255).astype(np.float32)
        for name, shape in shapes.items()
    }


def recorded_samples(path):
    """What `sample` gave for each recorded tensor of a public model."""
    return _arrays(path.with_name("expected.npz"))


def sample(array):
    return array.ravel()[:: array.size // 10000 + 1]


def detections(array):
    """The rows before the one whose image id is -1. Those that follow carry no meaning."""
    rows = array.reshape(-1, 7)
    ends = np.flatnonzero(rows[:, 0] == -1)
    return rows[: ends[0]] if ends.size else rows


def _arrays(path):
    with np.load(path) as archive:
        return dict(archive)
