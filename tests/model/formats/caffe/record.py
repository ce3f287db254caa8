"""Records what another engine computes for the networks of `caffe_nets.py`.

`record.py caffe` needs a Python with Caffe 1.0, and `record.py opencv` one with OpenCV 4.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[2] / "support/formats"))
from caffe_nets import RUN_BY_CAFFE, RUN_BY_OPENCV  # noqa: E402


def random_inputs(prototxt):
    """OpenCV does not tell the shapes of the inputs, so they are taken from the text."""
    random, shapes = np.random.RandomState(0), {}
    for text in prototxt.read_text().split("layer {")[1:]:
        if '"Input"' in text:
            dims = [int(part.split()[0]) for part in text.split("dim:")[1:]]
            shapes[text.split('"')[1]] = dims
    return {name: random.randn(*dims).astype(np.float32) for name, dims in shapes.items()}


def run_caffe(prototxt):
    import caffe

    network, random = caffe.Net(str(prototxt), caffe.TEST), np.random.RandomState(0)
    for name, blobs in network.params.items():
        for blob in blobs if name != "filled" else ():
            blob.data[...] = random.uniform(0.2 if name == "norm" else -1, 1, blob.data.shape)
    shapes = {name: network.blobs[name].data.shape for name in network.inputs}
    inputs = {name: random.randn(*shape).astype(np.float32) for name, shape in shapes.items()}
    for name, array in inputs.items():
        network.blobs[name].data[...] = array
    outputs = {name: array.copy() for name, array in network.forward().items()}
    weights = prototxt.with_suffix(".caffemodel")
    network.save(str(weights))
    return inputs, outputs, weights.read_bytes() if network.params else b""


def run_opencv(prototxt):
    import cv2

    network, inputs = cv2.dnn.readNetFromCaffe(str(prototxt)), random_inputs(prototxt)
    for name, array in inputs.items():
        network.setInput(array, name)
    return inputs, {"y": network.forward("y")}, b""


def main(engine):
    cases, run = {"caffe": (RUN_BY_CAFFE, run_caffe), "opencv": (RUN_BY_OPENCV, run_opencv)}[engine]
    arrays = {}
    with tempfile.TemporaryDirectory() as folder:
        prototxt = Path(folder) / "net.prototxt"
        for case, text in cases.items():
            prototxt.write_text(text)
            inputs, outputs, weights = run(prototxt)
            arrays.update({f"{case}/in/{name}": array for name, array in inputs.items()})
            arrays.update({f"{case}/out/{name}": array for name, array in outputs.items()})
            if weights:
                arrays[f"{case}/weights"] = np.frombuffer(weights, np.uint8)
    np.savez_compressed(str(HERE / f"{engine}.npz"), **arrays)


if __name__ == "__main__":
    main(sys.argv[1])
