"""Files of other frameworks, which irlens does not read, and the way to convert each."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class Foreign(NamedTuple):
    what: str
    advice: str
    suffixes: tuple[str, ...]
    signature: bytes = b""
    offset: int = 0

    def is_start(self, start: bytes) -> bool:
        return bool(self.signature) and start[self.offset :].startswith(self.signature)


SIGNATURE_LENGTH = 16
_FROM_KERAS = "Export it with `keras.saving.load_model(FILE).export(FOLDER)`, and name that folder"
_FROM_PYTORCH = "export it with `torch.onnx.export` or `openvino.convert_model`"
_FROM_HUB = "`optimum-cli export openvino --model MODEL FOLDER`"
_KINDS = (
    Foreign(
        "a TensorFlow Lite (LiteRT) model",
        "Convert it to IR with `ovc FILE`",
        (".tflite",),
        b"TFL3",
        4,
    ),
    Foreign("a Keras model", _FROM_KERAS, (".keras",)),
    Foreign(
        "an HDF5 file (a Keras model, or its weights)",
        _FROM_KERAS,
        (".h5", ".hdf5"),
        b"\x89HDF\r\n\x1a\n",
    ),
    Foreign(
        "a PyTorch file", f"Load the model in PyTorch, and {_FROM_PYTORCH}", (".pt", ".pth", ".pt2")
    ),
    Foreign(
        "a safetensors file (weights without a graph)",
        f"Convert a Hugging Face model with {_FROM_HUB}, or load it and {_FROM_PYTORCH}",
        (".safetensors",),
    ),
    Foreign(
        "a GGUF file (weights for llama.cpp, without a graph)",
        f"Convert the model that it was made from with {_FROM_HUB}",
        (".gguf",),
        b"GGUF",
    ),
    Foreign("a PaddlePaddle model", "Convert it to IR with `ovc FILE`", (".pdmodel",)),
    Foreign(
        "a model in ONNX Runtime's own format",
        "Name the .onnx file that it was made from",
        (".ort",),
        b"ORTM",
        4,
    ),
)


def identify(path: Path, start: bytes) -> Foreign | None:
    """By the first bytes, where they tell, since files get renamed. Else by the suffix."""
    by_suffix = (kind for kind in _KINDS if path.suffix.lower() in kind.suffixes)
    return next((kind for kind in _KINDS if kind.is_start(start)), None) or next(by_suffix, None)
