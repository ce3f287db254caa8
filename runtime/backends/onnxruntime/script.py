"""The part of a reproducer's script that calls ONNX Runtime."""

SCRIPT = """\

def start():
    global ort
    import onnxruntime as ort

    return f"ONNX Runtime {ort.__version__} on the CPU"


def load(path):
    return ort.InferenceSession(path, providers=["CPUExecutionProvider"])


def infer(session, inputs):
    return session.run(None, inputs)
"""
