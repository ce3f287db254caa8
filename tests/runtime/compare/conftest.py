import numpy as np
import pytest

from support.networks.conversions import IMAGE, write_onnx


@pytest.fixture
def source(tmp_path):
    return write_onnx(tmp_path / "source.onnx")


@pytest.fixture
def image(tmp_path):
    np.save(path := tmp_path / "image.npy", IMAGE)
    return path
