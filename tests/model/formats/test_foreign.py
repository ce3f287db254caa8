"""Files of other frameworks are named for what they are."""

import pytest

from irlens.model import load
from irlens.model.formats.loading import NotAModelError
from irlens.model.problems import IrlensError

TFLITE = b"\x1c\0\0\0TFL3\0\0"


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("model.tflite", TFLITE, "TensorFlow Lite.*`ovc"),
        ("model.bin", TFLITE, "TensorFlow Lite"),
        ("model.KERAS", b"PK\3\4", "Keras model.*export"),
        ("model.h5", b"\x89HDF\r\n\x1a\n", "HDF5.*export"),
        ("model.pt", b"PK\3\4", "PyTorch.*torch.onnx.export"),
        ("model.safetensors", b"\2\0\0\0\0\0\0\0{}", "safetensors.*optimum-cli"),
        ("model.gguf", b"GGUF\3\0\0\0", "GGUF.*optimum-cli"),
    ],
)
def test_the_kind_and_the_way_to_convert_it_are_told(name, contents, words, tmp_path):
    (path := tmp_path / name).write_bytes(contents)
    with pytest.raises(NotAModelError, match=words):
        load(path)


def test_one_that_poses_as_onnx_is_not_passed_over_in_a_folder(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(TFLITE)
    with pytest.raises(IrlensError, match="TensorFlow Lite") as caught:
        load(path)
    assert not isinstance(caught.value, NotAModelError)
