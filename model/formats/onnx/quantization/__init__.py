"""ONNX's forms of quantization: QDQ, QLinear and integer operators, and packed weights."""
