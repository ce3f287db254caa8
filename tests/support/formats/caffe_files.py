"""Caffe networks on disk, with the weights and values that `record.py` recorded."""

from functools import cache

import numpy as np

from ..shared import PROJECT
from .caffe_nets import RUN_BY_CAFFE, RUN_BY_OPENCV

NETS = RUN_BY_CAFFE | RUN_BY_OPENCV


@cache
def _recorded():
    files = (
        np.load(PROJECT / f"tests/model/formats/caffe/{engine}.npz")
        for engine in ("caffe", "opencv")
    )
    return {key: array for file in files for key, array in file.items()}


def recorded(case, side):
    prefix = f"{case}/{side}/"
    return {k.removeprefix(prefix): _recorded()[k] for k in _recorded() if k.startswith(prefix)}


def write_net(folder, text, name="net"):
    path = folder / f"{name}.prototxt"
    path.write_bytes(text.encode())
    return path


def write_case(folder, case, *changes, name="net"):
    """A recorded network with its weights. Each change to its text is (old, new)."""
    text = NETS[case]
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    if (weights := _recorded().get(f"{case}/weights")) is not None:
        (folder / f"{name}.caffemodel").write_bytes(weights.tobytes())
    return write_net(folder, text, name)
